"""Times a whole training step against PyTorch's: forward, loss, backward and AdamW, in float."""

import argparse
import math
import tempfile
from dataclasses import replace
from pathlib import Path

import torch
from harness import leads, measure, tables, timing
from harness.trained import InHeed, InPyTorch, Setting

EFFORT = timing.Effort(turn_seconds=0.3, turns=8, seconds=1)
WORKS = {
    "1 block of width 64, on 32 sets of 64 points": Setting(1, 64, 4, 256, sequences=32, tokens=64),
    "4 blocks of width 256, on 16 sequences of 256 tokens": Setting(4, 256, 4, 1024, sequences=16, tokens=256),
}


def row(work: str, setting: Setting, folder: Path) -> dict[str, str]:
    torch.set_num_threads(setting.threads)
    theirs = InPyTorch(setting)
    ours = InHeed(theirs, folder)
    for _ in range(3):
        if not math.isclose(ours.step(), theirs.step(), rel_tol=1e-3):
            raise SystemExit(f"{work}: the losses differ")
    best = timing.race({"heed": ours.time, "PyTorch": timing.python_loop(theirs.step)}, EFFORT)
    lead = best["PyTorch"] / best["heed"]
    if setting.threads == 1:
        leads.note("a training step of blocks", work, lead)
    times = {name: tables.duration(seconds) for name, seconds in best.items()}
    return {"work": work, "threads": str(setting.threads), **times, "heed's speed": f"{lead:.2f}"}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    measure.keep_freed_memory()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row(work, replace(setting, threads=threads), Path(folder))
            for work, setting in WORKS.items()
            for threads in (1, 2)
        ]
    print(tables.markdown(rows))


if __name__ == "__main__":
    main()
