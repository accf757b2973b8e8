"""The voiceprints of a recording, piece by piece."""

import math
from collections.abc import Iterable

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples
from earmark.fitting.people import spread
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voice_activity import Speech
from earmark.scoring.voiceprints import Voiceprint


def cut_evenly(speech: Speech, seconds: float) -> list[tuple[Array, float]]:
    """The fewest equal pieces of up to so many `seconds`: the samples of each, and its seconds of speech."""
    count = math.ceil(len(speech.clip.samples) / to_samples(seconds))
    return [(samples, speech.seconds / count) for samples in np.array_split(speech.clip.samples, count)]


def pieces(scorer: PairScorer, speech: Iterable[Speech], seconds: float, most: int | None = None) -> list[Voiceprint]:
    """The voiceprints of successive pieces of up to so many `seconds`, or of the `most` spread evenly among them."""
    cuts = [(samples, length, block) for block in speech for samples, length in cut_evenly(block, seconds)]
    cuts = spread(cuts, most or len(cuts))
    described = zip(*scorer.describe([Clip(samples) for samples, _, _ in cuts]), strict=True) if cuts else ()
    return [
        Voiceprint(embedding, length, block.snr_db, block.bandwidth, nuisance)
        for (embedding, nuisance), (_, length, block) in zip(described, cuts, strict=True)
    ]
