"""Counting speech as it arrives, as enrolment will count it."""

import numpy as np

from earmark.arrays import Array
from earmark.audio.pauses import split_at_pauses
from earmark.plugin.contracts import ConditionEstimator
from earmark.scoring.foreground import OF_ENROLMENT, Stretch
from earmark.scoring.voice_activity import sure_speech


class Meter:
    def __init__(self, estimator: ConditionEstimator) -> None:
        self._estimator, self._whole_blocks = estimator, list[Stretch]()
        self._rest: Array = np.zeros(0, np.float32)

    def push(self, samples: Array) -> float:
        """The seconds of speech so far, with these 16 kHz samples. They fall when a louder voice begins."""
        *whole, self._rest = split_at_pauses(np.concatenate([self._rest, samples]))
        self._whole_blocks += self._stretches(whole)
        found = self._whole_blocks + self._stretches([self._rest])
        return sum(stretch.seconds for stretch in OF_ENROLMENT.among(found, found))

    def _stretches(self, blocks: list[Array]) -> list[Stretch]:
        return [speech.stretch for speech in sure_speech(self._estimator, blocks)]
