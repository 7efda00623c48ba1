"""Times heed::Linear beside PyTorch's linear layer, and one token through MultiHeadAttention on one thread and two."""

import argparse
import ctypes

import torch
from harness import leads, native, tables, timing
from harness.timing import Timer

SHIM = "linear_shim"
EFFORT = timing.Effort(turn_seconds=0.02, turns=12, seconds=0.2)
INPUTS, OUTPUTS = 1024, 3072
STREAMED_LAYERS = 32  # for few rows, so that even int8 weights come from memory
# The numbers of heed::WeightFormat and heed::Precision, and the largest relative RMS error.
KINDS = {
    "float": (1, 0, 1e-6),
    "half": (2, 0, 4e-4),
    "int8": (4, 0, 1e-2),
    "fast": (2, 1, 4e-4),
    "fastest": (2, 2, 3e-3),
    "fast int8": (4, 1, 1.4e-2),
}


def job(entry: str, arrays: list[torch.Tensor], *sizes: int) -> Timer:
    pointers = (ctypes.c_void_p(array.data_ptr()) for array in arrays)
    handle = native.invoke(SHIM, f"prepare_{entry}", *pointers, *map(ctypes.c_int64, sizes))
    return lambda repeats: native.time_job(SHIM, handle, repeats)


def linear_row(rows: int) -> dict[str, str]:
    layers = STREAMED_LAYERS if rows <= 16 else 2
    x, weight = torch.randn(rows, INPUTS), torch.randn(OUTPUTS, INPUTS)
    copies = [weight.clone() for _ in range(layers)]
    outputs = {name: torch.empty(rows, OUTPUTS) for name in KINDS}
    timers = {
        name: job("linear", [outputs[name], x, weight], rows, INPUTS, OUTPUTS, layers, kind[0], kind[1])
        for name, kind in KINDS.items()
    }
    timers["PyTorch"] = timing.python_loop(lambda: [torch.nn.functional.linear(x, copy) for copy in copies])
    seconds = timing.race(timers, EFFORT)

    right = x.double() @ weight.double().T
    for name, output in outputs.items():
        if not (output - right).norm() < KINDS[name][2] * right.norm():
            raise SystemExit(f"{name} is wrong at {rows} rows")
    leads.note("linear layer in float", str(rows), seconds["PyTorch"] / seconds["float"])
    ratios = {name: f"{seconds['PyTorch'] / seconds[name]:.2f}" for name in KINDS}
    return {"rows": str(rows), "PyTorch": tables.duration(seconds["PyTorch"] / layers), **ratios}


def token_row(width: int) -> dict[str, str]:
    x, alone, together = torch.randn(width), torch.empty(width), torch.empty(width)
    timers = {"one": job("token", [alone, x], width, 63, 1), "two": job("token", [together, x], width, 63, 2)}
    seconds = timing.race(timers, EFFORT)
    if not torch.equal(alone, together):
        raise SystemExit(f"threads change the result at width {width}")
    return {
        "width": str(width),
        "one thread": tables.duration(seconds["one"]),
        "two threads": tables.duration(seconds["two"]),
        "ratio": f"{seconds['one'] / seconds['two']:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("linear", "token"))
    arguments = parser.parse_args()
    if arguments.only != "linear":
        print(tables.markdown([token_row(width) for width in (512, 768, 1024, 2048, 4096)]), end="\n\n", flush=True)
    if arguments.only != "token":
        print(tables.markdown([linear_row(rows) for rows in (1, 4, 16, 128, 1024)]))


if __name__ == "__main__":
    main()
