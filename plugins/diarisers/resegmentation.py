"""Viterbi resegmentation: each cell goes to a cluster, and a change of speaker has a price."""

from collections.abc import Sequence

import numpy as np

from earmark.arrays import Array
from earmark.plugins.diarisers.cells import Cells
from earmark.scoring.voiceprints import Voiceprint, stacked

_CHANGE = 0.1  # the price of a change of speaker, in variances of one voice
_PRIOR_SECONDS = 1.0  # a voice is drawn to the recording's mean, as if it had said this much there


def resegmented(
    cells: Cells, labels: Array, voices: Sequence[Voiceprint], variance: float, without: Array | bool = False
) -> Array:
    """New labels, from the `voices` that the present ones give. No cell goes to a voice that is marked in `without`.

    Voices are Gaussians with the recording's own mean and variance, so nothing that they all share counts. A cell is
    judged without the windows that overlap its own, which would keep it where it is.
    """
    means, seconds = stacked(voices)
    origin = seconds @ means / seconds.sum()
    embeddings, means = cells.embeddings - origin, means - origin
    shares = (labels[:, None] == np.arange(len(voices))) * cells.seconds[:, None]  # (cells, voices)
    products, others = embeddings @ means.T * seconds, np.tile(seconds, (len(labels), 1))
    for cell, near in cells.overlaps():
        products[cell] -= np.vecdot(embeddings[cell], embeddings[near])[:, None] * shares[near]
        others[cell] -= shares[near]
    trust = seconds / (seconds + _PRIOR_SECONDS)
    scores = trust * products / others.clip(cells.seconds.mean()) - 0.5 * trust**2 * np.vecdot(means, means)
    scores *= (cells.seconds / cells.window_seconds / variance)[:, None]  # windows overlap, and must count once
    return best_path(np.where(without, -np.inf, scores), _CHANGE)


def best_path(scores: Array, price: float) -> Array:
    """The column for each row of (cells, clusters) log-likelihoods. `price` is paid for each change."""
    totals, stays, leaders = np.zeros(scores.shape[1]), np.empty(scores.shape, bool), np.empty(len(scores), int)
    for cell, row in enumerate(scores):
        leaders[cell] = totals.argmax()
        changing = totals[leaders[cell]] - price
        stays[cell] = totals >= changing
        totals = np.maximum(totals, changing) + row
    path, state = np.empty(len(scores), int), totals.argmax()
    for cell in reversed(range(len(scores))):
        path[cell] = state
        state = state if stays[cell, state] else leaders[cell]
    return path
