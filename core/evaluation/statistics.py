"""Rates and their 95% intervals.

One clip heard in many noises is not many clips. So every outcome comes with its cluster, and the
intervals widen as far as the outcomes within a cluster go together.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from earmark.arrays import Array

TARGET_PRIOR = 0.01
"""Of the detection cost, with both errors costing alike, as VoxCeleb's results are reported."""

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A share, or a difference of two, with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2


def _variance_of_mean(values: Array, clusters: Array) -> tuple[float, Array]:
    """The cluster-robust estimate, and the sizes of the clusters."""
    _, places, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    residuals = np.bincount(places, values - values.mean())
    return float(residuals @ residuals) / len(values) ** 2, sizes


def _widening(clusters: int) -> float:
    """The factor on a variance that was estimated from so few clusters: Bessel's correction, and Student's t for z."""
    return clusters / (clusters - 1) * (stdtrit(clusters - 1, 0.975) / _Z) ** 2 if clusters > 1 else math.inf


def rate(hits: Array, clusters: Array) -> Estimate:
    """Wilson's interval, for the number of independent trials that would vary as much as these do."""
    share = float(hits.mean())
    variance, sizes = _variance_of_mean(hits.astype(float), clusters)
    # A cluster is worth more than one trial only as far as the differences between clusters surely show it.
    shown = share * (1 - share) / variance if variance > 1e-15 else len(sizes)
    worth = min(len(hits), max(shown / _widening(len(sizes)), min(shown, len(sizes))))
    pull = _Z**2 / worth
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, min(share, max(0.0, centre - reach)), max(share, min(1.0, centre + reach)))


def difference(before: Array, after: Array, clusters: Array) -> Estimate:
    """The gain in the rate of hits from `before` to `after`, which are outcomes of the same trials."""
    changes = after.astype(float) - before
    gain, (variance, sizes) = float(changes.mean()), _variance_of_mean(changes, clusters)
    # As Agresti and Min (2005) do, allow for one disagreement more than was seen: few trials prove no equality.
    reach = _Z * math.sqrt((variance + 1 / len(changes) ** 2) * _widening(len(sizes)))
    return Estimate(gain, max(-1.0, gain - reach), min(1.0, gain + reach))


def error_tradeoff(members: Array, strangers: Array) -> tuple[Array, Array, Array]:
    """Rising thresholds, with the share of strangers' confidences above each and of members' that are not."""
    thresholds = np.unique(np.concatenate([[0], members, strangers]))
    kept_out, turned_away = (np.searchsorted(np.sort(each), thresholds, "right") for each in (strangers, members))
    return thresholds, (len(strangers) - kept_out) / len(strangers), turned_away / len(members)


def equal_error_rate(false_accepts: Array, false_rejects: Array) -> float:
    """From the two rates by rising threshold. Each end is pinned, so that they always cross."""
    return float(np.interp(0, [-1, *(false_rejects - false_accepts), 1], [0, *false_rejects, 1]))


def min_dcf(false_accepts: Array, false_rejects: Array) -> float:
    """The least detection cost at any threshold, as a share of the cost of accepting nothing."""
    return float((false_rejects + false_accepts * (1 - TARGET_PRIOR) / TARGET_PRIOR).min(initial=1))
