"""The scale on which the heads that are solved for read the voice network's statistics."""

from earmark.arrays import Array

_LEAST_SCALE = 1e-2  # some statistics never vary


def standardised(examples: Array) -> tuple[Array, Array, Array]:
    """(..., numbers) as standard scores, and the origin and scale of each number."""
    rows = examples.reshape(-1, examples.shape[-1])
    origin, scale = rows.mean(0), rows.std(0) + _LEAST_SCALE
    return (examples - origin) / scale, origin, scale
