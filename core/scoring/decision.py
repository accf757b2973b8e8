"""From log-likelihood ratios to probabilities, and from the stranger rate to a threshold."""

import math
from statistics import NormalDist

import numpy as np

from earmark.arrays import Array, sigmoid

HOUSEHOLD = 4
# A clip's scores against the other members show what all voices owe to a room or a language. A gallery with no others
# needs this much more of a log-likelihood ratio than a household does, by `recipes.few_people`.
_CAUTION_ALONE = 0.61


def posteriors(log_ratios: Array) -> Array:
    """Each speaker's probability, if a stranger is as likely beforehand as all of them together."""
    stranger = math.log(len(log_ratios))
    peak = max(float(log_ratios.max()), stranger)
    odds = np.exp(log_ratios - peak)
    return odds / (float(odds.sum()) + math.exp(stranger - peak))


def log_ratio_threshold(false_accept_rate: float, speakers: int = 1) -> float:
    """The ratio that at most this share of strangers pass, against any of so many speakers, in any condition.

    Calibrated non-target ratios are N(-d²/2, d²) where targets lie d deviations from non-targets. The share above a
    threshold t is greatest at d = sqrt(2t), where it is Q(sqrt(2t)). So t = z²/2 for the rate's normal deviate z.
    """
    if not 0 < false_accept_rate < 1:
        return -math.inf if false_accept_rate else math.inf
    pairwise = -math.expm1(math.log1p(-false_accept_rate) / speakers)
    deviate = -NormalDist().inv_cdf(max(pairwise, math.ulp(0)))
    return deviate * abs(deviate) / 2


def gallery_threshold(stranger_rate: float, speakers: int) -> float:
    """The ratio that earns a name among so many speakers."""
    caution = _CAUTION_ALONE * max(0.0, 1 - math.log(speakers, HOUSEHOLD))
    return log_ratio_threshold(stranger_rate, speakers) + caution


def confidence_threshold(stranger_rate: float, speakers: int) -> float:
    """The probability of a speaker with that ratio, where none of the others is likely."""
    return float(sigmoid(gallery_threshold(stranger_rate, speakers) - math.log(speakers)))


def cllr(log_ratios: Array, targets: Array) -> float:
    """The cost of these ratios in bits (Brümmer and du Preez, 2006): 0 if perfect, 1 if they say nothing."""
    costs = np.logaddexp(0, np.where(targets, -log_ratios, log_ratios))
    return float(costs[targets].mean() + costs[~targets].mean()) / (2 * math.log(2))
