"""Speech cut into cells of a fraction of a second, each with the embedding of a window round it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from earmark import Clip
from earmark.arrays import Array, runs
from earmark.audio.spectrum import FRAME_RATE, HOP, to_samples
from earmark.plugin.diariser import VoiceScorer
from earmark.plugin.guard import blame, checked
from earmark.scoring.voice_activity import SHORTEST_SECONDS

# In frames.
_CELL = 50
_WINDOW = 80  # longer ones hold two speakers too often
_REACH = 15
_SHORTEST_SPEECH = 20

_SPOKEN = 0.3  # a word that is lost costs more than a pause that is kept
_BATCH = 32
_DETECTED_SECONDS = 20  # at a time


@dataclass(frozen=True)
class Cells:
    starts: Array
    """In samples, as are `ends`."""
    ends: Array
    embeddings: Array
    window_seconds: Array

    @property
    def seconds(self) -> Array:
        return (self.ends - self.starts) / to_samples(1)

    def variances(self) -> Array:
        """Half the squared distance between windows that touch, which are mostly one person's."""
        lag = -(-_WINDOW // _CELL)
        near = self.starts[lag:] - self.ends[:-lag] < _WINDOW * HOP
        return 1 - (self.embeddings[lag:] * self.embeddings[:-lag]).sum(1)[near]

    def overlaps(self) -> Iterator[tuple[Array, Array]]:
        """Pairs of cells whose windows share speech, each with itself too. No cell is twice in one array."""
        cells, reach = np.arange(len(self.starts)), _WINDOW // _CELL
        for lag in range(-reach, reach + 1):
            have = cells[(cells + lag >= 0) & (cells + lag < len(cells))]
            near = have[np.abs(self.starts[have + lag] - self.starts[have]) < _WINDOW * HOP]
            yield near, near + lag

    def runs(self, labels: Array) -> Iterator[tuple[int, int]]:
        """The first and last cell of each stretch that has one label and no pause."""
        firsts = np.flatnonzero(
            (self.starts != np.append(-1, self.ends[:-1])) | (np.diff(labels, prepend=labels[0]) != 0)
        )
        return zip(firsts, np.append(firsts[1:], len(labels)) - 1, strict=True)


def cells_of(samples: Array, scorer: VoiceScorer) -> Cells | None:
    """None if nobody speaks. No window reaches across a pause, which is where speakers usually change."""
    found = []
    for start, end in _runs(_spoken(samples, scorer)):
        for left, right in pairwise(start + _edges(samples[start * HOP : end * HOP])):
            first, last = (left + right - _WINDOW) // 2, (left + right + _WINDOW) // 2
            found.append((left, right, max(start, first), min(end, last)))
    if not found:
        return None
    starts, ends, firsts, lasts = HOP * np.array(found).T
    batches = np.array_split(np.column_stack([firsts, lasts]), -(-len(found) // _BATCH))
    embeddings = [scorer.embed([Clip(samples[first:last]) for first, last in batch]) for batch in batches]
    return Cells(starts, ends, np.concatenate(embeddings), (lasts - firsts) / to_samples(1))


def _edges(speech: Array) -> Array:
    """The frames between cells. Each moves to the quietest moment near it, such as a pause that an echo has filled."""
    energy = np.convolve(np.diff(speech.reshape(-1, HOP)).var(1), np.ones(5), "same")
    edges = np.linspace(0, len(energy), 1 + max(1, round(len(energy) / _CELL))).astype(int)
    near = edges[1:-1, None] + np.arange(-_REACH, _REACH)
    edges[1:-1] += energy[near].argmin(1) - _REACH
    return np.unique(edges)


def _spoken(samples: Array, scorer: VoiceScorer) -> Array:
    """Which frames hold speech."""
    spoken, size = np.zeros(len(samples) // HOP, bool), _DETECTED_SECONDS * FRAME_RATE
    for start in range(0, len(spoken), size):
        clip = Clip(samples[start * HOP : (start + size) * HOP])
        if clip.level and clip.seconds >= SHORTEST_SECONDS:
            with blame(estimator := scorer.estimator):
                by_frame = checked(estimator, estimator.estimate(clip).speech, (len(clip.spectrum),))
            place = spoken[start : start + size]
            place[:] = np.pad(by_frame, (1, len(place) - len(by_frame) - 1), "edge") > _SPOKEN
    return spoken


def _runs(mask: Array) -> Iterator[tuple[int, int]]:
    return ((start, end) for start, end in runs(mask) if end - start >= _SHORTEST_SPEECH)
