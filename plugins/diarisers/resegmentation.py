"""Viterbi resegmentation: each cell goes to a cluster, and a change of speaker has a price."""

import numpy as np

from earmark.arrays import Array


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
