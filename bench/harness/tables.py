"""Results as Markdown."""

import statistics
from collections.abc import Callable, Sequence

from .contenders import CONTENDERS, PEERS
from .groups import SMALLEST, Group
from .measure import Result

ABSENT = "–"


def markdown(rows: Sequence[dict[str, str]]) -> str:
    """Each row maps column titles to cells. Columns with nothing in them are left out."""
    titles = [title for title in rows[0] if any(row[title] != ABSENT for row in rows)]
    widths = [max(len(title), *(len(row[title]) for row in rows)) for title in titles]

    def line(cells: Sequence[str]) -> str:
        padded = (cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True))
        return "| " + " | ".join([cells[0].ljust(widths[0]), *padded]) + " |"

    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    return "\n".join(map(line, [titles, rule, *([row[title] for title in titles] for row in rows)]))


def duration(seconds: float) -> str:
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 0)) if seconds >= pair[1])
    return f"{float(f'{seconds / (size or 1e-9):.3g}'):g} {unit}"


def rate(result: Result, name: str) -> float:
    return result.row.case.flops / result.seconds[name] / 1e9


def lead(result: Result) -> float | None:
    """How many times as fast as its fastest peer heed is."""
    peers = [result.seconds[name] for name in PEERS if name in result.seconds]
    return min(peers) / result.seconds["heed"] if peers else None


def peer_columns(result: Result, cell: Callable[[str], str]) -> dict[str, str]:
    ratio = lead(result)
    return {
        "heads × n × m × d": str(result.row.case),
        **{CONTENDERS[name].title: cell(name) if name in result.seconds else ABSENT for name in (*PEERS, "heed")},
        "× fastest peer": f"{ratio:.2f}" if ratio else ABSENT,
    }


def rate_row(result: Result) -> dict[str, str]:
    case, seconds = result.row.case, result.seconds
    row = peer_columns(result, lambda name: f"{rate(result, name):.1f}")
    if "peak" in seconds:
        row["of peak"] = f"{seconds['peak'] / seconds['heed']:.0%} of {rate(result, 'peak'):.0f}"
    if "read" in seconds:
        gigabytes = 2 * case.key_heads * case.m * case.d * 4 / 1e9
        row["of read GB/s"] = f"{seconds['read'] / seconds['heed']:.0%} of {gigabytes / seconds['read']:.1f}"
    return row


def rates(results: Sequence[Result]) -> str:
    ratios = [ratio for result in results if (ratio := lead(result))]
    summary = " Over its fastest peer, heed's geometric mean is {:.2f} and its lowest ratio {:.2f}."
    return f"{markdown([rate_row(result) for result in results])}\n\nRates are in GFLOP/s." + (
        summary.format(statistics.geometric_mean(ratios), min(ratios)) if ratios else ""
    )


def time_row(result: Result) -> dict[str, str]:
    return peer_columns(result, lambda name: duration(result.seconds[name]))


def baseline_row(result: Result) -> dict[str, str]:
    ours, baseline = result.seconds["heed"], result.seconds["baseline"]
    return {
        "heads × n × m × d": str(result.row.case),
        "time": duration(ours),
        "against": str(result.row.baseline),
        "its time": duration(baseline),
        "time ratio": f"{ours / baseline:.3f}",
        "speed ratio": f"{baseline / ours:.2f}",
    }


def memory_row(result: Result) -> dict[str, str]:
    case = result.row.case
    returned = 4 * case.heads * case.n * case.d * 4 if case.entry == "training" else 0  # output and three gradients
    return {
        "heads × n × m × d": str(case),
        "growth": f"{result.working_bytes / 1e6:.1f} MB",
        "of which results": f"{returned / 1e6:.1f} MB",
    }


def sweep(results: Sequence[Result]) -> str:
    """The shapes that lose to plain Eigen by more than the fixed cost of a call. A partial sweep is listed whole."""
    fixed = next((result.seconds["heed"] for result in results if result.row.case == SMALLEST), None)
    if fixed is None or "native" not in results[0].seconds:
        return markdown([time_row(result) for result in results])
    behind = [result for result in results if result.seconds["heed"] > result.seconds["native"] + fixed]
    summary = f"At {len(behind)} of {len(results)} shapes heed is behind by more than the fixed cost of a call."
    behind.sort(key=lambda result: result.seconds["native"] / result.seconds["heed"])
    return summary + (f" The worst:\n\n{markdown([time_row(result) for result in behind[:8]])}" if behind else "")


def table(group: Group, results: Sequence[Result]) -> str:
    if group.table == "rates":
        return rates(results)
    if group.table == "sweep":
        return sweep(results)
    row_of = {"times": time_row, "baseline": baseline_row, "memory": memory_row}[group.table]
    return markdown([row_of(result) for result in results])


def methods(results: Sequence[Result]) -> str:
    """Which of a peer's methods won each row."""
    return markdown(
        [
            {"heads × n × m × d": str(result.row.case)}
            | {contender.title: result.methods.get(name, ABSENT) for name, contender in CONTENDERS.items()}
            for result in results
        ]
    )
