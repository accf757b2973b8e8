"""An evaluation in words and tables, for the terminal and the page alike."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from earmark.errors import choices
from earmark.evaluation.findings import Findings
from earmark.evaluation.plan import Condition
from earmark.evaluation.statistics import TARGET_PRIOR, Estimate
from earmark.evaluation.summary import Accuracy, OperatingPoint, Summary

_MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def overview(evaluation: Findings) -> list[str]:
    """What was measured, and what was not."""
    conditions, strangers = evaluation.conditions, evaluation.strangers
    noises = ", ".join(dict.fromkeys(str(condition.noise) for condition in conditions))
    levels, lengths = (_listed(values) for values in list(zip(*conditions, strict=True))[1:])
    return [
        f"Enrolled: {len(evaluation.speakers)}. Strangers: {len(strangers)}"
        + (f" ({choices(strangers, 8)})." if strangers else ", so it is not known how many would be let in."),
        f"Clips: {evaluation.clips} heard, {len(evaluation.skipped)} skipped. "
        f"Trials: {len(evaluation.trials)}, with no speech heard in {evaluation.systems[0].without_speech}.",
        f"Noise: {noises}{f', at {levels} dB' if levels else ''}. "
        f"Length: {f'{lengths} s' if lengths else 'whole clips'}. Seed: {evaluation.seed}.",
        "Rates are in percent, with 95% intervals.",
    ]


def _listed(numbers: Iterable[float | None]) -> str:
    return ", ".join(f"{number:g}" for number in sorted({each for each in numbers if each is not None}))


def describe(condition: Condition) -> str:
    parts = zip(condition, ("{}", "{:g} dB", "{:g} s"), strict=True)
    return ", ".join(form.format(part) for part, form in parts if part is not None) or "all"


def is_broad(condition: Condition) -> bool:
    """Whether it is of all trials, or of one noise, one SNR or one length."""
    return sum(part is not None for part in condition) <= 1


def percent(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    return f"{100 * estimate.value:.1f} ({100 * estimate.low:.1f}-{100 * estimate.high:.1f})"


def accuracy_tables(rows: Sequence[Accuracy], rank: int) -> Iterator[Table]:
    """The rank-1 rates with the gate's accuracy, then the rank-k rates."""
    for k in sorted({1, rank}) if rows else ():
        gated = k == 1 and any(row.gate for row in rows)
        cells = [
            [describe(row.condition), str(row.trials)]
            + [percent(rates.rank_1 if k == 1 else rates.rank_k) for rates in (row.fusion, *row.members.values())]
            + [percent(row.gate)] * gated
            for row in rows
        ]
        title = f"Rank {k}: the speaker is {'the first candidate' if k == 1 else f'among the first {k}'}"
        yield Table(title, ["condition", "trials", "fusion", *rows[0].members, *["gate"] * gated], cells)


def naming_table(summary: Summary, stranger_rate: float) -> Table:
    def row(label: str, point: OperatingPoint) -> list[str]:
        rates = point.named_rightly, point.misnamed, point.turned_away, point.strangers_let_in
        return [label, f"{point.threshold:.4f}", *map(percent, rates)]

    rows = [row("as set", summary.as_set)]
    if (point := summary.at_stranger_rate) and point.strangers_let_in:
        doubt = " (too few to go by)" * (point.strangers_let_in.high > 4 * stranger_rate)
        rows.append(row(f"for {100 * stranger_rate:g}% of these strangers{doubt}", point))
    equal = (
        f" (turned away and let in are equal at {summary.tradeoff.equal_error_rate:.1%})" if summary.tradeoff else ""
    )
    header = ["", "threshold", "named rightly", "misnamed", "turned away", "strangers let in"]
    return Table(f"What people are told{equal}", header, rows)


def trials_by_speaker(summary: Summary) -> Counter[str]:
    totals: Counter[str] = Counter()
    for cell in summary.confusions:
        totals[cell.speaker] += cell.trials
    return totals


def confusion_table(summary: Summary, strangers: Sequence[str]) -> Table:
    totals = trials_by_speaker(summary)
    rows = [
        [
            f"{cell.speaker} (stranger)" if cell.speaker in strangers else cell.speaker,
            str(cell.taken_for),
            f"{cell.trials} of {totals[cell.speaker]}",
        ]
        for cell in summary.confusions
        if cell.taken_for not in (None, cell.speaker)
    ]
    title = "Most often confused" if rows else "Nobody was taken for someone else"
    return Table(title, ["speaker", "taken for", "trials"], rows[:_MOST_CONFUSIONS])


def comparison_tables(evaluation: Findings) -> list[Table]:
    if evaluation.change is None:
        return []
    first, second = evaluation.systems
    rows = []
    for told, change in vars(evaluation.change).items():
        if change:
            shares = (f"{100 * getattr(system.as_set, told).value:.1f}" for system in (first, second))
            rows.append([told.replace("_", " "), *shares, _points(change), _verdict(change, told == "named_rightly")])
    answers = Table(f"A ({first.label}) against B ({second.label})", ["told", "A", "B", "B - A", "B is"], rows)
    return [answers, _rank_comparison(evaluation)] if evaluation.comparison else [answers]


def _points(gain: Estimate) -> str:
    return f"{100 * gain.value:+z.1f} ({100 * gain.low:+z.1f} to {100 * gain.high:+z.1f})"


def _verdict(gain: Estimate, more_is_better: bool) -> str:
    if gain.low <= 0 <= gain.high:
        return "not clearly different"
    return "better" if (gain.value > 0) == more_is_better else "worse"


def _rank_comparison(evaluation: Findings) -> Table:
    first, second = evaluation.systems
    rows = [
        [
            describe(gain.condition),
            *(f"{100 * row.fusion.rank_1.value:.1f}" for row in pair),
            *map(_points, (gain.rank_1, gain.rank_k)),
            _verdict(gain.rank_1, more_is_better=True),
        ]
        for gain, *pair in zip(evaluation.comparison, first.accuracy, second.accuracy, strict=True)
        if is_broad(gain.condition)
    ]
    header = ["condition", "A", "B", "B - A, rank 1", f"B - A, rank {evaluation.rank}", "at rank 1, B is"]
    return Table("A against B, by rank", header, rows)


def detection_tables(summary: Summary) -> Iterator[Table]:
    if found := summary.detection:
        header = ["equal error rate", f"minDCF at a prior of {TARGET_PRIOR:g}", "Cllr"]
        row = [f"{100 * found.equal_error_rate:.1f}", f"{found.min_dcf:.3f}", f"{found.cllr:.3f}"]
        yield Table("Each clip against each enrolled person", header, [row])


def system_tables(evaluation: Findings, summary: Summary) -> list[Table]:
    return [
        naming_table(summary, evaluation.stranger_rate),
        *accuracy_tables([row for row in summary.accuracy if is_broad(row.condition)], evaluation.rank),
        *detection_tables(summary),
        confusion_table(summary, evaluation.strangers),
    ]


def headings(evaluation: Findings) -> list[str]:
    """A heading for each system."""
    labels = [summary.label for summary in evaluation.systems]
    return labels if len(labels) == 1 else [f"{letter}: {label}" for letter, label in zip("AB", labels, strict=True)]
