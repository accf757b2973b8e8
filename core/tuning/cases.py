"""Trials whose right answer is known, and what the members' weights cost on them."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, softmax
from earmark.config.ensemble import Ensemble
from earmark.documents import word
from earmark.fuzzy.files import RuleFile
from earmark.fuzzy.fitting import fit_weights
from earmark.scoring.decision import gallery_threshold
from earmark.scoring.weighting import JointModel, Weighting, audible

_RIVALS = 12  # the likeliest speakers of a case; the rest cannot matter
_RANKING_SHARE = 0.3  # of the loss, so that clips which nobody could name still get the best first candidate
_RUNNING_COST = 0.004  # nats for each member that is run, so that one which adds nothing is switched off


class Case(NamedTuple):
    ratios: Array
    """(members, speakers) log-likelihood ratios."""
    answer: int | None
    """The right column; None for a stranger."""
    snr_db: float
    seconds: float


@dataclass(frozen=True)
class Cases:
    """Many as arrays. An enrolled speaker is in the first column."""

    ensemble: Ensemble
    weighting: Weighting
    ratios: Array
    """(cases, members, `_RIVALS`)."""
    offsets: Array
    """(cases, `_RIVALS`): what puts a case's threshold at 0, and -inf in the columns that it does not have."""
    enrolled: Array
    snr_db: Array
    seconds: Array

    @classmethod
    def of(cls, cases: Iterable[Case], ensemble: Ensemble, joint: JointModel, stranger_rate: float) -> Cases:
        cases, rate = list(cases), min(max(stranger_rate, 1e-4), 0.5)
        ratios, offsets = (
            np.zeros((len(cases), len(ensemble.members), _RIVALS)),
            np.full((len(cases), _RIVALS), -np.inf),
        )
        for row, case in enumerate(cases):
            speakers = case.ratios.shape[1]
            kept = np.lexsort((-case.ratios.sum(0), np.arange(speakers) != case.answer))[:_RIVALS]
            ratios[row, :, : len(kept)] = case.ratios[:, kept]
            offsets[row, : len(kept)] = -gallery_threshold(rate, speakers)
        facts = np.array([(case.answer is not None, case.snr_db, case.seconds) for case in cases])
        weighting = Weighting(ensemble.members, list(map(word, ensemble.weights)), joint)
        return cls(ensemble, weighting, ratios, offsets, facts[:, 0] > 0, facts[:, 1], facts[:, 2])

    def margins(self, rows: Array, weights: Array) -> Array:
        """(rows, `_RIVALS`): how far each speaker's ratio is past the threshold, under (rows, members) weights."""
        shares = self.weighting.calibrated(audible(weights, self.ensemble.open_set))
        return np.einsum("cm,cms->cs", shares, self.ratios[rows]) + self.offsets[rows]

    def loss(self, rows: Array, weights: Array) -> Array:
        """The log loss of the answer, at the odds of the threshold."""
        margins, enrolled = self.margins(rows, weights), self.enrolled[rows]
        anyone = np.logaddexp.reduce(margins, 1)
        doubt = np.logaddexp(anyone, 0)
        # A member who cannot tell strangers still ranks.
        closed = weights * ~self.ensemble.open_set / weights.sum(1, keepdims=True)
        ranked = -np.log(softmax(margins + np.einsum("cm,cms->cs", closed, self.ratios[rows]))[:, 0] + 1e-9)
        stranger_odds = np.exp(-self.offsets[rows, 0]) / np.isfinite(self.offsets[rows]).sum(1)
        loss = np.where(enrolled, doubt - margins[:, 0] + _RANKING_SHARE * ranked, stranger_odds.clip(max=10) * doubt)
        return loss + _RUNNING_COST * (audible(weights, self.ensemble.open_set) > 0).sum(1)

    def fit(self, start: RuleFile, fixed: Collection[int] = (), evidence: float = 1.5) -> RuleFile:
        """`start` names every member, in the ensemble's order. Those numbered in `fixed` keep their terms."""
        return fit_weights(start, self.snr_db, self.seconds, self.loss, fixed, evidence)

    def where(self, mask: Array) -> Cases:
        columns = self.ratios, self.offsets, self.enrolled, self.snr_db, self.seconds
        return Cases(self.ensemble, self.weighting, *(column[mask] for column in columns))
