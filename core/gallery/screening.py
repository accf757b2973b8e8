"""Judging by voice whether recordings are one person's. All that is compared here is calibrated."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np

from earmark.arrays import Array, Arrays, unit
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voiceprints import Voiceprint, log_ratio, pooled

K = TypeVar("K")

PIECE_SECONDS = 2.5  # short enough to lie within one turn of a conversation
MOST_PIECES = 24  # of one recording

# The rates are bounds for the worst of conditions. `benchmarks/screening.py` measures what comes of them.
_FALSE_REFUSALS = 0.005
_FALSE_DOUBTS = 0.05
_FALSE_TWINS = 0.02
_SHORTLIST = 5
_SECOND_VOICE_SECONDS = 3.0
_CHANGES, _SHARE = 3, 0.3  # the least changes of speaker in a conversation, and the least share of each


def _halves(pieces: Sequence[Voiceprint]) -> Array | None:
    """A mask that cuts the pieces in two along their principal axis, where the parts' means lie furthest apart."""
    vectors, seconds = np.array([each.embedding for each in pieces]), np.array([each.seconds for each in pieces])
    centred = vectors - vectors.mean(0)
    order = np.linalg.svd(centred, full_matrices=False)[0][:, 0].argsort()
    before, sizes = seconds[order].cumsum()[:-1], np.arange(1, len(pieces))
    possible = np.minimum(before, seconds.sum() - before) >= _SECOND_VOICE_SECONDS
    if not possible.any():
        return None
    scatter = np.square(centred[order].cumsum(0)[:-1]).sum(1) / (sizes * sizes[::-1])
    return order.argsort() <= (scatter * possible).argmax()


class Split(NamedTuple):
    """The two most different parts of one recording."""

    log_ratio: float
    """That they are one speaker."""
    like_a_conversation: bool

    @property
    def is_two_voices(self) -> bool:
        """Parts that take turns share a room and a day, so even odds speak for two people. Otherwise they may be one
        person's recordings that were joined, or their odd moments."""
        return self.log_ratio < (0 if self.like_a_conversation else -log_ratio_threshold(2 * _FALSE_REFUSALS))


def split(scorer: PairScorer, pieces: Sequence[Voiceprint]) -> Split:
    """Of one recording's successive pieces."""
    if (first := _halves(pieces)) is None:
        return Split(np.inf, like_a_conversation=False)
    ratio = log_ratio(scorer, pooled(list(compress(pieces, first))), pooled(list(compress(pieces, ~first))))
    takes_turns = np.count_nonzero(np.diff(first)) >= _CHANGES
    return Split(ratio, bool(takes_turns and _SHARE <= first.mean() <= 1 - _SHARE))


def is_doubtful(scorer: PairScorer, voice: Voiceprint, known: Voiceprint, offered: int) -> bool:
    """Whether one of so many recordings, though not refused, is unlike the person enough to say so."""
    return log_ratio(scorer, voice, known) < -log_ratio_threshold(_FALSE_DOUBTS, offered)


def other_voices(scorer: PairScorer, offered: Mapping[K, Voiceprint], known: Voiceprint | None) -> list[K]:
    """Those that are not the `known` person's; or for a new person, not the voice that most of them share.

    Whatever is accepted helps to judge the rest, so that one odd room does not shut out the others.
    """
    doubted, threshold = dict(offered), -log_ratio_threshold(_FALSE_REFUSALS, max(1, len(offered)))
    if known is None and doubted:
        vectors = unit(np.array([each.embedding for each in offered.values()]))
        support = vectors @ pooled(list(offered.values())).embedding
        known = doubted.pop(list(offered)[support.argmax()])
    while known and (alike := [key for key, each in doubted.items() if log_ratio(scorer, each, known) > threshold]):
        known = pooled([known, *map(doubted.pop, alike)])
    return list(doubted)


def twin(scorer: PairScorer, voice: Voiceprint, others: Mapping[K, Arrays]) -> K | None:
    """The one of the `others`, which are stored voiceprints, whose voice this surely is."""
    if not others:
        return None
    keys, cosines = list(others), unit(np.array([each["vector"] for each in others.values()])) @ voice.embedding
    nearest = [keys[index] for index in cosines.argsort()[-_SHORTLIST:]]
    ratios = {key: log_ratio(scorer, voice, Voiceprint.from_arrays(others[key])) for key in nearest}
    best = max(ratios, key=ratios.__getitem__)
    return best if ratios[best] > log_ratio_threshold(_FALSE_TWINS, len(others)) else None
