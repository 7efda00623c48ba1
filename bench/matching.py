"""Times top_keys, match, a layer of LightGlue and relative_bias."""

import argparse
import ctypes
from collections.abc import Callable, Iterator

import torch
from harness import leads, measure, native, tables, timing
from harness.timing import Timer
from kornia.feature.lightglue import TransformerLayer

EFFORT = timing.Effort(turn_seconds=0.02, turns=8, seconds=0.5)
HEED = "matching_shim"

Row = dict[str, str]


def job(module: str, entry: str, *arguments: torch.Tensor | int | None) -> Timer:
    passed = (
        ctypes.c_void_p(x.data_ptr()) if isinstance(x, torch.Tensor) else ctypes.c_int64(x or 0) for x in arguments
    )
    handle = native.invoke(module, f"prepare_{entry}", *passed)
    return lambda repeats: native.time_job(module, handle, repeats)


def race(ours: Timer, theirs: Timer) -> tuple[float, float]:
    times = timing.race({"heed": ours, "peer": theirs}, EFFORT)
    return times["heed"], times["peer"]


def lead_row(kind: str, work: str, peer: str, ours: Timer, theirs: Timer) -> Row:
    own, other = race(ours, theirs)
    leads.note(kind, work, other / own)
    times = {"heed's time": tables.duration(own), "its time": tables.duration(other)}
    return {"work": work, "peer": peer, **times, "heed's speed": f"{other / own:.2f}"}


def search_row() -> Row:
    m, width, k = 200_000, 384, 10
    query, keys, found = torch.randn(width), torch.randn(width, m), torch.empty(2, k, dtype=torch.int64)
    jobs = [
        job(module, "top_keys", query, keys, m, width, k, best)
        for module, best in zip((HEED, "eigen_search"), found, strict=True)
    ]
    row = lead_row(
        "search for one query", f"the best {k} of {m:,} column-major keys, {width} wide", "Eigen, `partial_sort`", *jobs
    )
    torch.testing.assert_close(found[0], found[1])
    return row


def dense_match(a: torch.Tensor, b: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A softmax along rows is the faster in PyTorch, so the columns are transposed first, as LightGlue does it."""
    scores = a * a.shape[1] ** -0.5 @ b.T
    confidences = scores.log_softmax(1).add_(scores.T.contiguous().log_softmax(1).T)
    best, partners = confidences.max(1)
    is_mutual = confidences.max(0).indices[partners] == torch.arange(len(a))
    return partners.where(is_mutual, -1), best.exp() * is_mutual


def match_row(n: int, width: int = 256) -> Row:
    a = torch.randn(n, width)
    b = 0.3 * a[torch.randperm(n)] + torch.randn(n, width)
    indices, confidences = torch.empty(n, dtype=torch.int64), torch.empty(n)
    ours = job(HEED, "match", a, b, n, width, indices, confidences)
    row = lead_row(
        "matching",
        f"`match` on {n:,} descriptors, {width} wide",
        "PyTorch, dense",
        ours,
        timing.python_loop(lambda: dense_match(a, b)),
    )
    wanted = dense_match(a.double(), b.double())
    torch.testing.assert_close((indices, confidences.double()), wanted, rtol=1e-4, atol=0)
    return row


def parameters_of(layer: TransformerLayer) -> torch.Tensor:
    """In the order of native/light_glue.hpp. kornia interleaves the queries, keys and values."""
    own, cross = layer.self_attn, layer.cross_attn
    parts = [part.unflatten(0, (-1, 3)).transpose(0, 1) for part in own.Wqkv.parameters()]
    parts += [*own.out_proj.parameters(), *own.ffn.parameters()]
    parts += [cross.to_qk.weight, cross.to_v.weight, cross.to_qk.bias, cross.to_v.bias]
    parts += [*cross.to_out.parameters(), *cross.ffn.parameters()]
    return torch.cat([part.flatten() for part in parts])


def light_glue_rows(n: int = 2048, width: int = 256, heads: int = 4) -> Iterator[Row]:
    layer = TransformerLayer(width, heads, True).eval()
    descriptors, angles = torch.randn(2, 1, n, width), 3 * torch.randn(2, 1, n, width // heads // 2)
    encodings = [torch.stack([own.cos(), own.sin()]).unsqueeze(-3).repeat_interleave(2, -1) for own in angles]
    parameters, output = parameters_of(layer), torch.empty_like(descriptors)
    wanted = torch.stack(layer(*descriptors, *encodings))
    for precision, (name, allowed) in enumerate((("", 1e-5), (", `kFast`", 1e-3))):
        ours = job(HEED, "light_glue", parameters, descriptors, angles, n, width, heads, precision, output)
        theirs = timing.python_loop(lambda: layer(*descriptors, *encodings))
        yield lead_row(
            "LightGlue with kFast" if precision else "LightGlue",
            f"a LightGlue layer on 2 × {n:,} points{name}",
            "kornia",
            ours,
            theirs,
        )
        torch.testing.assert_close(output, wanted, rtol=0, atol=allowed)
        print(f"LightGlue{name}: the largest difference is {(output - wanted).abs().max():.1e}")


def relative_row(work: str, side: int, heads: int, width: int, window: int, columns: int) -> Row:
    tokens, table = torch.randn(4, side * side, heads * width), torch.randn(heads, columns)
    with_it, without = race(
        *(job(HEED, "relative", tokens, side, heads, width, window, own, columns) for own in (table, None))
    )
    times = {"without": tables.duration(without), "with `relative_bias`": tables.duration(with_it)}
    return {"work": work, **times, "ratio": f"{with_it / without:.2f}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("matching", "relative_bias"))
    arguments = parser.parse_args()
    measure.keep_freed_memory()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    groups: dict[str, Callable[[], list[Row]]] = {
        "matching": lambda: [search_row(), match_row(2048), match_row(8192), *light_glue_rows()],
        "relative_bias": lambda: [
            relative_row("12 heads of 64 on 1,024 tokens, 257 distances", 32, 12, 64, 0, 257),
            relative_row("7 × 7 on 56 × 56, 4 heads of 32", 56, 4, 32, 7, 169),
            relative_row("7 × 7 on 128 × 128, 4 heads of 32", 128, 4, 32, 7, 169),
        ],
    }
    for name, rows in groups.items():
        if arguments.only in (None, name):
            print(tables.markdown(rows()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
