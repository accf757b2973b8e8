"""Following a stream step by step: whether someone speaks, and what the pauses sound like."""

from collections import deque

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.spectrum import HOP
from earmark.plugin.contracts import ConditionEstimator
from earmark.plugin.guard import blame, checked
from earmark.scoring.voice_activity import SHORTEST_SECONDS

_CONTEXT_STEPS = 10
_NOISE_STEPS = 20
_BANG = 4  # times the usual power of the noise


class SpeechDetector:
    def __init__(self, estimator: ConditionEstimator) -> None:
        self._estimator, self._recent = estimator, deque[Array](maxlen=_CONTEXT_STEPS)

    def probability(self, step: Array) -> float:
        """That someone speaks in the stream's next step, judged with the second before it."""
        self._recent.append(step)
        clip = Clip(np.concatenate(self._recent))
        if clip.seconds < SHORTEST_SECONDS or not clip.level:
            return 0.0
        with blame(self._estimator):
            by_frame = checked(self._estimator, self._estimator.estimate(clip).speech, (len(clip.spectrum),))
        return float(by_frame[-(len(step) // HOP or 1) :].mean())


class NoiseTracker:
    """Keeps the latest two seconds in which nobody spoke."""

    def __init__(self) -> None:
        self._steps = deque[Array](maxlen=_NOISE_STEPS)

    def add(self, step: Array) -> None:
        self._steps.append(step)

    def pause(self) -> Clip | None:
        """The noise alone. A door or a cough is left out, since it will not go on under the speech."""
        if not self._steps:
            return None
        steps = np.array(self._steps)
        powers = steps.var(1, dtype=np.float64)
        return Clip(steps[powers <= _BANG * np.median(powers)].ravel())
