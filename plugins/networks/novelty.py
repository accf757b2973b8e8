"""Noticing equipment that the voice network has never met, with no list of what it might be.

All speech that the network knows leaves its statistics near one subspace. Their residual, off that subspace, points
anywhere from clip to clip, unless something new that the clips share pushes them all one way. The same words
also make residuals agree, but leave them no longer than usual.
"""

from functools import cache

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.plugins.networks.runtime import NETWORKS

RESIDUALS = NETWORKS / "voice-residuals.npz"
# All from the calibration speakers. The product of residuals that one voice on good equipment seldom passes, and the
# cosine that each unit beyond it is worth.
_USUAL_PRODUCT, _WORTH = 0.2, 1.2
# The square of a residual that nine in ten one-second clips stay under, and the power of their length that divides it.
_USUAL_SQUARE, _DECAY = 1.7, 0.72


def residuals(statistics: Array, projection: Arrays) -> Array:
    """(clips, numbers) -> (clips, width), of about unit length for known equipment."""
    return (statistics - projection["origin"]) / projection["scale"] @ projection["axes"]


def novelty(statistics: Array, seconds: Array) -> float:
    """`Feature.novelty`, of clips of these lengths."""
    if (count := len(statistics)) < 2:
        return 0.0
    found = residuals(statistics, _projection())
    squares = np.vecdot(found, found)
    mean_product = (np.square(found.sum(0)).sum() - squares.sum()) / (count * (count - 1))
    lengthening = np.mean(squares - _USUAL_SQUARE / seconds**_DECAY)
    return _WORTH * max(0.0, float(min(mean_product - _USUAL_PRODUCT, lengthening)))


@cache
def _projection() -> Arrays:
    with np.load(RESIDUALS) as stored:
        return {key: each.astype(np.float32) for key, each in stored.items()}
