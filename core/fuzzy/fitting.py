"""Learns a rule file's terms from cases, for whatever loss the caller has for their weights."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from earmark.arrays import Array
from earmark.documents import word
from earmark.fuzzy.files import Detect, RuleFile, Terms
from earmark.fuzzy.inference import Mamdani

Loss = Callable[[Array, Array], Array]
"""From the numbers of some cases and their (cases, members) weights to the loss of each."""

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
_LEAST_SPREAD_DB = 1.2
_PASSES = 2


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
    rows = {cell: dict(zip(like.outputs, row, strict=True)) for cell, row in like.rules.items()}
    start = replace(like, members=tuple(nearest))
    rules = {cell: tuple((nearest | row)[output] for output in start.outputs) for cell, row in rows.items()}
    return replace(start, rules=rules)


def fit_detection(signatures: Array) -> Detect:
    spread = np.maximum(signatures.std(0), _LEAST_SPREAD_DB)
    return Detect(mean=signatures.mean(0).round(1).tolist(), spread=spread.round(1).tolist())


def fit_weights(
    start: RuleFile, snr_db: Array, seconds: Array, loss: Loss, fixed: Collection[int] = (), evidence: float = 1.5
) -> RuleFile:
    """Change the weight terms of one region at a time, broad ones first, wherever that gains more than chance could.

    So a cell with few cases learns from the others. One that leads in no case stays as it was: clean clips do not show
    what serves in noise. The cases are given by their two inputs. A gain must be `evidence` standard errors. The
    members numbered in `fixed` keep their terms.
    """
    system, members = Mamdani(start), len(start.members)
    strengths, terms = system.strengths(snr_db, seconds), np.array(list(start.rules.values()), object)
    weights = np.column_stack([system.centroid("weight", strengths, column) for column in terms.T[:members]])
    losses = loss(np.arange(len(weights)), weights)
    leading = np.isin(np.arange(len(terms)), strengths.argmax(1))
    for region in [region & leading for region in _regions(start)] * _PASSES:
        cases = np.flatnonzero(strengths[:, region].any(1))
        for change in _changes(start, [member for member in range(members) if member not in fixed]):
            tried, tried_weights = terms.copy(), weights[cases]
            for member, term in change.items():
                tried[region, member] = term
            if (tried == terms).all() or _sinks(start.weight, terms[:, :members], tried[:, :members]):
                continue
            for member in change:
                tried_weights[:, member] = system.centroid("weight", strengths[cases], tried[:, member])
            gains = losses[cases] - (tried_losses := loss(cases, tried_weights))
            if gains.sum() > evidence * np.sqrt(gains @ gains) + 0.05:
                terms, weights[cases], losses[cases] = tried, tried_weights, tried_losses
    return replace(start, rules=dict(zip(start.rules, map(tuple, terms), strict=True)))


def _regions(rules: RuleFile) -> Iterator[Array]:
    """Masks over the cells: all of them, those of each term, and each alone."""
    cells = np.array(list(rules.rules))
    yield np.ones(len(cells), bool)
    yield from (cells[:, 0] == term for term in rules.snr_db)
    yield from (cells[:, 1] == term for term in rules.seconds)
    yield from np.eye(len(cells), dtype=bool)


def _changes(rules: RuleFile, members: list[int]) -> Iterator[dict[int, str]]:
    """New terms for some members. Several weak ones can drown a strong one while dropping any one gains nothing."""
    ordered = sorted(rules.weight, key=lambda term: _centre(rules.weight, term))
    yield from ({member: ordered[-1] if member == solo else ordered[0] for member in members} for solo in members)
    yield from ({member: term} for member in members for term in ordered)


def _sinks(weight: Terms, before: Array, after: Array) -> bool:
    """Only ratios count, so unless each rule keeps a large weight, they could all sink to the lowest term."""
    centres = {term: _centre(weight, term) for term in weight}
    was, now = (np.vectorize(centres.get)(terms).max(1) for terms in (before, after))
    return bool((now < np.minimum(was, 0.5 * max(centres.values()))).any())
