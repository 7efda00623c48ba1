"""Measures one row, and refuses a figure whose output is wrong."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .cases import PEAKED_GAIN, Case, Problem, make_problem
from .contenders import PEERS, runners_of
from .groups import Row
from .timing import Effort, Runner, take_turns


@dataclass
class Result:
    row: Row
    seconds: dict[str, float]  # by contender, and "baseline"
    methods: dict[str, str] = field(default_factory=dict)
    working_bytes: int = 0


def keep_freed_memory() -> None:
    """Otherwise glibc returns large blocks to the system, and whoever allocates in each call pays for page faults."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def require_close(what: str, case: Case, actual: np.ndarray, expected: np.ndarray) -> None:
    """Inputs are unit normal. Rounding of the scores grows with their size."""
    tolerance = (1e-13 if case.double else 2e-5) * (PEAKED_GAIN if case.peaked else 1)
    difference = np.abs(actual.reshape(expected.shape) - expected).max()
    if not difference <= tolerance:
        raise SystemExit(f"{case}: {what} differs by {difference:.2g}, and {tolerance:.2g} is allowed")


def check(problem: Problem, runners: Mapping[str, Runner]) -> None:
    """heed against a sample of rows computed in double, and every element of the others against heed."""
    case = problem.case
    ours = runners["heed"].results()
    if not all(np.isfinite(array).all() for array in ours.values()):
        raise SystemExit(f"{case}: heed's result is not finite")
    if case.dropout:
        return  # gradients.py checks dropout
    rows = np.unique(np.linspace(0, case.n - 1, 8).astype(int))
    for head in {0, case.heads // 2, case.heads - 1}:
        require_close("heed's output", case, ours["output"][0, head, rows], problem.reference(head, rows))
    for name, runner in runners.items():
        for key, array in runner.results().items():
            require_close(f"the {key} of {name} ({runner.method})", case, array, ours[key])


def measure_time(row: Row, names: Sequence[str], effort: Effort) -> Result:
    problem = make_problem(row.case)
    contenders = {name: runners for name in ("heed", *names) if (runners := runners_of(name, problem))}
    baseline = row.baseline and make_problem(row.baseline)
    if baseline:
        contenders["baseline"] = runners_of("heed", baseline)
    fastest = take_turns(contenders, PEERS, effort)
    if baseline:
        check(baseline, {"heed": fastest["baseline"]})
    check(problem, {name: runner for name, runner in fastest.items() if name != "baseline"})
    return Result(
        row,
        seconds={name: runner.best for name, runner in fastest.items()},
        methods={name: runner.method for name, runner in fastest.items() if len(contenders[name]) > 1},
    )


def resident_bytes(field_name: str) -> int:
    return 1024 * int(re.findall(rf"{field_name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure_memory(row: Row) -> Result:
    """How far the resident set grows during a first call. That includes any result that the call allocates."""
    problem = make_problem(row.case)
    (runner,) = runners_of("heed", problem)
    ctypes.CDLL(None).malloc_trim(0)  # free pages that are still resident would hide an allocation
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident_bytes("VmRSS")
    seconds = runner.time(1)
    growth = resident_bytes("VmHWM") - before
    check(problem, {"heed": runner})
    return Result(row, {"heed": seconds}, working_bytes=growth)
