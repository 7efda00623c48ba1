"""Results as Markdown."""

import statistics
from collections.abc import Callable, Iterable, Sequence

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


def peer_columns(result: Result, text: Callable[[str], str]) -> dict[str, str]:
    return {
        "heads × n × m × d": str(result.row.case),
        **{CONTENDERS[name].title: text(name) if name in result.seconds else ABSENT for name in (*PEERS, "heed")},
        "× fastest peer": cell(lead(result)),
    }


def limit_columns(result: Result) -> dict[str, str]:
    seconds = result.seconds
    row = {"of peak": ABSENT, "of read GB/s": ABSENT}
    if "peak" in seconds:
        row["of peak"] = f"{seconds['peak'] / seconds['heed']:.0%} of {rate(result, 'peak'):.0f}"
    if "read" in seconds:
        gigabytes = result.row.case.stored_bytes / 1e9
        row["of read GB/s"] = f"{seconds['read'] / seconds['heed']:.0%} of {gigabytes / seconds['read']:.1f}"
    return row


def rate_row(result: Result) -> dict[str, str]:
    return peer_columns(result, lambda name: f"{rate(result, name):.1f}") | limit_columns(result)


def speedup(result: Result, name: str) -> float | None:
    return result.seconds[name] / result.seconds["heed"] if name in result.seconds else None


def summary_of(what: str, ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    if not known:
        return ""
    mean = statistics.geometric_mean(known)
    return f" Over {what}, heed's geometric mean is {mean:.2f} and its lowest ratio {min(known):.2f}."


def cell(number: float | None, form: str = ".2f") -> str:
    return ABSENT if number is None else format(number, form)


def rates(results: Sequence[Result]) -> str:
    summary = summary_of("its fastest peer", map(lead, results))
    return f"{markdown([rate_row(result) for result in results])}\n\nRates are in GFLOP/s.{summary}"


def fast_row(result: Result) -> dict[str, str]:
    return {
        "heads × n × m × d": str(result.row.baseline),
        "GFLOP/s": f"{rate(result, 'heed'):.1f}",
        "× `kFull`": cell(speedup(result, "baseline")),
        "× fastest float peer": cell(lead(result)),
        "× bfloat16": cell(speedup(result, "bfloat16")),
        "error": cell(result.errors.get("heed"), ".1e"),
        "bfloat16's error": cell(result.errors.get("bfloat16"), ".1e"),
    }


def slowest(results: Sequence[Result], name: str) -> Sequence[Result]:
    """All of a short list, or the rows of a long one where heed does worst against `name`."""
    return results if len(results) <= 32 else sorted(results, key=lambda result: speedup(result, name) or 1)[:8]


def fast(results: Sequence[Result]) -> str:
    return (
        f"{markdown([fast_row(result) for result in slowest(results, 'baseline')])}\n\nOf {len(results)} shapes:"
        + summary_of("`kFull`", (speedup(result, "baseline") for result in results))
        + summary_of("the fastest float peer", map(lead, results))
        + summary_of("bfloat16", (speedup(result, "bfloat16") for result in results))
    )


def against_row(result: Result) -> dict[str, str]:
    other = result.seconds.get("other")
    return {
        "heads × n × m × d": str(result.row.case),
        "time": duration(result.seconds["heed"]),
        "other build": duration(other) if other else ABSENT,
        "time ratio": cell(other and result.seconds["heed"] / other, ".3f"),
    }


def against(results: Sequence[Result]) -> str:
    ratios = [speedup(result, "other") for result in results]
    slower = sum(1 / ratio > 1.03 for ratio in ratios if ratio)
    return (
        f"{markdown([against_row(result) for result in slowest(results, 'other')])}\n\n"
        f"{slower} of {len(results)} rows are over 3% slower.{summary_of('the other build', ratios)}"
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
    } | limit_columns(result)


def cache_row(result: Result) -> dict[str, str]:
    row = baseline_row(result)
    del row["time ratio"]
    return row | {
        title: f"{result.held_bytes[name] / 1e6:.0f}" if case and case.entry != "views" else ABSENT
        for title, name, case in (("MB", "heed", result.row.case), ("its MB", "baseline", result.row.baseline))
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
    if whole := {"rates": rates, "sweep": sweep, "fast": fast, "against": against}.get(group.table):
        return whole(results)
    if group.table == "baseline":
        results = slowest(results, "baseline")
    row_of = {"times": time_row, "baseline": baseline_row, "caches": cache_row, "memory": memory_row}[group.table]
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
