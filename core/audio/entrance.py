"""The one entrance for audio: files and arrays of any rate, type and channel count become 16 kHz mono."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, zip_longest
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike

from earmark import limits
from earmark.arrays import Array
from earmark.audio.containers import demuxed
from earmark.audio.decoding import decode
from earmark.audio.downmix import Downmix, pauses
from earmark.audio.encoded import UNNAMED, AudioFile, Encoded, is_encoded, name_of, opened
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.errors import ArgumentError, AudioError

Audio = Encoded | ArrayLike
"""An audio file as a local path, its bytes or a binary file object; or samples, as an array, list or tensor of the
shape (samples,), (samples, channels) or (channels, samples)."""

BLOCK_SECONDS = 20.0
_PIECE = 1 << 18
_LONGEST_CHUNK = 0.2  # seconds; nobody could be named from channels as short


def describe(audio: Audio, unnamed: str | None = None) -> str:
    """What messages call this audio."""
    return name_of(audio) or unnamed or (UNNAMED if is_encoded(audio) else "the audio array")


@contextmanager
def rereadable(audio: Audio) -> Iterator[Audio]:
    """The same audio in a form that can be read more than once, which a pipe cannot."""
    if is_encoded(audio):
        with opened(audio, describe(audio)) as file:
            yield file
    else:
        yield audio


def channel_count(audio: Audio, sample_rate: float | None = None) -> int:
    """How many channels `read` and `blocks` can choose from. In a file with several sound tracks, each is one."""
    if not is_encoded(audio):
        return as_samples(audio).shape[1]
    with opened(audio, describe(audio)) as file, demuxed(file) as container:
        tracks = container.tracks().all
        return len(tracks) if len(tracks) > 1 else next(decode(container, tracks[0]))[0].shape[1]


def read(audio: Audio, sample_rate: float | None = None, *, channel: int | None = None) -> Array:
    """All of it at once, as 16 kHz mono float32. Use `blocks` for what may be long."""
    return np.concatenate(list(blocks(audio, sample_rate, channel=channel)))


def blocks(
    audio: Audio, sample_rate: float | None = None, seconds: float = BLOCK_SECONDS, *, channel: int | None = None
) -> Iterator[Array]:
    """16 kHz mono float32 in blocks of `seconds`, in constant memory. The last is shorter, and may be empty.

    `channel`, counted from 0, is read alone in place of the downmix.
    """
    source = describe(audio)
    if is_encoded(audio):
        if is_encoded(sample_rate):  # it would be ignored, as a file's rate is its own
            raise ArgumentError(f"{source}: sample_rate must be a number; to enrol several files, put them in a list")
        with opened(audio, source) as file:
            yield from _in_blocks(_decoded(file, channel), seconds, source)
    else:
        samples, rate = as_samples(audio), checked_rate(sample_rate, source)
        if isinstance(audio, list | tuple) and samples.shape[1] > 2 and 0 < len(samples) < _LONGEST_CHUNK * rate:
            raise AudioError(f"{source}: a list's rows are channels; if they are chunks, join them with np.concatenate")
        pieces = ((samples[start : start + _PIECE], rate) for start in range(0, len(samples), _PIECE))
        yield from _in_blocks(_converted(pieces, source, channel), seconds, source)


def _in_blocks(pieces: Iterable[Array], seconds: float, source: str) -> Iterator[Array]:
    size, total, count = to_samples(seconds), 0, 0
    held: list[Array] = [np.zeros(0, np.float32)]
    for piece in pieces:
        held.append(piece)
        total, count = total + len(piece), count + len(piece)
        if total > to_samples(3600 * limits.HOURS):
            raise AudioError(f"{source}: longer than the limit of {limits.HOURS} hours; split it")
        if count >= size:
            *whole, rest = np.split(np.concatenate(held), range(size, count + 1, size))
            held, count = [rest], len(rest)
            yield from whole
    yield np.concatenate(held)


def _decoded(file: AudioFile, channel: int | None) -> Iterator[Array]:
    with demuxed(file) as container:
        tracks, defaults = container.tracks()
        if len(tracks) == 1:
            yield from _converted(decode(container, tracks[0]), file.name, channel)
        elif channel is not None:
            _check_channel(channel, len(tracks), file.name)
            yield from _mixed(file, [tracks[channel]])
        elif defaults == tracks[:1]:  # muxers mark the first by themselves, also when each track is one person's
            yield from _filled_in(_mixed(file, defaults), _mixed(file, tracks[1:]))
        else:
            yield from _mixed(file, defaults or tracks)


def _mixed(file: AudioFile, tracks: Sequence[int]) -> Iterator[Array]:
    """The downmix of these sound tracks, each taken as one channel."""
    _check_count(len(tracks), file.name)

    def track_blocks(track: int) -> Iterator[Array]:
        with demuxed(file) as container:
            yield from _in_blocks(_converted(decode(container, track), file.name), BLOCK_SECONDS, file.name)

    downmix = Downmix(SAMPLE_RATE)
    for row in zip_longest(*map(track_blocks, tracks), fillvalue=np.zeros(0, np.float32)):
        length = max(map(len, row))
        yield downmix(np.stack([np.pad(block, (0, length - len(block))) for block in row], 1))


def _filled_in(main: Iterable[Array], others: Iterator[Array]) -> Iterator[Array]:
    """The blocks of `main`, with the `others` heard in its long pauses and after its end."""
    for block, other in zip_longest(main, others, fillvalue=np.zeros(0, np.float32)):
        after = (0, max(0, len(other) - len(block)))
        heard = np.pad(pauses(block, SAMPLE_RATE), after, constant_values=True)
        yield np.pad(block, after) + np.pad(other, (0, len(heard) - len(other))) * heard


def _converted(pieces: Iterable[tuple[Array, float]], source: str, channel: int | None = None) -> Iterator[Array]:
    for rate, run in groupby(pieces if channel is None else _one_channel(pieces, channel, source), itemgetter(1)):
        converter = Converter(rate, source)
        yield from (converter.push(samples) for samples, _ in run)
        yield converter.flush()


def _one_channel(pieces: Iterable[tuple[Array, float]], channel: int, source: str) -> Iterator[tuple[Array, float]]:
    """A part of the recording that has fewer channels than its start is heard whole."""
    for number, (samples, rate) in enumerate(pieces):
        if not number:
            _check_channel(channel, samples.shape[1], source)
        yield samples[:, [channel]] if channel < samples.shape[1] else samples, rate


def _check_channel(channel: int, count: int, source: str) -> None:
    if not 0 <= channel < count:
        raise AudioError(f"{source}: it has no channel {channel}; choose from 0 to {count - 1}")


def _check_count(channels: int, source: str) -> None:
    if channels > limits.CHANNELS:
        raise AudioError(f"{source}: {channels} channels are more than {limits.CHANNELS}; pick one")


def checked_rate(sample_rate: object, source: str) -> float:
    low, high = limits.SAMPLE_RATES
    if sample_rate is None:
        raise AudioError(f"{source}: its sample rate is not known; pass sample_rate=")
    if not isinstance(sample_rate, Real) or sample_rate < low or not sample_rate <= high:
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
        remedy = "give one path or an array of numbers (`earmark.batch.identify_files` takes many paths)"
        raise AudioError(f"{type(audio).__name__} of {samples.dtype} is not audio; {remedy}")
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
        self._downmix = Downmix(rate)
        self._resampler = None if rate == SAMPLE_RATE else soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def push(self, samples: Array) -> Array:
        _check_count(samples.shape[1], self._source)
        if samples.dtype.kind == "u":  # silence lies halfway up an unsigned range
            samples = samples - (np.iinfo(samples.dtype).max + 1) / 2
        if not (np.abs(samples) < np.float32(1e20)).all():
            raise AudioError(f"{self._source}: it holds NaN or infinite samples; check what produced it")
        mono = np.ascontiguousarray(self._downmix(samples), np.float32)
        return self._resampler.resample_chunk(mono) if self._resampler else mono

    def flush(self) -> Array:
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing
