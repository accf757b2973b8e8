"""Voices without a gallery: whether two recordings are one person, and the embedding of one."""

from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from earmark.arrays import Array, sigmoid, unit
from earmark.audio.clip import Clip
from earmark.audio.entrance import Audio, blocks, describe
from earmark.audio.pauses import blocks_at_pauses
from earmark.errors import ArgumentError, AudioError
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.voiceprints import cut_evenly, voiceprints_of
from earmark.limits import FALSE_ACCEPT_RATE
from earmark.plugin.registry import default_registry
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.foreground import OF_CLIP
from earmark.scoring.voice_activity import Speech, find_speech
from earmark.scoring.voiceprints import Voiceprint, log_ratio, pooled

_PIECE_SECONDS = 8.0  # the longest clips of the calibration trials
# People who share a room, a language and a sex are more alike than the ratios allow, and more speech does not average
# that out. So the threshold is raised by these log ratios, from `recipes.caution`, for a shorter recording of so long.
CAUTION_SECONDS = 1.0, 3.0, 15.0
_CAUTION = 0.28, 0.92, 0.95


@dataclass(frozen=True)
class Comparison:
    same: bool
    """Whether the ratio passes the threshold of the false-accept rate."""
    probability: float
    """That they are one person, if that was as likely as not beforehand."""
    log_ratio: float
    """The natural log of the likelihood ratio of "one person" against "two", wherever each was heard."""

    def __bool__(self) -> bool:
        return self.same

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Heard:
    """One side of a comparison."""

    voice: Voiceprint
    sample: Clip
    """A piece of its speech, whose features are already computed."""


def compare(
    first: Audio, second: Audio, sample_rate: float | None = None, *, false_accept_rate: float = FALSE_ACCEPT_RATE
) -> Comparison:
    """Whether one person speaks in both. It is set to call `false_accept_rate` of the pairs of two people the same."""
    if isinstance(false_accept_rate, bool) or not (isinstance(false_accept_rate, Real) and 0 <= false_accept_rate <= 1):
        raise ArgumentError(f"false_accept_rate must be from 0 to 1, such as 0.01 for 1%, not {false_accept_rate!r}")
    one, other = listen_to(first, sample_rate, "the first audio"), listen_to(second, sample_rate, "the second audio")
    ratio = log_ratio_of(one, other)
    same = ratio > threshold(false_accept_rate, min(one.voice.seconds, other.voice.seconds))
    return Comparison(same, float(sigmoid(ratio)), ratio)


def log_ratio_of(first: Heard, second: Heard) -> float:
    scorer = pair_scorer(default_registry())
    shared = scorer.novelty([first.sample, second.sample])  # one short clip is too little to tell it by
    return log_ratio(scorer, replace(first.voice, novelty=shared), replace(second.voice, novelty=shared))


def threshold(false_accept_rate: float, seconds: float) -> float:
    return log_ratio_threshold(false_accept_rate) + float(np.interp(seconds, CAUTION_SECONDS, _CAUTION))


class Embedding(np.ndarray[Any, np.dtype[np.float32]]):
    """A unit vector. What is computed from it is a plain array."""

    version: str = ""
    """Names the model. Only vectors of one version can be compared, so store it beside them."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if not array.ndim else array.view(np.ndarray)

    def __array_finalize__(self, source: Any) -> None:
        self.version = getattr(source, "version", "")

    def __reduce__(self) -> tuple[Any, ...]:
        return _embedding, (np.asarray(self), self.version)


def _embedding(vector: Array, version: str) -> Embedding:
    embedding = vector.view(Embedding)
    embedding.version = version
    return embedding


def embed(audio: Audio, sample_rate: float | None = None) -> Embedding:
    """The voice in a recording, for a vector database. Cosines rank voices, but only `compare` is calibrated."""
    return _embedding(unit(listen_to(audio, sample_rate).voice.embedding), pair_scorer(default_registry()).version)


def listen_to(audio: Audio, sample_rate: float | None, unnamed: str | None = None) -> Heard:
    """All the speech in the foreground of a recording, which is read block by block."""
    scorer, voices, stretches = pair_scorer(default_registry()), [], []
    sample, loudest = None, 0.0
    for block in blocks_at_pauses(blocks(audio, sample_rate)):
        if isinstance(speech := find_speech(scorer.estimator, Clip(block)), Speech):
            cuts = cut_evenly(speech, _PIECE_SECONDS)
            voices.append(pooled(voiceprints_of(scorer, cuts)))
            stretches.append(speech.stretch)
            if (energy := speech.clip.level**2 * speech.seconds) >= loudest:
                sample, loudest = cuts[0].clip, energy
    if sample is None:
        raise AudioError(f"{describe(audio, unnamed)}: no speech was found; give a second or more of one voice")
    return Heard(pooled(OF_CLIP.among(voices, stretches)), sample)
