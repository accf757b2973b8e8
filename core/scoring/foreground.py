"""Telling the talker from those behind them, such as a television that is heard before and after a command.

Nothing else heeds loudness, so without this a faint voice that goes on for longer would be the one that is named.
The limits were chosen on the calibration speakers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, widen
from earmark.audio.clip import Clip
from earmark.audio.spectrum import FRAME_RATE, step_powers

_BACKGROUND = 10 ** (-9 / 10)  # of the dominant power
_CERTAIN_FRAME, _CERTAIN_BLOCK = 0.7, 0.9  # the probabilities of speech that may set that power; a bang gets less
_LEAST_SNR_DB = 3.0  # below it, how loud a sound is says more of the noise than of the talker
_CLEAR = 0.7  # of the clip's highest probability of speech; a crowd's murmur stays under it
# In frames:
_SYLLABLE, _PHRASE = 5, 50  # over which powers are averaged
_FROM_LOUD, _FROM_CLEAR = 60, 100  # how far a soft word of the same sentence may lie
_ONSET = 20


class Stretch(NamedTuple):
    """The speech in one block of a recording."""

    level: float
    """Its RMS."""
    seconds: float
    presence: float
    snr_db: float


@dataclass(frozen=True)
class Foreground:
    least_seconds: float
    """So much speech must reach the dominant power, which a knock or one loud word then cannot set."""

    def dominant_power(self, powers: Array, seconds: Array) -> float:
        """That at which half of the energy lies higher. It is nil if there is too little speech to say."""
        order = powers.argsort()[::-1]
        energy, length = (powers * seconds)[order].cumsum(), seconds[order].cumsum()
        enough = np.flatnonzero((2 * energy >= energy[-1:]) & (length >= self.least_seconds))
        return float(powers[order[enough[0]]]) if len(enough) else 0.0

    def frames(
        self, clip: Clip, speech: Array, spoken: Array, presence: float, snr_of: Callable[[Array], float]
    ) -> Array | None:
        """A mask of the frames to keep, or None if nobody speaks in the background.

        `speech` is each frame's probability of it, and `spoken` marks those that count as speech. `snr_of` measures
        the frames of a mask.
        """
        if len(speech) <= _FROM_CLEAR:
            return None
        kept = self._loud(clip, speech, spoken, snr_of)
        kept &= _around(kept & (speech > _CLEAR * presence), kept & spoken, _FROM_CLEAR, _ONSET)
        return None if kept.all() else kept

    def _loud(self, clip: Clip, speech: Array, spoken: Array, snr_of: Callable[[Array], float]) -> Array:
        powers = step_powers(clip.samples, 1)[1 : len(speech) + 1]  # a frame's middle is in its second step
        syllables, phrases = (np.convolve(powers, np.full(span, 1 / span), "same") for span in (_SYLLABLE, _PHRASE))
        certain = syllables[speech > _CERTAIN_FRAME]
        dominant = self.dominant_power(certain, np.full(len(certain), 1 / FRAME_RATE))
        kept = _around(spoken & (phrases >= _BACKGROUND * dominant), spoken, _FROM_LOUD)
        if kept.all() or snr_of(widen(syllables >= dominant / 2, _SYLLABLE // 2 + 1)) >= _LEAST_SNR_DB:
            return kept
        return np.ones_like(kept)

    def among[T](self, blocks: Sequence[T], stretches: Sequence[Stretch]) -> Sequence[T]:
        """The blocks of one recording, less those whose stretch is all background."""
        if len(blocks) < 2:
            return blocks
        levels, seconds, presence, snr_db = np.array(stretches).T
        certain = (presence > _CERTAIN_BLOCK) & (snr_db >= _LEAST_SNR_DB)
        dominant = self.dominant_power(levels[certain] ** 2, seconds[certain])
        return list(compress(blocks, levels**2 >= _BACKGROUND * dominant))


def _around(anchors: Array, spoken: Array, reach: int, margin: int = 0) -> Array:
    """The morphological closing of `anchors`, with a margin. All frames, unless some speech lies beyond their reach."""
    far = ~widen(anchors, reach)
    return ~widen(far, reach - margin) if anchors.any() and (spoken & far).any() else np.ones_like(far)


OF_CLIP = Foreground(least_seconds=0.4)
OF_ENROLMENT = Foreground(least_seconds=3)
