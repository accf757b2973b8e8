"""A voice as one embedding, with the quality measures that it takes to compare it with another."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples
from earmark.fitting.people import spread
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voice_activity import Speech


@dataclass(frozen=True, eq=False)
class Voiceprint:
    vector: Array
    """The mean of the unit embeddings of its pieces."""
    seconds: float
    snr_db: float
    bandwidth: float

    def to_arrays(self) -> Arrays:
        return {"vector": self.vector, "quality": np.array([self.seconds, self.snr_db, self.bandwidth])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Voiceprint":
        return cls(arrays["vector"], *arrays["quality"].tolist())


def pooled(prints: Sequence[Voiceprint]) -> Voiceprint:
    """Each counts by its seconds."""
    seconds = np.array([each.seconds for each in prints])
    shares = seconds / seconds.sum()
    vector = (shares @ np.array([each.vector for each in prints])).astype(np.float32)
    snr_db, bandwidth = (shares @ np.array([(each.snr_db, each.bandwidth) for each in prints])).tolist()
    return Voiceprint(vector, float(seconds.sum()), snr_db, bandwidth)


def pieces(scorer: PairScorer, speech: Iterable[Speech], seconds: float, most: int | None = None) -> list[Voiceprint]:
    """The voiceprints of successive pieces of up to so many `seconds`, or of the `most` spread evenly among them."""
    cuts = [
        (samples, block.seconds / count, block)
        for block in speech
        for count in [math.ceil(len(block.clip.samples) / to_samples(seconds))]
        for samples in np.array_split(block.clip.samples, count)
    ]
    cuts = spread(cuts, most or len(cuts))
    vectors = scorer.embed([Clip(samples) for samples, _, _ in cuts]) if cuts else ()
    return [
        Voiceprint(vector, length, block.snr_db, block.bandwidth)
        for vector, (_, length, block) in zip(vectors, cuts, strict=True)
    ]


def log_ratio(scorer: PairScorer, first: Voiceprint, second: Voiceprint) -> float:
    """Of "one speaker" against "two, perhaps in the same room"."""
    ratios = scorer.log_ratios(
        first.vector[None],
        second.vector[None],
        np.array([first.seconds]),
        np.array([second.seconds]),
        snr_db=min(first.snr_db, second.snr_db),
        bandwidth=min(first.bandwidth, second.bandwidth),
    )
    return float(ratios[0, 0])
