"""Times neighbours, grids and top keys beside a loop of Eigen row products, PyTorch's gather, and dense attention."""

import argparse
import ctypes
from collections.abc import Callable

import torch
from harness import leads, measure, native, tables, timing
from harness.timing import Timer

EFFORT = timing.Effort(turn_seconds=0.02, turns=8, seconds=0.2)
HEED, LOOP = "sparse_shim", "eigen_loops"
NEIGHBOURS = 16


class SparseCall(ctypes.Structure):
    """Mirrors native/sparse_call.hpp."""

    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("queries", "keys", "values", "output", "neighbours")),
        *((name, ctypes.c_int64) for name in ("n", "m", "heads", "width", "k", "side", "window")),
    )


class Problem:
    def __init__(self, n: int, m: int, heads: int, width: int) -> None:
        self.sizes = {"n": n, "m": m, "heads": heads, "width": width}
        self.q, self.k, self.v = (torch.randn(rows, heads, width) for rows in (n, m, m))

    def job(self, module: str, output: torch.Tensor, **fields: int) -> Timer:
        call = SparseCall(*(x.data_ptr() for x in (self.q, self.k, self.v, output)), **self.sizes, **fields)
        handle = native.invoke(module, "prepare_sparse", ctypes.byref(call))
        return lambda repeats: native.time_job(module, handle, repeats)

    def gathered(self, table: torch.Tensor) -> torch.Tensor:
        """PyTorch's gather and softmax over an n x k table."""
        keys, values = (x.index_select(0, table.flatten()).unflatten(0, table.shape) for x in (self.k, self.v))
        scores = (keys * self.q[:, None]).sum(-1) * self.sizes["width"] ** -0.5
        return (values * scores.softmax(1)[..., None]).sum(1)


def nearest_in_spatial_order(n: int) -> torch.Tensor:
    """Points in a cube, sorted along a Morton curve, and the nearest of each."""
    points = torch.rand(n, 3)
    cells = (points * 1024).long()
    code = torch.zeros(n, dtype=torch.int64)
    for bit in range(30):
        code |= (cells[:, bit % 3] >> bit // 3 & 1) << bit
    points = points[code.argsort()]
    reach = 2.2 * (NEIGHBOURS / n) ** (1 / 3)  # holds the neighbours even of a point in a corner
    rows = []
    for chunk in points.split(64):
        near = ((points > chunk.amin(0) - reach) & (points < chunk.amax(0) + reach)).all(1).nonzero()[:, 0]
        rows.append(near[torch.cdist(chunk, points[near]).topk(NEIGHBOURS, largest=False).indices])
    return torch.cat(rows).int()


def timed_row(kind: str, work: str, timers: dict[str, Timer]) -> dict[str, str]:
    best = timing.race(timers, EFFORT)
    peers = [best[name] for name in ("loop", "PyTorch") if name in best]
    leads.note(kind, work, min(peers) / best["heed"])
    row = {"work": work, "heed": tables.duration(best["heed"])}
    for name in list(timers)[1:]:
        row |= {name: tables.duration(best[name]), f"× {name}": f"{best[name] / best['heed']:.2f}"}
    return row


def check(work: str, found: torch.Tensor, wanted: torch.Tensor) -> None:
    if not (found - wanted).abs().max() < 2e-5:
        raise SystemExit(f"the contenders disagree on {work}")


def neighbours_row(table: torch.Tensor, width: int) -> dict[str, str]:
    n = len(table)
    work, problem = f"{n:,} points, 4 heads of {width}", Problem(n, n, 4, width)
    ours, theirs = torch.empty_like(problem.q), torch.empty_like(problem.q)
    fields = {"neighbours": table.data_ptr(), "k": NEIGHBOURS}
    timers = {"heed": problem.job(HEED, ours, **fields), "loop": problem.job(LOOP, theirs, **fields)}
    row = timed_row("neighbours", work, timers | {"PyTorch": timing.python_loop(lambda: problem.gathered(table))})
    check(work, ours, theirs)
    check(work, ours, problem.gathered(table))
    return row


def grid_row(side: int, window: int, width: int) -> dict[str, str]:
    work, problem = f"{window} × {window} on {side} × {side}, 4 heads of {width}", Problem(side**2, side**2, 4, width)
    ours, theirs = torch.empty_like(problem.q), torch.empty_like(problem.q)
    fields = {"side": side, "window": window}
    timers = {"heed": problem.job(HEED, ours, **fields), "loop": problem.job(LOOP, theirs, **fields)}
    row = timed_row("windows on a grid", work, timers)
    check(work, ours, theirs)
    return row


def top_keys_row(n: int, m: int, k: int, width: int) -> dict[str, str]:
    work, problem = f"the best {k} of {m:,} keys, {n} × {width} queries", Problem(n, m, 1, width)
    ours, dense = torch.empty_like(problem.q), torch.empty_like(problem.q)
    timers = {"heed": problem.job(HEED, ours, k=k), "dense": problem.job(HEED, dense)}
    timers["PyTorch"] = timing.python_loop(
        lambda: problem.gathered((problem.q[:, 0] @ problem.k[:, 0].T).topk(k, sorted=False).indices)
    )
    row = timed_row("top keys", work, timers)
    check(work, ours, problem.gathered((problem.q[:, 0].double() @ problem.k[:, 0].double().T).topk(k).indices))
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("neighbours", "grid", "top_keys"))
    arguments = parser.parse_args()
    measure.keep_freed_memory()
    torch.manual_seed(0)
    groups: dict[str, Callable[[], list[dict[str, str]]]] = {
        "neighbours": lambda: [
            neighbours_row(table, width) for table in map(nearest_in_spatial_order, (8192, 81920)) for width in (16, 64)
        ],
        "grid": lambda: [grid_row(*sizes) for sizes in ((128, 7, 32), (128, 13, 32), (56, 7, 32), (100, 5, 24))],
        "top_keys": lambda: [
            top_keys_row(n, 100_000, 32, width) for n, width in ((256, 64), (256, 16), (256, 3), (1, 64))
        ],
    }
    for name, rows in groups.items():
        if arguments.only in (None, name):
            print(tables.markdown(rows()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
