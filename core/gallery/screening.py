"""Judging by voice whether recordings are one person's. All that is compared here is calibrated."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, Arrays, unit
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voiceprints import Voiceprint, log_ratio, nearest, pooled, separation, stacked

PIECE_SECONDS = 1.25  # short enough to lie within one turn of a conversation
MOST_PIECES = 48  # of one recording

# The rates are bounds for the worst of conditions. `benchmarks/screening.py` measures what comes of them.
_FALSE_REFUSALS = 0.005
_FALSE_DOUBTS = 0.05
_FALSE_TWINS = 0.02
# The log-likelihood ratio under which two groups of recordings are two people. Of calibration speakers who are heard
# in two places, on two days where they have them, one in a hundred falls under it.
_TWO_PEOPLE = -5.0
_SHORTLIST = 5
_SECOND_VOICE_SECONDS = 3.0
_SECOND_VOICE_SHARE = 0.25  # less does little to a model, and is often one person's laugh or aside
_TURN_PIECES = 1.6  # the least in a conversation, on average
# Of the contrast between two parts. The recordings of single calibration speakers, on several days too, reach 1.0.
_TWO_VOICES, _PERHAPS_TWO = 1.1, 0.7
_PER_LOG_RATIO = 1 / 8


def _halves(pieces: Sequence[Voiceprint]) -> Array | None:
    """A mask that cuts the pieces in two along their principal axis, where the parts' means lie furthest apart."""
    vectors, seconds = stacked(pieces)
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

    contrast: float
    """Their separation, less a little for their log-likelihood ratio. Either alone mistakes more single voices."""
    log_ratio: float
    could_be_talkers: bool
    """Whether each has its share, in turns that are longer than the phrases which one person may repeat."""

    @property
    def is_two_voices(self) -> bool:
        """The ratio must say so by itself too, since a few pieces can have a large separation by chance."""
        unlike = self.log_ratio < -log_ratio_threshold(2 * _FALSE_REFUSALS)
        return self.could_be_talkers and unlike and self.contrast > _TWO_VOICES

    @property
    def may_be_two_voices(self) -> bool:
        return self.contrast > _PERHAPS_TWO


def split(scorer: PairScorer, pieces: Sequence[Voiceprint]) -> Split:
    """Of one recording's pieces."""
    if (first := _halves(pieces)) is None:
        return Split(-np.inf, np.inf, could_be_talkers=False)
    parts, vectors = [pooled(list(compress(pieces, side))) for side in (first, ~first)], stacked(pieces)[0]
    scatter = np.square(vectors - np.where(first[:, None], parts[0].embedding, parts[1].embedding)).sum()
    apart = separation(parts, scatter / (len(pieces) - 2))[0, 1]
    ratio = log_ratio(scorer, *parts, one_recording=True)
    share, turns = min(first.mean(), 1 - first.mean()), 1 + np.count_nonzero(np.diff(first))
    hold_the_floor = len(pieces) >= min(_TURN_PIECES * turns, MOST_PIECES)  # a long recording's are not successive
    return Split(apart - _PER_LOG_RATIO * ratio, ratio, bool(hold_the_floor and share >= _SECOND_VOICE_SHARE))


def is_doubtful(scorer: PairScorer, voice: Voiceprint, known: Voiceprint, offered: int) -> bool:
    """Whether one of so many recordings, though not refused, is unlike the person enough to say so."""
    return log_ratio(scorer, voice, known) < -log_ratio_threshold(_FALSE_DOUBTS, offered)


def other_voices[K](scorer: PairScorer, offered: Mapping[K, Voiceprint], known: Voiceprint | None) -> list[K]:
    """Those that are not the `known` person's; or for a new person, not the voice that most of them share."""
    odd = _odd_ones(scorer, offered, known)
    while group := _odd_group(scorer, {key: each for key, each in offered.items() if key not in odd}, known):
        odd += group
    return odd


def _odd_group[K](scorer: PairScorer, offered: Mapping[K, Voiceprint], known: Voiceprint | None) -> list[K]:
    """A wrong folder's recordings may each pass, and vouch for one another. Together they say more."""
    voices = [*offered.values(), *filter(None, [known])]
    if len(voices) < 3 or (first := _halves(voices)) is None:
        return []
    one, other = (pooled(list(compress(voices, side))) for side in (first, ~first))
    if log_ratio(scorer, one, other) > _TWO_PEOPLE:
        return []
    first_stays = first[-1] if known else one.seconds >= other.seconds
    return list(compress(offered, first != first_stays))


def _odd_ones[K](scorer: PairScorer, offered: Mapping[K, Voiceprint], known: Voiceprint | None) -> list[K]:
    """Whatever is accepted helps to judge the rest, so that one odd room does not shut out the others."""
    doubted, threshold = dict(offered), -log_ratio_threshold(_FALSE_REFUSALS, max(1, len(offered)))
    if known is None and doubted:
        vectors = unit(np.array([each.embedding for each in offered.values()]))
        support = vectors @ pooled(list(offered.values())).embedding
        known = doubted.pop(list(offered)[support.argmax()])
    while known and (alike := [key for key, each in doubted.items() if log_ratio(scorer, each, known) > threshold]):
        known = pooled([known, *map(doubted.pop, alike)])
    return list(doubted)


def twin[K](scorer: PairScorer, voice: Voiceprint, others: Mapping[K, Arrays]) -> K | None:
    """The one of the `others`, which are stored voiceprints, whose voice this surely is."""
    if not others:
        return None
    keys, embeddings = list(others), [each["vector"] for each in others.values()]
    shortlist = [keys[at] for at in nearest(embeddings, [voice], _SHORTLIST)]
    ratios = {key: log_ratio(scorer, voice, Voiceprint.from_arrays(others[key])) for key in shortlist}
    best = max(ratios, key=ratios.__getitem__)
    return best if ratios[best] > log_ratio_threshold(_FALSE_TWINS, len(others)) else None
