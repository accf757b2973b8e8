"""Clustering a few minutes of a recording, together with the clusters of the minutes before."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from earmark import Clip, Conversation
from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.plugins.diarisers.cells import Cells
from earmark.plugins.diarisers.resegmentation import resegmented
from earmark.scoring.voiceprints import Voiceprint, likeness, pooled, separation

_SEED_SECONDS = 3.0  # of speech for each cluster to begin with
_MOST_SEEDS = 30
_LEAST_TURN_SECONDS = 1.6  # of a speaker's longest; a cluster of scraps is breaths, or one vowel
_RECOGNISED_SECONDS = (2.0, 12.0)  # the least that is tried, and the most

# The separations under which two clusters are one person. Those of `_SURELY_ONE` are taken in turn.
_SURELY_ONE = (-0.4, -0.2, -0.05)
_ONE = 0.06  # low, since a guest who is merged with a member gets their name
_ONE_IF_VOUCHED = 0.4  # by one name, or by their likeness: a clean voice can be split by what it says
# Log-likelihood ratios. Only extreme ones count, since a poor line raises them for everyone who shares it.
_LIKE = 6.0
_UNLIKE = 1.0  # under which they stay two: a brief recording shows too little for a separation


@dataclass
class Cluster:
    earlier: list[Voiceprint] = field(default_factory=list)
    """Its speech in earlier sections."""
    turns: list[tuple[float, float]] = field(default_factory=list)
    name: str | None = None
    """The enrolled person who anchors it."""


class Section:
    """`labels` gives each cell's place in `clusters`. Every cluster has some speech, here or earlier."""

    def __init__(
        self, conversation: Conversation, samples: Array, cells: Cells, variance: float, earlier: Sequence[Cluster]
    ) -> None:
        self._conversation, self._samples, self._cells, self._variance = conversation, samples, cells, variance
        self._labels = len(earlier) + _seeds(cells, conversation.speakers or 2)
        self._clusters = [*earlier, *(Cluster() for _ in np.unique(self._labels))]

    def clustered(self, offset: int) -> list[Cluster]:
        """All the clusters so far. `offset` is the section's first sample in the recording."""
        self._resegment()
        for threshold in _SURELY_ONE:
            self._merge(threshold)
            self._resegment()
        self._anchor()
        for _ in range(2):
            self._merge(_ONE, most=self._conversation.speakers)
            self._resegment(without=self._scraps())
        for cluster, voice in zip(self._clusters, self._voices(), strict=True):
            cluster.earlier = [voice]
        for first, last in self._cells.runs(self._labels):
            start, end = (offset + np.array([self._cells.starts[first], self._cells.ends[last]])) / SAMPLE_RATE
            self._clusters[self._labels[first]].turns.append((start, end))
        return self._clusters

    def _voices(self) -> list[Voiceprint]:
        weights = (self._labels == np.arange(len(self._clusters))[:, None]) * self._cells.seconds
        return [
            pooled(cluster.earlier + ([Voiceprint(total / seconds, seconds)] if seconds else []))
            for cluster, total, seconds in zip(
                self._clusters, weights @ self._cells.embeddings, weights.sum(1), strict=True
            )
        ]

    def _anchor(self) -> None:
        least, most = _RECOGNISED_SECONDS
        for label, cluster in enumerate(self._clusters):
            if not cluster.name and self._cells.seconds[own := self._labels == label].sum() >= least:
                pieces = map(slice, self._cells.starts[own], self._cells.ends[own], strict=True)
                speech = np.concatenate([self._samples[piece] for piece in pieces])
                cluster.name = self._conversation.recognise(Clip(speech[: to_samples(most)]))

    def _merge(self, threshold: float, most: int | None = None) -> None:
        """The closest pair first, while they are one person or there are more than `most` clusters."""
        while len(self._clusters) > (self._conversation.speakers or 1):
            excess, barred = self._compared(threshold)
            candidates = (excess < 0) & ~barred
            if not candidates.any():
                if most is None or len(self._clusters) <= most:
                    return
                candidates = ~np.eye(len(excess), dtype=bool)
            kept, gone = sorted(divmod(int(np.where(candidates, excess, np.inf).argmin()), len(excess)))
            one, other = self._clusters[kept], self._clusters[gone]
            self._clusters[kept] = Cluster(one.earlier + other.earlier, one.turns + other.turns, one.name or other.name)
            self._clusters[gone] = Cluster()
            self._relabel(np.where(self._labels == gone, kept, self._labels))

    def _compared(self, threshold: float) -> tuple[Array, Array]:
        """For each pair of clusters: how far their separation exceeds one person's, and whether they must stay two."""
        voices, names = self._voices(), np.array([cluster.name or "" for cluster in self._clusters])
        anchored, alike = np.outer(names != "", names != ""), names == names[:, None]
        ratios = likeness(self._conversation.scorer, voices, voices)
        vouched = np.where(anchored, alike, ratios > _LIKE)
        excess = separation(voices, self._variance) - np.where(vouched, _ONE_IF_VOUCHED, threshold)
        return excess, np.where(anchored, ~alike, ratios < _UNLIKE) | np.eye(len(voices), dtype=bool)

    def _scraps(self) -> Array:
        """Which clusters never hold the floor."""
        firsts = np.flatnonzero(np.diff(self._labels, prepend=-1))
        longest = np.array([np.inf if cluster.earlier else 0.0 for cluster in self._clusters])
        np.maximum.at(longest, self._labels[firsts], np.add.reduceat(self._cells.seconds, firsts))
        return longest < min(_LEAST_TURN_SECONDS, longest.max())

    def _resegment(self, without: Array | bool = False) -> None:
        self._relabel(resegmented(self._cells, self._labels, self._voices(), self._variance, without))

    def _relabel(self, labels: Array) -> None:
        """Take these labels, and drop the clusters that are left with no speech."""
        kept = [n for n, cluster in enumerate(self._clusters) if cluster.earlier or n in labels]
        self._clusters, self._labels = [self._clusters[n] for n in kept], np.searchsorted(kept, labels)


def _seeds(cells: Cells, least: int) -> Array:
    """More clusters than there are speakers, by Ward's method, numbered from 0."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(cells.embeddings) == 1:
        return np.zeros(1, int)
    count = max(least, min(_MOST_SEEDS, int(cells.seconds.sum() / _SEED_SECONDS)))
    return fcluster(linkage(cells.embeddings, "ward"), count, "maxclust") - 1
