"""From the rules' weights to those of one calibrated score.

A calibrated member's log-likelihood ratio is normal, with the variance d² and the mean +d²/2 for targets or -d²/2 for
non-targets. So with the covariance C between members, a sum under any weights w is calibrated by w·d² / w·Cw.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array
from earmark.config.parts import Member
from earmark.config.schema import NEUTRAL_WEIGHT
from earmark.documents import word

# Of the largest weight. The centroid of a term is never quite 0.
_NIL = 0.04


@dataclass(frozen=True)
class JointModel:
    """How the members' ratios go together."""

    separations: Array
    """(members,): each member's d. It is nil for one that knows nothing."""
    correlations: Array
    """(members, members), from 0 to 1."""

    @classmethod
    def fit(cls, log_ratios: Array, targets: Array) -> JointModel:
        """From (members, trials) calibrated ratios, and which trials are targets."""
        others = log_ratios[:, ~targets].mean(1)
        spread = log_ratios[:, ~targets] - others[:, None]
        spread /= np.linalg.norm(spread, axis=1, keepdims=True) + 1e-12
        correlations = np.maximum(spread @ spread.T, np.eye(len(spread))).clip(0, 1)
        return cls(np.sqrt((log_ratios[:, targets].mean(1) - others).clip(0)), correlations)


def audible(weights: Array, open_set: Array) -> Array:
    """(..., members) weights, with those that are as good as nil made so. A member that tells strangers is left."""
    largest = (weights * open_set if any(open_set) else weights).max(-1, keepdims=True)
    return weights * (weights >= _NIL * largest)


class Weighting:
    """Members that the rules name weigh what the rules say. The others are fitted jointly with them: a useless or a
    redundant member gets no weight, and a better one takes over. A config's `weight` scales what was fitted."""

    def __init__(self, members: Sequence[Member], ruled: Collection[str], joint: JointModel) -> None:
        self.joint = joint
        self._open_set = np.array([member.plugin.open_set for member in members])
        self._ruled = np.array([word(member.id) in ruled for member in members])
        self._all_ruled = bool(self._ruled.all())
        self._gaps = joint.separations**2
        self._covariance = joint.correlations * np.outer(joint.separations, joint.separations)
        self._gains = self._fitted_gains(np.array([member.weight for member in members]))

    def _fitted_gains(self, usual: Array) -> Array:
        gains, fitted = np.ones(len(usual)), self._open_set & ~self._ruled & (usual > 0)
        if not fitted.any():
            return gains
        ruled = (usual + 1e-6) * self._ruled * self._open_set
        blends = np.vstack([ruled / (ruled.sum() or 1), np.eye(len(usual))[fitted]])
        best = _best_weights(blends @ self._covariance @ blends.T, blends @ self._gaps)
        gains[self._ruled], gains[fitted] = best[0], best[1:] / NEUTRAL_WEIGHT
        return gains + 1e-6  # where nobody knows anything, the ranking still needs weights

    def fused(self, weights: Array) -> Array:
        """(..., members) weights from the rules -> the weights of the fusion, up to their scale."""
        if self._all_ruled:
            return weights
        ruled = (weights @ self._ruled)[..., None]
        return weights * self._gains / np.where(self._ruled, ruled + 1e-12, 1)

    def shown(self, weights: Array, fused: Array) -> Array:
        """The `fused` weights, on the scale of the rules' own as far as none then exceeds 1."""
        if self._all_ruled:
            return weights
        anchors = self._ruled if weights @ self._ruled else weights > 0
        scaled = fused * ((weights @ anchors) / (fused @ anchors))
        return scaled / max(1, scaled.max())

    def calibrated(self, fused: Array) -> Array:
        """The weights under which the members' ratios sum to a log-likelihood ratio."""
        weights = fused * self._open_set
        variance = np.vecdot(weights @ self._covariance, weights)
        return weights * ((weights @ self._gaps) / (variance + 1e-30))[..., None]


def _best_weights(covariance: Array, gaps: Array) -> Array:
    """Fisher's discriminant with no negative weight, by coordinate descent. Of two twins, the first keeps it all."""
    weights = np.zeros(len(gaps))
    for at in np.tile(np.flatnonzero(covariance.diagonal() > 1e-9), 100):
        weights[at] = max(0, weights[at] + (gaps[at] - covariance[at] @ weights) / covariance[at, at])
    return weights
