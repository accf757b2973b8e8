"""The voiceprints of a recording, piece by piece."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples
from earmark.fitting.people import spread
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voice_activity import Speech
from earmark.scoring.voiceprints import Voiceprint


def cut_evenly(speech: Speech, seconds: float) -> list[Speech]:
    """The fewest equal pieces of up to so many `seconds`."""
    count = math.ceil(len(speech.clip.samples) / to_samples(seconds))
    cuts = np.array_split(speech.clip.samples, count)
    return [replace(speech, clip=Clip(samples), seconds=speech.seconds / count) for samples in cuts]


def voiceprints_of(scorer: PairScorer, cuts: Sequence[Speech]) -> list[Voiceprint]:
    described = zip(*scorer.describe([cut.clip for cut in cuts]), strict=True) if cuts else ()
    return [
        Voiceprint(embedding, cut.seconds, cut.snr_db, cut.bandwidth, nuisance)
        for (embedding, nuisance), cut in zip(described, cuts, strict=True)
    ]


def pieces(scorer: PairScorer, speech: Iterable[Speech], seconds: float, most: int) -> list[Voiceprint]:
    """The voiceprints of successive pieces of up to so many `seconds`, or of the `most` spread evenly among them."""
    return voiceprints_of(scorer, spread([cut for block in speech for cut in cut_evenly(block, seconds)], most))
