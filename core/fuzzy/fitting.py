"""Learns one rule file from cases whose right answer is known."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from earmark.arrays import Array, sigmoid
from earmark.documents import word
from earmark.fuzzy.files import Detect, RuleFile, Terms
from earmark.fuzzy.inference import Mamdani
from earmark.plugin.contracts import Fusion

Row = tuple[str, ...]
"""A weight term for each member."""

SNR_DB: Terms = {
    "very_low": (-10, -10, -4, 3),
    "low": (-4, 3, 3, 10),
    "medium": (3, 10, 10, 17),
    "high": (10, 17, 17, 25),
    "very_high": (17, 25, 30, 30),
}
SECONDS: Terms = {"short": (0, 0, 0.5, 1), "medium": (0.5, 1, 1, 2.5), "long": (1, 2.5, 4, 4)}
WEIGHT: Terms = {
    "none": (0, 0, 0, 0.03),
    "low": (0, 0.2, 0.2, 0.4),
    "medium": (0.2, 0.45, 0.45, 0.7),
    "high": (0.55, 0.8, 0.8, 1),
    "full": (0.9, 1, 1, 1),
}
_BORROWED = 0.1  # how much the other cells' cases count in a cell, which steadies those with few
_CASES_PER_CELL = 500
_LEAST_SPREAD_DB = 1.2


@dataclass(frozen=True)
class Case:
    scores: Array
    """(members, speakers), as the fusion gets them."""
    answer: int | None
    """The right column; None if a hard gate shut the speaker out."""
    snr_db: float
    seconds: float
    signature: Array


def _centre(weight: Terms, term: str) -> float:
    """The centroid of a trapezoid: the weight that a rule gives when it alone fires."""
    a, b, c, d = weight[term]
    return (d * d + c * d + c * c - a * a - a * b - b * b) / (3 * (d + c - a - b))


def starting_rules(fixed: Mapping[str, float], like: RuleFile | None = None) -> RuleFile:
    """Rules that name every member: those of `like` where it has them, or else the term nearest the fixed weight."""
    like = like or RuleFile((), SNR_DB, SECONDS, WEIGHT, dict.fromkeys(product(SNR_DB, SECONDS), ()))
    nearest = {
        word(member): min((abs(_centre(like.weight, term) - weight), term) for term in like.weight)[1]
        for member, weight in fixed.items()
    }
    rows = {cell: dict(zip(like.members, row, strict=True)) for cell, row in like.rules.items()}
    rules = {cell: tuple(row.get(member, term) for member, term in nearest.items()) for cell, row in rows.items()}
    return replace(like, members=tuple(nearest), rules=rules)


def fit_rules(start: RuleFile, cases: Sequence[Case], fusion: Fusion) -> RuleFile:
    """Give each cell the weight terms under which its cases win most clearly, and learn to detect their noise."""
    signatures = np.array([case.signature for case in cases])
    spread = np.maximum(signatures.std(0), _LEAST_SPREAD_DB)
    detect = Detect(mean=signatures.mean(0).round(1).tolist(), spread=spread.round(1).tolist())
    contested = [case for case in cases if _contested(case)]
    if not contested:
        return replace(start, detect=detect)

    system, rules, rng = Mamdani(start), {}, np.random.default_rng(0)
    firing = np.array([list(system.firing(case.snr_db, case.seconds).values()) for case in contested])
    rows = _levelled(list(start.rules.values()), start.weight, contested, firing.argmax(1), fusion)
    for cell, row, strengths in zip(start.rules, rows, firing.T, strict=True):
        counts = strengths + _BORROWED * firing.mean()
        chosen = np.argsort(-counts * rng.uniform(0.5, 1, len(counts)))[:_CASES_PER_CELL]
        rules[cell] = _best_row(row, start.weight, [contested[at] for at in chosen], counts[chosen], fusion)
    return replace(start, rules=rules, detect=detect)


def _contested(case: Case) -> bool:
    """Whether the weights can matter: some member is wrong, and no rival beats the speaker with all members."""
    if case.answer is None:
        return False
    ahead = case.scores > case.scores[:, [case.answer]]
    return bool(ahead.any() and not ahead.all(0).any())


def _levelled(rows: list[Row], weight: Terms, cases: Sequence[Case], cells: Array, fusion: Fusion) -> list[Row]:
    """One row for every cell, if that beats these. All cases together can show what no cell has enough to show."""
    own = [rows[cell] for cell in cells]
    common = _best_row(statistics.mode(own), weight, cases, np.ones(len(cases)), fusion)
    weights = {row: _weights(weight, row) for row in (common, *rows)}
    change = [
        _soft_win(case, weights[common], fusion) - _soft_win(case, weights[row], fusion)
        for case, row in zip(cases, own, strict=True)
    ]
    return [common] * len(rows) if _assured(np.array(change)) > 0 else rows


def _weights(weight: Terms, row: Row) -> Array:
    return np.array([_centre(weight, term) for term in row])


def _assured(change: Array) -> float:
    """The gain over all cases, less what chance could give."""
    return float(change.sum() - np.sqrt(change @ change) - 0.05)


def _best_row(row: Row, weight: Terms, cases: Sequence[Case], counts: Array, fusion: Fusion) -> Row:
    """Change one member's term at a time, or hand one member all, while that wins more than chance could."""
    wins: dict[Row, Array] = {}

    def outcomes(terms: Row) -> Array:
        if terms not in wins:
            weights = _weights(weight, terms)
            wins[terms] = counts * np.array([_soft_win(case, weights, fusion) for case in cases])
        return wins[terms]

    def assured_gain(terms: Row) -> float:
        return _assured(outcomes(terms) - outcomes(row))

    # Several weak members can drown a strong one while dropping any one of them gains nothing.
    least, most = (pick(weight, key=lambda term: _centre(weight, term)) for pick in (min, max))
    solos = [tuple(most if other == at else least for other in range(len(row))) for at in range(len(row))]
    for _ in range(2 * len(row)):
        steps = [(*row[:at], term, *row[at + 1 :]) for at in range(len(row)) for term in weight]
        # Only ratios count, so without this the weights could all sink to the lowest term.
        steps = [step for step in steps if _weights(weight, step).max() >= _weights(weight, row).max()]
        best = max(solos + steps, key=assured_gain)
        if assured_gain(best) <= 0:
            break
        row = best
    return row


def _soft_win(case: Case, weights: Array, fusion: Fusion) -> float:
    """Near 1 for a clear win and near 0 for a clear loss, on the scale of any fusion."""
    fused = np.asarray(fusion.combine(case.scores, weights), float)
    ordered, own = np.sort(fused), fused[case.answer]
    rival = ordered[-2] if own == ordered[-1] else ordered[-1]
    return float(sigmoid((own - rival) / (0.015 * (ordered[-1] - ordered[0]) + 1e-12)))
