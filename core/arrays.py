"""Array types, their stored form, and the few numeric helpers that everything shares."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
"""Named numeric arrays: the one form in which anything learnt is stored."""


def to_bytes(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in arrays.items()})


def from_bytes(data: bytes) -> Arrays:
    return safetensors.numpy.load(data)


def prefixed(prefix: str, arrays: Arrays) -> Arrays:
    """For storing several sets of arrays as one."""
    return {prefix + key: array for key, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Undo `prefixed`."""
    return {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}


def digest(*parts: object) -> str:
    """A short, stable name for whatever these parts made."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def unit(vectors: Array) -> Array:
    """Scale each vector along the last axis to length one."""
    return vectors / np.sqrt(np.vecdot(vectors, vectors)[..., None] + 1e-24)


def mean_direction(vectors: Sequence[Array]) -> Array:
    """The unit vector amid these, whatever their lengths."""
    return unit(vectors[0] if len(vectors) == 1 else unit(np.array(vectors)).sum(0))


def softmax(scores: Array) -> Array:
    """Turn logs into probabilities along the last axis."""
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(log_odds: Array | float) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def widen(mask: Array, reach: int) -> Array:
    """Also mark whatever lies within `reach` places of a true value."""
    return np.correlate(mask, np.ones(2 * reach + 1), "full")[reach : reach + len(mask)] > 0


def runs(mask: Array) -> list[list[int]]:
    """The start and end of each run of true values."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()
