"""Fusion of calibrated scores."""

from earmark import Fusion
from earmark.arrays import Array


class WeightedScore(Fusion):
    """The weighted sum of the members' log-likelihood ratios."""

    name = "weighted-score"

    def combine(self, scores: Array, weights: Array) -> Array:
        return weights @ scores
