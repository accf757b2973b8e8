"""Reading the recordings that are offered to a gallery, into the form in which it keeps them."""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.arrays import Array
from earmark.audio.encoded import is_encoded, name_of
from earmark.audio.entrance import Audio, blocks, describe
from earmark.audio.spectrum import to_samples
from earmark.plugin.contracts import ConditionEstimator
from earmark.scoring.foreground import OF_CLIP
from earmark.scoring.voice_activity import Speech, sure_speech

LONGEST_MINUTES = 10  # of one recording; the rest would add nothing to a model
# Resampling and codecs ripple the flat tops, so the 99th centile stands for the peak.
_NEAR_PEAK, _CLIPPED_SHARE = 0.85, 0.07


@dataclass(frozen=True, eq=False)
class Take:
    """One recording, with the speech that was found in it."""

    label: str
    """What messages call it."""
    source: str | None
    pcm: Array
    speech: Sequence[Speech]
    digest: str
    """Of all that was offered, so that it is known again where only its start is kept."""

    @classmethod
    def of(
        cls, estimator: ConditionEstimator, samples: Array, label: str, source: str | None, kept: int | None = None
    ) -> Take:
        whole = to_pcm(samples)
        pcm = whole if kept is None else to_pcm(samples[:kept])
        speech = list(sure_speech(estimator, [from_pcm(pcm)]))
        return cls(label, source and str(source), pcm, speech, recording_digest(whole))

    def as_clip(self, estimator: ConditionEstimator) -> Take:
        """With only the speech that `identify` hears in it, which is what a correction is about."""
        return replace(self, speech=list(sure_speech(estimator, [from_pcm(self.pcm)], OF_CLIP)))

    @property
    def seconds(self) -> float:
        return sum(each.seconds for each in self.speech)

    @property
    def is_clipped(self) -> bool:
        sizes = np.abs(self.pcm - self.pcm.mean(dtype=np.float32))
        return bool(np.mean(sizes > _NEAR_PEAK * np.quantile(sizes, 0.99)) > _CLIPPED_SHARE)


def from_pcm(pcm: Array) -> Array:
    return pcm / np.float32(32768)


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
    estimator: ConditionEstimator,
    recordings: Sequence[Audio],
    sample_rate: float | None,
    known: Collection[str],
    source: str | None = None,
) -> tuple[list[Take], list[str], list[Take]]:
    """The recordings worth keeping, a note on each that is not, and those among the `known` digests."""
    takes: dict[str, Take] = {}
    notes, repeated = [], []
    for number, recording in enumerate(recordings, 1):
        label = describe(recording, f"recording {number}" if len(recordings) > 1 else source or "the audio")
        samples = next(blocks(recording, sample_rate, 60 * LONGEST_MINUTES))
        take = Take.of(estimator, samples, label, source or name_of(recording))
        if len(samples) == to_samples(60 * LONGEST_MINUTES):
            notes.append(f"{label}: only its first {LONGEST_MINUTES} minutes are used")
        if take.digest in known:
            repeated.append(take)
        if take.digest in known or take.digest in takes:
            notes.append(f"{label}: the same recording was given twice, so it counts once")
        elif not take.seconds:
            notes.append(f"{label}: no speech was found, so it was skipped")
        else:
            takes[take.digest] = take
    return list(takes.values()), notes, repeated
