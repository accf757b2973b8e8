"""Telling the talker by level from those behind them, such as a television that is heard before and after a command.

Nothing else heeds loudness, so without this a faint voice that goes on for longer would be the one that is named.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, widen
from earmark.audio.clip import Clip
from earmark.audio.spectrum import FRAME_RATE, step_powers

SPEECH_LEVEL_SNR_DB = 3.0
"""Below this, how loud a sound is says more of the noise than of the talker."""

_CERTAIN = 0.9  # the probability of speech that may set the level; a bang over speech gets less
_SYLLABLE, _PHRASE = 5, 50  # frames over which powers are averaged
_REACH = 60  # frames from the nearest loud speech, so that no soft word within a sentence is taken for background


class Stretch(NamedTuple):
    """The speech in one block of a recording."""

    level: float
    """Its RMS."""
    seconds: float
    presence: float
    snr_db: float


@dataclass(frozen=True)
class Foreground:
    range_db: float
    """Speech that stays further than this under the dominant level is background."""
    least_seconds: float
    """So much speech must reach the dominant level, which a knock or one loud word then cannot set."""

    def dominant_power(self, powers: Array, seconds: Array) -> float:
        """That at which half of the energy lies higher. It is nil if there is too little speech to say."""
        order = powers.argsort()[::-1]
        energy, length = (powers * seconds)[order].cumsum(), seconds[order].cumsum()
        enough = np.flatnonzero((2 * energy >= energy[-1:]) & (length >= self.least_seconds))
        return float(powers[order[enough[0]]]) if len(enough) else 0.0

    def frames(self, clip: Clip, speech: Array, spoken: Array) -> tuple[Array, Array] | None:
        """Masks of the frames to keep and of their loudest, or None if nobody speaks in the background.

        `speech` is each frame's probability of it, and `spoken` marks those that count as speech.
        """
        if len(speech) < self.least_seconds * FRAME_RATE + _REACH:
            return None
        powers = step_powers(clip.samples, 1)[1 : len(speech) + 1]  # a frame's middle is in its second step
        syllables, phrases = (np.convolve(powers, np.full(span, 1 / span), "same") for span in (_SYLLABLE, _PHRASE))
        sure = syllables[speech > _CERTAIN]
        dominant = self.dominant_power(sure, np.full(len(sure), 1 / FRAME_RATE))
        loud = spoken & (phrases >= self._floor(dominant))
        far = ~widen(loud, _REACH)
        if not (loud.any() and (spoken & far).any()):
            return None
        closed = ~widen(far, _REACH)  # `loud`, with its short gaps filled
        return closed, widen(syllables >= dominant / 2, _SYLLABLE // 2 + 1)

    def among[T](self, blocks: Sequence[T], stretches: Sequence[Stretch]) -> Sequence[T]:
        """The blocks of one recording, less those whose stretch is all background."""
        if len(blocks) < 2:
            return blocks
        levels, seconds, presence, snr_db = np.array(stretches).T
        sure = (presence > _CERTAIN) & (snr_db >= SPEECH_LEVEL_SNR_DB)
        return list(compress(blocks, levels**2 >= self._floor(self.dominant_power(levels[sure] ** 2, seconds[sure]))))

    def _floor(self, dominant: float) -> float:
        return dominant * 10 ** (-self.range_db / 10)


# Chosen on the calibration speakers. A wrong voice costs a clip more than lost speech does, while an enrolment should
# keep how a person sounds from further away.
OF_CLIP = Foreground(range_db=9, least_seconds=0.4)
OF_ENROLMENT = Foreground(range_db=18, least_seconds=3)
