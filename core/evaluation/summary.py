"""From trials to figures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from earmark.arrays import Array
from earmark.evaluation.plan import Condition
from earmark.evaluation.statistics import Estimate, difference, equal_error_rate, error_tradeoff, min_dcf, rate
from earmark.evaluation.systems import System
from earmark.evaluation.trials import Answer, Trial
from earmark.scoring.decision import cllr

_CURVE_RANKS = 20
_CURVE_POINTS = 400


@dataclass(frozen=True)
class Rates:
    rank_1: Estimate
    rank_k: Estimate


@dataclass(frozen=True)
class Accuracy:
    """Of enrolled people's trials under a condition. A trial in which no speech was heard is a miss."""

    condition: Condition
    trials: int
    fusion: Rates
    members: dict[str, Rates]
    gate: Estimate | None


@dataclass(frozen=True)
class MatchCurves:
    """The share of trials whose speaker is among the first 1, 2, ... candidates."""

    fusion: list[float]
    members: dict[str, list[float]]


@dataclass(frozen=True)
class OperatingPoint:
    """What happens when a name is given only above this confidence. A rate with no trials is None."""

    threshold: float
    named_rightly: Estimate | None
    misnamed: Estimate | None
    turned_away: Estimate | None
    strangers_let_in: Estimate | None


@dataclass(frozen=True)
class Tradeoff:
    """The DET curve, by rising threshold."""

    equal_error_rate: float
    thresholds: list[float]
    strangers_let_in: list[float]
    turned_away: list[float]


@dataclass(frozen=True)
class Detection:
    """Of the log-likelihood ratios of every clip with speech against every enrolled person, each pair a trial."""

    equal_error_rate: float
    min_dcf: float
    cllr: float


@dataclass(frozen=True)
class Confusion:
    speaker: str
    taken_for: str | None
    """The first candidate for an enrolled person, and the name given for a stranger; None if there was none."""
    trials: int


@dataclass(frozen=True)
class Summary:
    """All the figures of one system."""

    label: str
    without_speech: int
    """Trials in which no speech was heard."""
    accuracy: list[Accuracy]
    """Of all trials first, then by noise, SNR and length, and their combinations."""
    match_curves: MatchCurves | None
    as_set: OperatingPoint
    at_stranger_rate: OperatingPoint | None
    """At the lowest threshold that lets in no more of these strangers than the chosen rate."""
    tradeoff: Tradeoff | None
    detection: Detection | None
    confusions: list[Confusion]
    """Every cell of the confusion matrix that is not empty, largest first."""


@dataclass(frozen=True)
class Comparison:
    """The second system's rates less the first's, on the same trials."""

    condition: Condition
    rank_1: Estimate
    rank_k: Estimate


@dataclass(frozen=True)
class Change:
    """What the second system tells people, less what the first does. A rate with no trials is None."""

    named_rightly: Estimate | None
    misnamed: Estimate | None
    turned_away: Estimate | None
    strangers_let_in: Estimate | None


