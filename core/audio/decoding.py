"""A sound track, decoded piece by piece as a player would: past damage, and on the file's own clock."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earmark import limits
from earmark.arrays import Array
from earmark.audio.containers import LEAST_SHARE, Container, demuxed, unreadable
from earmark.audio.timeline import Timeline
from earmark.errors import AudioError, warn

if TYPE_CHECKING:
    from av import AudioStream

_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_PIECE = 65_536
_ROUNDING_SECONDS = 0.25  # by which an encoder's delay and padding may put a stated length out

Piece = tuple[Array, int]
"""(samples, channels) float32, and their sample rate."""


class _Frame(NamedTuple):
    samples: Array
    """(samples, channels), of the decoder's type."""
    rate: int
    timestamp: float | None


def decode(container: Container, track: int) -> Iterator[Piece]:
    """The track from time 0, with silence for its gaps. The rate and the channels may change between pieces."""
    audio, timeline = container.audio, Timeline(container.jitter)
    sequel = yield from _part(container, track, timeline)
    while sequel:
        with demuxed(audio, sequel) as joined:
            sequel = yield from _part(joined, joined.tracks().all[0], timeline)
    if timeline.faults:
        warn(f"{audio.name}: {timeline.losses()}")


def _part(container: Container, track: int, timeline: Timeline) -> Generator[Piece, None, int | None]:
    """One of the files that may have been joined. Returns where the next begins."""
    audio, stream = container.audio, container.demuxer.streams.audio[track]
    if not stream.codec_context:
        raise AudioError(f"{audio.name}: its sound is in a codec that earmark cannot decode; convert it to WAV")
    promised = container.promised_seconds(stream)
    if promised > 3600 * limits.HOURS:
        raise AudioError(f"{audio.name}: longer than the limit of {limits.HOURS} hours; split it")

    timeline.continue_from(container.origin)
    decoder = _Decoder(container, stream)
    for piece in _gathered(_placed(decoder.frames(), timeline)):
        position = audio.file.tell()
        yield piece
        audio.file.seek(position)  # the readers of several tracks take turns at one file

    if not decoder.found_sound:
        empty = AudioError(f"{audio.name}: it holds no audio; record or export it again")
        raise unreadable(audio) if timeline.faults or decoder.broke_off else empty
    if sequel := container.sequel(decoder.last_packet):
        return sequel
    seconds = timeline.seconds
    explained = timeline.faults and timeline.faults[0] < seconds - 1  # by damage, with more sound after it
    if seconds < LEAST_SHARE * promised - _ROUNDING_SECONDS and not explained:
        raise AudioError(f"{audio.name}: truncated, it ends at {seconds:.1f} s of {promised:.1f} s; copy it again")
    if (missing := (promised or container.likely_seconds()) - seconds) > _ROUNDING_SECONDS or decoder.broke_off:
        timeline.lose(max(missing, 0))
    return None


class _Decoder:
    def __init__(self, container: Container, stream: AudioStream) -> None:
        self._container, self._stream = container, stream
        self.last_packet, self.found_sound, self.broke_off = 0, False, False

    def frames(self) -> Iterator[_Frame | float]:
        """Each frame; and for each damaged packet, the seconds that no timestamp will account for."""
        import av

        container, stream = self._container, self._stream
        stream.codec_context.thread_count = 1
        if stream.codec_context.name == "flac":  # whose damaged frames would come out as loud noise
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
        rate, stamped = 0, container.is_stamped(stream, stream.codec_context.sample_rate)
        try:
            for packet in container.demuxer.demux(stream):
                self.last_packet = packet.pos or self.last_packet
                try:
                    decoded = packet.decode()
                except av.FFmpegError:
                    if not _is_filler(bytes(packet)):
                        yield 0.0 if stamped else float((packet.duration or 0) * stream.time_base)
                    continue
                for frame in decoded:
                    if frame.sample_rate != rate:
                        rate, self.found_sound = frame.sample_rate, True
                        stamped = container.is_stamped(stream, rate)
                    samples = frame.to_ndarray()
                    samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
                    yield _Frame(samples, rate, frame.time if stamped else None)
        except av.FFmpegError:  # the container itself cannot be followed any further
            self.broke_off = True


def _is_filler(packet: bytes) -> bool:
    """Whether this is a tag or padding, with no sound to lose."""
    return packet.startswith(_TAGS) or not packet.strip(b"\0\xff")


def _placed(frames: Iterable[_Frame | float], timeline: Timeline) -> Iterator[tuple[float, _Frame]]:
    """The frames to play, each after the seconds of silence that go before it."""
    for frame, following in pairwise(chain(frames, [0.0])):
        if isinstance(frame, float):
            timeline.skip(frame)
            continue
        next_timestamp = None if isinstance(following, float) else following.timestamp
        if (gap := timeline.place(len(frame.samples) / frame.rate, frame.timestamp, next_timestamp)) is not None:
            yield gap, frame


def _gathered(frames: Iterable[tuple[float, _Frame]]) -> Iterator[Piece]:
    """Frames joined into pieces, each of one rate and layout."""
    held: list[Array] = []
    size, rate, kind = 0, 0, None
    for gap, frame in frames:
        channels, before = frame.samples.shape[1], kind
        kind = frame.rate, channels, frame.samples.dtype
        if held and (gap or size >= _PIECE or kind != before):
            yield _to_float(np.concatenate(held)), rate
            held, size = [], 0
        rate = frame.rate
        for left in range(round(gap * rate), 0, -_PIECE):
            yield np.zeros((min(left, _PIECE), channels), np.float32), rate
        held.append(frame.samples)
        size += len(frame.samples)
    if held:
        yield _to_float(np.concatenate(held)), rate


def _to_float(samples: Array) -> Array:
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled = samples.astype(np.float32) / 2.0 ** (8 * samples.itemsize - 1)
    return scaled - 1 if samples.dtype.kind == "u" else scaled
