"""The classical combiners of posterior probabilities (Kittler et al., 1998). They use no weights."""

import numpy as np

from earmark import Fusion
from earmark.arrays import Array, softmax


class Sum(Fusion):
    """The sum of the members' posteriors."""

    name = "sum"

    def combine(self, scores: Array, weights: Array) -> Array:
        return softmax(scores).sum(0)


class Product(Fusion):
    """The product of the members' posteriors, normalised."""

    name = "product"

    def combine(self, scores: Array, weights: Array) -> Array:
        return softmax(scores.sum(0))


class Max(Fusion):
    """The highest posterior that any member gives."""

    name = "max"

    def combine(self, scores: Array, weights: Array) -> Array:
        return softmax(scores).max(0)


class Min(Fusion):
    """The lowest posterior that any member gives."""

    name = "min"

    def combine(self, scores: Array, weights: Array) -> Array:
        return softmax(scores).min(0)


class Median(Fusion):
    """The median of the members' posteriors."""

    name = "median"

    def combine(self, scores: Array, weights: Array) -> Array:
        return np.median(softmax(scores), 0)