class Tally:
    """The trials as columns, and the figures that follow from them."""

    def __init__(self, trials: Sequence[Trial], systems: Sequence[System], rank: int) -> None:
        self._trials, self._systems, self._rank = trials, systems, rank
        self._names = set(systems[0].identifier.speakers)
        self._enrolled = np.array([trial.speaker in self._names for trial in trials])
        self._clips = np.unique([trial.digest for trial in trials], return_inverse=True)[1]
        self._ranks = [np.array([trial.answers[at].ranks for trial in trials]) for at in range(len(systems))]
        self._slices = _slices({row: trial.condition for row, trial in enumerate(trials) if self._enrolled[row]})

    def summary(self, system: int, stranger_rate: float) -> Summary:
        answers, identifier = [trial.answers[system] for trial in self._trials], self._systems[system].identifier
        confidence, named = np.array([a.confidence for a in answers]), np.array([a.named for a in answers])
        gate = np.array([answer.gate_right for answer in answers], float)  # None becomes NaN
        members, strangers = confidence[self._enrolled], confidence[~self._enrolled]
        at_stranger_rate = None
        if len(strangers):
            thresholds, let_in, _ = error_tradeoff(confidence, strangers)
            threshold = float(thresholds[(let_in <= stranger_rate).argmax()])
            at_stranger_rate = self._operating_point(system, threshold, confidence > threshold)
        confusions = Counter(
            (trial.speaker, answer.best if answer.named or trial.speaker in self._names else None)
            for trial, answer in zip(self._trials, answers, strict=True)
        )
        return Summary(
            label=self._systems[system].label,
            without_speech=sum(answer.best is None for answer in answers),
            accuracy=[self._accuracy(system, condition, rows, gate) for condition, rows in self._slices.items()],
            match_curves=self._match_curves(system) if len(members) else None,
            as_set=self._operating_point(system, identifier.threshold, named),
            at_stranger_rate=at_stranger_rate,
            tradeoff=_tradeoff(members, strangers) if len(members) and len(strangers) else None,
            detection=_detection(answers),
            confusions=[Confusion(*pair, count) for pair, count in confusions.most_common()],
        )

    def comparisons(self) -> list[Comparison]:
        def gain(rows: Array, rank: int) -> Estimate:
            before, after = (ranks[rows, 0] <= rank for ranks in self._ranks)
            return difference(before, after, self._clips[rows])

        slices = self._slices if len(self._systems) > 1 else {}
        return [Comparison(condition, gain(rows, 1), gain(rows, self._rank)) for condition, rows in slices.items()]

    def change(self) -> Change | None:
        if len(self._systems) < 2:
            return None
        named = np.array([[answer.named for answer in trial.answers] for trial in self._trials]).T
        pairs = zip(*(self._told(system, named[system]) for system in (0, 1)), strict=True)
        return Change(
            *(
                difference(before[rows], after[rows], self._clips[rows]) if rows.any() else None
                for (before, rows), (after, _) in pairs
            )
        )

    def _told(self, system: int, named: Array) -> list[tuple[Array, Array]]:
        """Which trials were named rightly, misnamed, turned away and let in, each with the trials that could be."""
        first, enrolled = self._ranks[system][:, 0] == 1, self._enrolled
        return [(named & first, enrolled), (named & ~first, enrolled), (~named, enrolled), (named, ~enrolled)]

    def _rate(self, hits: Array, rows: Array) -> Estimate | None:
        return rate(hits[rows], self._clips[rows]) if len(hits[rows]) else None

    def _accuracy(self, system: int, condition: Condition, rows: Array, gate: Array) -> Accuracy:
        clips = self._clips[rows]
        fusion, *members = (
            Rates(rate(r <= 1, clips), rate(r <= self._rank, clips)) for r in self._ranks[system][rows].T
        )
        by_member = dict(zip(self._systems[system].members, members, strict=True))
        return Accuracy(condition, len(rows), fusion, by_member, self._rate(gate == 1, rows[~np.isnan(gate[rows])]))

    def _match_curves(self, system: int) -> MatchCurves:
        within = np.arange(1, min(len(self._names), max(_CURVE_RANKS, self._rank)) + 1)
        fusion, *members = (self._ranks[system][self._enrolled, :, None] <= within).mean(0).tolist()
        return MatchCurves(fusion, dict(zip(self._systems[system].members, members, strict=True)))

    def _operating_point(self, system: int, threshold: float, named: Array) -> OperatingPoint:
        return OperatingPoint(threshold, *(self._rate(*each) for each in self._told(system, named)))


def _slices(conditions: dict[int, Condition]) -> dict[Condition, Array]:
    """The rows of each condition, for every way of leaving some of its parts open. What never varies is left open."""
    rows_of: dict[Condition, list[int]] = defaultdict(list)
    for row, condition in conditions.items():
        rows_of[condition].append(row)
    varying = [part for part in Condition._fields if len({getattr(each, part) for each in rows_of}) > 1]
    noises = [None, *(condition.noise for condition in rows_of)]  # in the order given
    slices: dict[Condition, list[int]] = {}
    for parts in (parts for count in range(len(varying) + 1) for parts in combinations(varying, count)):
        found: dict[Condition, list[int]] = defaultdict(list)
        for condition, rows in rows_of.items():
            if all(getattr(condition, part) is not None for part in parts):
                found[Condition(**{part: getattr(condition, part) for part in parts})] += rows
        slices |= sorted(found.items(), key=lambda item: (noises.index(item[0].noise), *(x or 0 for x in item[0][1:])))
    return {condition: np.array(rows) for condition, rows in slices.items()}


def _tradeoff(members: Array, strangers: Array) -> Tradeoff:
    thresholds, let_in, turned_away = error_tradeoff(members, strangers)
    kept = np.unique(np.linspace(0, len(thresholds) - 1, _CURVE_POINTS).round().astype(int))
    return Tradeoff(
        equal_error_rate(let_in, turned_away), *(column[kept].tolist() for column in (thresholds, let_in, turned_away))
    )


def _detection(answers: Sequence[Answer]) -> Detection | None:
    targets = np.array([answer.target for answer in answers if answer.target is not None])
    others = np.array([ratio for answer in answers for ratio in answer.non_targets])
    if not (len(targets) and len(others)):
        return None
    _, *errors = error_tradeoff(targets, others)
    ratios = np.append(targets, others)
    return Detection(equal_error_rate(*errors), min_dcf(*errors), cllr(ratios, np.arange(len(ratios)) < len(targets)))
