"""Splitting a diariser's cluster in which more than one person speaks."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from earmark.arrays import Array, unit
from earmark.diarisation.turns import DOUBT, is_name
from earmark.plugin.diariser import VoiceScorer
from earmark.scoring.voiceprints import Voiceprint, likeness, pooled, separation, stacked, variance_within

TWO_VOICES = 0.35  # the separation above which speech of one recording is two people's
LEAST_SECONDS = 2.0  # of a voice that is told apart; in less, a laugh or a cough passes for another person

_TELLING_SECONDS = 1.0  # shorter turns, such as "yeah", resemble one another more than their speakers
_ROUNDS = 5


def split_clusters(
    scorer: VoiceScorer, clusters: Sequence[Hashable], voices: Mapping[int, Voiceprint]
) -> list[Hashable]:
    """Each turn's cluster, once those that hold several voices are split. `voices` is by the index of the turn.

    The part with most speech keeps the label, and the turns that have no voiceprint. The others gain -2, -3 and so on.
    """
    members: dict[Hashable, list[int]] = {}
    for index in sorted(voices):
        members.setdefault(clusters[index], []).append(index)
    found, taken, variance = list(clusters), set(clusters), variance_within(voices.values())
    for cluster, indices in members.items():
        turns = [voices[index] for index in indices]
        parts = _voices_among([turn for turn in turns if turn.seconds >= _TELLING_SECONDS], variance)
        if len(parts) > 1:
            labels = [cluster, *(_unused(cluster, number, taken) for number in range(2, len(parts) + 1))]
            for index, part in zip(indices, likeness(scorer, turns, parts).argmax(1), strict=True):
                found[index] = labels[part]
    return found


def _unused(cluster: Hashable, number: int, taken: set[Hashable]) -> str:
    label = f"{str(cluster).removesuffix(DOUBT)}-{number}"
    label += DOUBT * is_name(label)  # or Dan-2 would pass for someone's name
    if label in taken:
        return _unused(label, number, taken)
    taken.add(label)
    return label


def _voices_among(turns: list[Voiceprint], variance: float) -> list[Voiceprint]:
    """Bisects until no cut leaves two voices that differ. Who says most comes first."""
    found, waiting = [], [turns] if turns else []
    while waiting:
        group = waiting.pop()
        cuts = [_sides(group, cut) for cut in _cuts(*stacked(group))]
        apart = [separation([pooled(one), pooled(other)], variance)[0, 1] for one, other in cuts]
        if max(apart, default=0) > TWO_VOICES:
            waiting += cuts[np.argmax(apart)]
        else:
            found.append(pooled(group))
    return sorted(found, key=lambda voice: -voice.seconds)


def _sides(turns: list[Voiceprint], cut: Array) -> list[list[Voiceprint]]:
    return [[turns[index] for index in np.flatnonzero(side)] for side in cut]


def _cuts(embeddings: Array, seconds: Array) -> list[Array]:
    """(2, turns) masks by 2-means from two starts: the principal axis parts equals, and the oddest turn a minority."""
    offsets = (embeddings - seconds @ embeddings / seconds.sum()) * np.sqrt(seconds)[:, None]
    axis, oddest = np.linalg.svd(offsets, full_matrices=False)[2][0], np.square(offsets).sum(1).argmax()
    cuts = []
    for start in offsets @ axis > 0, np.arange(len(seconds)) == oddest:
        sides = np.array([~start, start])
        for _ in range(_ROUNDS):
            sides = (embeddings @ unit(sides * seconds @ embeddings).T).argmax(1) == np.array([[0], [1]])
        if (sides @ seconds).min() >= LEAST_SECONDS:
            cuts.append(sides)
    return cuts
