"""Fusions that read only the order in which each member puts the speakers."""

import numpy as np

from earmark import Fusion
from earmark.arrays import Array


def ranked_below(scores: Array) -> Array:
    """(members, speakers): how many speakers each member puts below each one."""
    return np.array([np.searchsorted(np.sort(row), row) for row in scores])


class WeightedBorda(Fusion):
    """The Borda count, with each member's points multiplied by its weight."""

    name = "weighted-borda"

    def combine(self, scores: Array, weights: Array) -> Array:
        return weights @ ranked_below(scores)


class Borda(Fusion):
    """The plain Borda count: a point for each speaker ranked lower."""

    name = "borda"

    def combine(self, scores: Array, weights: Array) -> Array:
        return ranked_below(scores).sum(0)


class MajorityVote(Fusion):
    """One vote from each member, for its first choice."""

    name = "majority-vote"

    def combine(self, scores: Array, weights: Array) -> Array:
        return (scores == scores.max(1, keepdims=True)).sum(0)
