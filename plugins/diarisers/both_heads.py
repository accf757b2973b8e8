"""A scorer for the speakers of one recording, where the channel is a clue and no nuisance."""

import math
from collections.abc import Sequence

import numpy as np

from earmark import Clip
from earmark.arrays import Array
from earmark.plugin.diariser import VoiceScorer
from earmark.plugins.features.voice import WIDTH, NoisyVoiceEmbedding

_NOISY_SHARE = 0.8  # of a cosine


class BothHeads:
    """Joins the scorer's embedding with `noisy-voice`, which comes from the same run of the network.

    That head is the better on short windows, and it hears where someone sits. Only the scorer's part is calibrated.
    """

    def __init__(self, scorer: VoiceScorer) -> None:
        self._scorer, self._noisy, self.estimator = scorer, NoisyVoiceEmbedding(), scorer.estimator

    def embed(self, clips: Sequence[Clip]) -> Array:
        own, noisy = self._scorer.embed(clips), np.array(self._noisy.batch(clips))
        return np.hstack([math.sqrt(1 - _NOISY_SHARE) * own, math.sqrt(_NOISY_SHARE) * noisy])

    def log_ratios(self, first: Array, second: Array, first_seconds: Array, second_seconds: Array) -> Array:
        return self._scorer.log_ratios(first[:, :-WIDTH], second[:, :-WIDTH], first_seconds, second_seconds)
