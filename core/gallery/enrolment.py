"""Taking in a person's recordings: what is kept, what is refused, and what raises a doubt."""

import hashlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.clip import Clip
from earmark.audio.encoded import is_encoded
from earmark.audio.entrance import Audio, blocks, describe
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.parts import Member
from earmark.fitting.people import bounded
from earmark.limits import MINIMUM_SECONDS, RECOMMENDED_SECONDS
from earmark.plugin.contracts import Calibration, ConditionEstimator, Probe, Quality
from earmark.scoring.voice_activity import gather_speech

LONGEST_MINUTES = 10  # of one recording; the rest would add nothing to a model

# Log-likelihood ratios past which a doubt is worth a warning.
_UNLIKE = -1.0
_ALIKE = 6.0


@dataclass(frozen=True)
class Enrolment:
    """What `Gallery.enroll` found."""

    name: str
    added_seconds: float
    total_seconds: float
    """Of speech, as are `added_seconds`."""
    warnings: tuple[str, ...] = ()

    @property
    def enough(self) -> bool:
        return self.total_seconds >= RECOMMENDED_SECONDS[0]


@dataclass(frozen=True)
class Take:
    """One recording, as the gallery keeps it."""

    source: str
    pcm: Array
    speech: Array
    seconds: float

    @cached_property
    def digest(self) -> str:
        return recording_digest(self.pcm)

    @property
    def samples(self) -> Array:
        return self.pcm / np.float32(32768)


def to_pcm(samples: Array) -> Array:
    """16-bit samples, scaled by a power of two to fill the range: 16-bit audio at 16 kHz loses nothing."""
    peak = max(float(samples.max(initial=0)), -float(samples.min(initial=0)) * 32767 / 32768)
    scaled = np.ldexp(samples, 15 - math.frexp(peak)[1])
    return scaled.round(out=scaled).clip(-32768, 32767, out=scaled).astype(np.int16)


def recording_digest(pcm: Array) -> str:
    return hashlib.sha256(pcm.tobytes()).hexdigest()[:32]


def as_recordings(audio: Audio | Sequence[Audio]) -> Sequence[Audio]:
    """Files or arrays in a list are several recordings; numbers, or lists of them, are one."""
    if isinstance(audio, Iterator | set) and not is_encoded(audio):  # a file object iterates over its lines
        audio = list(audio)
    if isinstance(audio, list | tuple) and all(is_encoded(e) or getattr(e, "ndim", 0) for e in audio):
        return audio
    return [audio]  # type: ignore[list-item]


def read_takes(
    estimator: ConditionEstimator, recordings: Sequence[Audio], sample_rate: float | None, known: Collection[str]
) -> tuple[list[Take], list[str], bool]:
    """The recordings worth keeping, a note on each that is not, and whether any is among the `known` digests."""
    takes: dict[str, Take] = {}
    notes, repeated = [], False
    for number, recording in enumerate(recordings, 1):
        source = describe(recording, f"recording {number}" if len(recordings) > 1 else "the audio")
        pcm = to_pcm(next(blocks(recording, sample_rate, 60 * LONGEST_MINUTES)))
        take = Take(source, pcm, *gather_speech(estimator, [pcm / np.float32(32768)]))
        if len(pcm) == to_samples(60 * LONGEST_MINUTES):
            notes.append(f"{source}: only its first {LONGEST_MINUTES} minutes are used")
        repeated |= take.digest in known
        if take.digest in known or take.digest in takes:
            notes.append(f"{source}: the same recording was given twice, so it counts once")
        elif not take.seconds:
            notes.append(f"{source}: no speech was found, so it was skipped")
        else:
            takes[take.digest] = take
    return list(takes.values()), notes, repeated


@dataclass(frozen=True)
class Judge:
    """One calibrated member, asked whether clean speech fits a model."""

    member: Member
    calibration: Calibration
    parameters: Arrays

    def _ratios(self, speech: Array, models: Sequence[Arrays]) -> Array:
        clip = Clip(speech[: to_samples(10)])
        scores = self.member.score(Probe(self.member.plugin.feature(clip)), self.member.combine(models), len(models))
        return self.calibration.log_ratios(
            scores, Quality(clip.seconds, 30, 1, RECOMMENDED_SECONDS[0]), self.parameters
        )

    def odd_one_out(self, speech: Sequence[tuple[str, Array]], model: Arrays) -> str | None:
        """The source whose speech does not sound like the rest. Only the least like the whole is tried."""
        long_enough = [index for index, (_, samples) in enumerate(speech) if len(samples) >= to_samples(2)]
        if len(speech) < 2 or not long_enough:
            return None
        suspect = min(long_enough, key=lambda index: self._ratios(speech[index][1], [model])[0])
        rest = np.concatenate([samples for index, (_, samples) in enumerate(speech) if index != suspect])
        if len(rest) < to_samples(MINIMUM_SECONDS):
            return None
        fit = self._ratios(speech[suspect][1], [self.member.enroll(Voice(bounded(rest)))])[0]
        return speech[suspect][0] if fit < _UNLIKE else None

    def double(self, speech: Array, models: Mapping[str, Arrays]) -> str | None:
        """The enrolled person whose voice this already is."""
        if not models:
            return None
        ratios = self._ratios(speech, list(models.values()))
        return list(models)[ratios.argmax()] if ratios.max() > _ALIKE + math.log(len(models)) / 2 else None
