"""The one entrance for audio: files and arrays of any rate, type and channel count become 16 kHz mono."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from earmark import limits
from earmark.arrays import Array
from earmark.audio.decoding import decode
from earmark.audio.encoded import Encoded, is_encoded, name_of, opened
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.errors import AudioError

Audio = Encoded | ArrayLike
"""An audio file as a local path, its bytes or a binary file object; or samples, as an array, list or tensor of the
shape (samples,), (samples, channels) or (channels, samples)."""

BLOCK_SECONDS = 20.0
_PIECE = 1 << 18


def describe(audio: Audio, unnamed: str | None = None) -> str:
    """What messages call this audio."""
    return name_of(audio) or unnamed or ("the audio data" if is_encoded(audio) else "the audio array")


@contextmanager
def rereadable(audio: Audio) -> Iterator[Audio]:
    """The same audio in a form that can be read more than once, which a pipe cannot."""
    if is_encoded(audio):
        with opened(audio, describe(audio)) as file:
            yield file
    else:
        yield audio


def channel_count(audio: Audio, sample_rate: float | None = None) -> int:
    """How many channels `read` and `blocks` can choose from."""
    return next((samples.shape[1] for samples, _ in _pieces(audio, sample_rate)), 1)


def read(audio: Audio, sample_rate: float | None = None, *, channel: int | None = None) -> Array:
    """All of it at once, as 16 kHz mono float32. Use `blocks` for what may be long."""
    return np.concatenate(list(blocks(audio, sample_rate, channel=channel)))


def blocks(
    audio: Audio, sample_rate: float | None = None, seconds: float = BLOCK_SECONDS, *, channel: int | None = None
) -> Iterator[Array]:
    """16 kHz mono float32 in blocks of `seconds`, in constant memory. The last is shorter, and may be empty.

    `channel`, counted from 0, is read alone in place of the downmix.
    """
    size, total = to_samples(seconds), 0
    held: Array = np.zeros(0, np.float32)
    pieces = _pieces(audio, sample_rate)
    if channel is not None:
        pieces = ((samples[:, channel : channel + 1], rate) for samples, rate in pieces)
    for piece in _converted(pieces, describe(audio)):
        held, total = np.concatenate([held, piece]), total + len(piece)
        if total > to_samples(3600 * limits.HOURS):
            raise AudioError(f"{describe(audio)}: longer than the limit of {limits.HOURS} hours; split it")
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    yield held


def _pieces(audio: Audio, sample_rate: float | None) -> Iterator[tuple[Array, float]]:
    if is_encoded(audio):
        with opened(audio, describe(audio)) as file:
            yield from decode(file)
    else:
        samples, rate = as_samples(audio), checked_rate(sample_rate, describe(audio))
        yield from ((samples[start : start + _PIECE], rate) for start in range(0, len(samples), _PIECE))


def _converted(pieces: Iterable[tuple[Array, float]], source: str) -> Iterator[Array]:
    converter = None
    for samples, rate in pieces:
        converter = converter or Converter(rate, source)
        yield converter.push(samples)
    if converter:
        yield converter.flush()


def checked_rate(sample_rate: object, source: str) -> float:
    low, high = limits.SAMPLE_RATES
    if sample_rate is None:
        raise AudioError(f"{source}: its sample rate is not known; pass sample_rate=")
    if not isinstance(sample_rate, Real) or not low <= float(sample_rate) <= high:
        raise AudioError(f"{source}: a sample rate of {sample_rate!r} is not from {low} to {high} Hz; check the rate")
    return float(sample_rate)


def as_samples(audio: Any) -> Array:
    """An array, list or tensor as (samples, channels). The shorter axis is taken for the channels."""
    if hasattr(audio, "detach"):
        audio = audio.detach().cpu().float()
    try:
        samples = np.asarray(audio)
    except ValueError as error:
        raise AudioError("the audio array: its rows differ in length; give one recording at a time") from error
    if samples.dtype.kind not in "fiu" or not samples.ndim:
        raise AudioError(f"{type(audio).__name__} of {samples.dtype} is not audio; give a path or an array of numbers")
    if samples.ndim > 2:
        samples = samples.squeeze()
    if samples.ndim > 2:
        raise AudioError(f"the audio array: shape {samples.shape} is not (samples, channels); give one recording")
    if samples.ndim < 2 or not samples.size:
        return samples.reshape(-1, 1)
    return samples.T if samples.shape[0] < samples.shape[1] else samples


class Converter:
    """Turns successive (samples, channels) pieces of one recording into 16 kHz mono."""

    def __init__(self, sample_rate: float, source: str) -> None:
        rate, self._source = checked_rate(sample_rate, source), source
        self._resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def push(self, samples: Array) -> Array:
        if samples.shape[1] > limits.CHANNELS:
            raise AudioError(f"{self._source}: {samples.shape[1]} channels are more than {limits.CHANNELS}; pick one")
        if samples.dtype.kind == "u":  # silence lies halfway up an unsigned range
            samples = samples - (np.iinfo(samples.dtype).max + 1) / 2
        if not (np.abs(samples) < 1e20).all():
            raise AudioError(f"{self._source}: it holds NaN or infinite samples; check what produced it")
        mono = np.ascontiguousarray(_downmix(samples), np.float32)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def flush(self) -> Array:
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing


def _downmix(samples: Array) -> Array:
    """The strongest channel, plus each that carries something else, such as the far end of a call.

    Channels that repeat it are left out: added up, spaced microphones colour the sound, and
    opposite phases cancel.
    """
    if samples.shape[1] == 1 or len(samples) < 2:
        return samples[:, 0]
    centred = samples - samples.mean(0, dtype=np.float64)
    products = centred.T @ centred
    powers = products.diagonal() + 1e-30
    strongest = int(np.argmax(powers > 0.5 * powers.max()))  # the first of near equals, so that it seldom changes
    if samples.shape[1] > 2:
        return samples[:, strongest]
    repeats = products[0, 1] ** 2 > 0.1 * powers[0] * powers[1]
    return samples[:, strongest] if repeats else samples.sum(1, dtype=np.float64)
