"""The results as Markdown: a table of rates, and what they add up to."""

import statistics
from collections.abc import Iterator

from .cases import Case
from .peers import PEERS
from .results import INSPAN, Entry, Results

PREDICTION_ERROR = 0.25
PREDICTION_SECONDS = 0.1


def label(text: str) -> str:
    case = Case.parse(text)
    return " ".join((case.member_name, case.size, case.precision, case.rule, *case.options))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def cell(entry: Entry) -> str:
    if "gcells_per_s" in entry:
        return figure(entry["gcells_per_s"])
    return "failed" if "error" in entry else entry.get("skipped", "")


def prediction(entry: Entry) -> float:
    return entry["predicted_seconds"] / entry["seconds"]


def table(results: Results) -> str:
    rows = [["Case", "Inspan", *(PEERS[peer].title for peer in results.peers), "Speed-up", "Predicted / actual time"]]
    for case, entries in results.timings.items():
        speedup = results.speedup(case)
        rows.append([label(case), *(cell(entries.get(who, {})) for who in (INSPAN, *results.peers))])
        rows[-1] += [
            f"{speedup:.2f}" if speedup else "",
            f"{prediction(entries[INSPAN]):.2f}" if results.rate(case) else "",
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def against_large(results: Results, group: str) -> dict[str, float]:
    """Each rate of a group as a share of the large case's with the same member and precision."""

    def kind(case: str) -> tuple[str, str]:
        return Case.parse(case).member_name, Case.parse(case).precision

    bases = {kind(case): results.rate(case) for case in results.in_group("large")}
    pairs = {case: (results.rate(case), bases.get(kind(case))) for case in results.in_group(group)}
    return {case: rate / base for case, (rate, base) in pairs.items() if rate and base}


def speed_lines(results: Results) -> Iterator[str]:
    speedups = {case: speedup for case in results.timings if (speedup := results.speedup(case))}
    if large := [speedups[case] for case in results.in_group("large") if case in speedups]:
        yield f"Large grids: {statistics.geometric_mean(large):.2f}x the best peer (geometric mean of {len(large)})."
    if speedups:
        worst, slower = min(speedups, key=speedups.__getitem__), sum(speedup < 1 for speedup in speedups.values())
        yield f"Worst case: {speedups[worst]:.2f}x, {label(worst)}. A peer is faster in {slower} of {len(speedups)}."
    if matched := against_large(results, "matched"):
        shares = "".join(f"\n  - {share:.2f}: {label(case)}" for case, share in matched.items())
        yield f"Odd sizes and other rules, as a share of the rate at a round size with fixed edges:{shares}"
    for case, share in against_large(results, "option").items():
        if "receivers" in case:
            yield f"Receivers add {1 / share - 1:.1%} to the time: {label(case)}."
        else:
            yield f"Fast maths gains {share:.2f}x: {label(case)}."
    solver = {Case.parse(case).member_name: results.rate(case) for case in results.in_group("solver")}
    if (hot := solver.get("hot-spot")) and (warm := solver.get("warm-plate")):
        yield f"A hot spot in zeros takes {warm / hot:.2f}x the time of one in a warm plate."


def summary(results: Results) -> str:
    lines = list(speed_lines(results))
    ours = [entries[INSPAN] for case, entries in results.timings.items() if results.rate(case)]
    if long := [entry for entry in ours if entry["seconds"] > PREDICTION_SECONDS]:
        good = sum(abs(prediction(entry) - 1) <= PREDICTION_ERROR for entry in long)
        lines.append(
            f"The predicted time is within {PREDICTION_ERROR:.0%} in {good} of the {len(long)} cases "
            f"that run over {PREDICTION_SECONDS} s ({good / len(long):.0%})."
        )
    if checks := [entry for entries in results.checks.values() for who, entry in entries.items() if who != INSPAN]:
        agreed = sum("difference" in entry and entry["difference"] <= entry["tolerance"] for entry in checks)
        lines.append(f"The peers agree with Inspan in {agreed} of {len(checks)} checks.")
    return "\n".join(f"- {line}" for line in lines + results.problems())


def report(results: Results) -> str:
    return f"Gcell/s on {results.device}, from `{results.command}`.\n\n{table(results)}\n\n{summary(results)}"
