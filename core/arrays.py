"""Array types, and the few numeric helpers that everything shares."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Named numeric arrays: the one form in which anything learnt is stored."""


def unit(vectors: Array) -> Array:
    """Scale each vector along the last axis to length one."""
    return vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-12)


def mean_direction(vectors: Sequence[Array]) -> Array:
    """The unit vector amid these, whatever their lengths."""
    return unit(unit(np.array(vectors)).sum(0))


def softmax(scores: Array) -> Array:
    """Turn logs into probabilities along the last axis."""
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(log_odds: Array | float) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * np.asarray(log_odds))


def widen(mask: Array, reach: int) -> Array:
    """Also mark whatever lies within `reach` places of a true value."""
    return np.convolve(mask, np.ones(2 * reach + 1))[reach : reach + len(mask)] > 0
