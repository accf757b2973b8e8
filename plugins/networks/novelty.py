"""Noticing equipment that the voice network has never met, with no list of what it might be.

All speech that the network knows leaves its statistics near one subspace. Their residual, off that subspace, points
anywhere from clip to clip, unless something new that the clips share pushes them all one way.
"""

from functools import cache

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.plugins.networks.runtime import NETWORKS

RESIDUALS = NETWORKS / "voice-residuals.npz"
# The product of residuals that one voice on good equipment seldom passes, and the cosine that each unit beyond it is
# worth. Both were chosen on the calibration speakers.
_USUAL, _WORTH = 0.2, 1.2


def residuals(statistics: Array, projection: Arrays) -> Array:
    """(clips, numbers) -> (clips, width), of about unit length for known equipment."""
    return (statistics - projection["origin"]) / projection["scale"] @ projection["axes"]


def novelty(statistics: Array) -> float:
    """`Feature.novelty`. It is from the median pair, since the same words in two clips also make them alike."""
    found = residuals(statistics, _projection())
    products = (found @ found.T)[np.triu_indices(len(found), 1)]
    return _WORTH * max(0.0, float(np.median(products)) - _USUAL)


@cache
def _projection() -> Arrays:
    with np.load(RESIDUALS) as stored:
        return {key: each.astype(np.float32) for key, each in stored.items()}
