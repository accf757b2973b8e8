"""Audio files, decoded piece by piece with PyAV."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import IO

import numpy as np

from earmark import limits
from earmark.arrays import Array
from earmark.audio.encoded import AudioFile
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import AudioError

# Containers that hold their own sound. Playlists and stream descriptions, which name other files
# and URLs, are left out, and no protocol is allowed.
_CONTAINERS = "wav,w64,aiff,au,caf,flac,mp3,aac,ac3,ogg,mov,matroska,avi,asf,amr,mpeg,mpegts,nistsphere,wv"
_LOCAL_ONLY = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
_UNKNOWN_RIFF_LENGTH = 0x7FF00000  # writers to a pipe leave zero, or something this large
_PIECE = 65_536


def decode(audio: AudioFile) -> Iterator[tuple[Array, int]]:
    """Successive (samples, channels) float32 pieces of a file, each with its sample rate."""
    _refuse_truncated_wav(audio)
    audio.file.seek(0)
    yield from _decode(audio.file, audio.name)


def _refuse_truncated_wav(audio: AudioFile) -> None:
    """FFmpeg takes a WAV file's length from its size, so it cannot see that one was cut short."""
    audio.file.seek(0)
    head = audio.file.read(8)
    promised = int.from_bytes(head[4:], "little") if head.startswith(b"RIFF") else 0
    if audio.file.seek(0, io.SEEK_END) + 64 < promised < _UNKNOWN_RIFF_LENGTH:
        raise AudioError(f"{audio.name}: truncated, it is shorter than its header says; copy or export it again")


def _decode(file: IO[bytes], source: str) -> Iterator[tuple[Array, int]]:
    import av

    seconds = 0.0
    try:
        with av.open(_Nameless(file), "r", container_options=_LOCAL_ONLY) as container:
            if not container.streams.audio:
                raise AudioError(f"{source}: it has no sound track; give a recording")
            stream = container.streams.audio[0]
            promised = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0.0
            if container.format.name in ("aac", "mp3") and not stream.start_time:
                promised = 0.0  # without an encoder's header the length is a guess from the bit rate
            if promised > 3600 * limits.HOURS and file.seekable():
                raise AudioError(f"{source}: longer than the limit of {limits.HOURS} hours; split it")
            to_float = av.AudioResampler(format="flt", frame_size=_PIECE)
            for frame in chain(container.decode(stream), [None]):  # None flushes
                for piece in to_float.resample(frame):
                    seconds += piece.samples / piece.sample_rate
                    yield piece.to_ndarray().reshape(piece.samples, -1), piece.sample_rate
    except (av.FFmpegError, ValueError) as error:
        cause = "damaged or truncated" if seconds else "not audio in a format that earmark reads, or damaged"
        raise AudioError(f"{source}: {cause}; export it again as WAV, FLAC, MP3, Ogg or M4A") from error
    if seconds < 0.9 * promised - 0.25 and file.seekable():
        raise AudioError(f"{source}: truncated, it ends at {seconds:.1f} s of {promised:.1f} s; copy it again")
    if not seconds:
        raise AudioError(f"{source}: it holds no audio; record or export it again")


class _Nameless:
    """A file without its name, so that its content decides the format and a wrong extension cannot."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read
        if file.seekable():
            self.seek, self.tell = file.seek, file.tell


def to_flac(pcm: Array) -> bytes:
    """Encode 16-bit mono samples at 16 kHz, losslessly."""
    import av

    with av.open(buffer := io.BytesIO(), "w", format="flac") as container:
        stream = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def from_flac(flac: bytes, source: str) -> Array:
    return np.concatenate([piece[:, 0] for piece, _ in _decode(io.BytesIO(flac), source)])
