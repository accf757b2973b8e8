"""Opening an audio or video file with PyAV, and what its container says of the sound in it."""

import errno
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from earmark.audio.encoded import UNNAMED, AudioFile
from earmark.errors import AudioError, warn

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer

# Bare frames, with no timestamps.
_BARE = ("mp3", "aac", "loas", "ac3", "eac3", "dts", "truehd", "mlp", "spdif", "amr", "gsm", "ilbc", "shn")
# Formats that hold their own sound. Playlists and stream descriptions, which name other files and URLs, are left
# out, and no protocol is allowed.
_FORMATS = (
    *_BARE,
    *("wav", "w64", "aiff", "au", "caf", "nistsphere", "voc", "sox", "ircam", "iff", "dsf", "dtshd", "xwma"),
    *("flac", "wv", "ape", "tta", "tak", "mpc", "mpc8", "oma", "qcp", "dss", "codec2", "lc3", "ogg"),
    *("mov", "matroska", "avi", "asf", "mpeg", "mpegts", "flv", "live_flv", "mxf", "nut", "rm", "dv", "wtv", "dhav"),
)
_LOCAL_ONLY = {"format_whitelist": ",".join(_FORMATS), "protocol_whitelist": "none"}
_UNKNOWN_RIFF_LENGTH = 0x7FF00000  # writers to a pipe leave zero, or something this large
_SIGNATURES = {b"fLaC": "flac", b"OggS": "ogg"}
_PADDING_BYTES = 1 << 20
_STRAY_BYTES = 1 << 12
# What programs append to a WAV file: another, a tag, a picture, XML, or a chunk with its name and length.
_NO_SAMPLES = re.compile(rb"RIFF|ID3|TAG|APETAGEX|\xff\xd8\xff|\x89PNG|<\?x|[ -~]{4}...\0", re.DOTALL)
_FIRST_OGG_PAGE = b"OggS\0\2"
_OGG_PAGE_BYTES = 1 << 16

LEAST_SHARE = 0.9
"""Of the length in its header. A file with less is refused as truncated."""


class Tracks(NamedTuple):
    """The sound tracks that belong together: the main one, and any in its language that are no commentary or dub."""

    all: list[int]
    marked_default: list[int]


@contextmanager
def demuxed(audio: AudioFile, start: int = 0) -> Iterator[Container]:
    """The file, or the one that was joined on at the byte `start`."""
    import av

    # Without its name, so that the content decides the format and a wrong extension cannot.
    file: Any = SimpleNamespace(read=audio.file.read, seek=audio.file.seek, tell=audio.file.tell)
    try:
        start, signed = _signature(audio.file, start)
        options = _LOCAL_ONLY | {"skip_initial_bytes": str(start)}
        if wav_end := _wav_end(audio, start) if signed == "wav" else None:
            options["probesize"] = "32"  # or most of a short file's time goes on guessing what its header states
            if _outgrew_header(audio.file, wav_end):
                warn(f"{audio.name}: it is longer than its header says, and all of it is taken for sound")
                options["ignore_length"] = "1"
        file.seek(0)
        with av.open(file, "r", signed, container_options=options) as opened:
            if not opened.streams.audio:
                raise AudioError(f"{audio.name}: it has no sound track; give a recording")
            yield Container(audio, opened, wav_end)
    except (av.FFmpegError, ValueError) as error:
        raise unreadable(audio) from error
    except OSError as error:
        if error.errno == errno.EINVAL:  # a wild offset in the file
            raise unreadable(audio) from error
        raise AudioError(f"{audio.name}: {error.strerror}; check the file and its drive") from error


def unreadable(audio: AudioFile) -> AudioError:
    cause = "not audio in a format that earmark reads, or damaged"
    raw = ", or give raw PCM as an array (np.frombuffer)" if audio.name == UNNAMED else ""
    return AudioError(f"{audio.name}: {cause}; export it again as WAV, FLAC, MP3, Ogg or M4A{raw}")


def _read_at(file: IO[bytes], position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _signature(file: IO[bytes], start: int) -> tuple[int, str | None]:
    """Where the file begins after any padding, and its format, if that is one that FFmpeg would miss there."""
    if not any(head := _read_at(file, start, 12)):
        padded = _read_at(file, start, _PADDING_BYTES)
        head = padded.lstrip(b"\0")
        start += len(padded) - len(head)
    signed = "wav" if (head[:4], head[8:12]) == (b"RIFF", b"WAVE") else _SIGNATURES.get(head[:4])
    return start if signed else 0, signed


def _wav_end(audio: AudioFile, start: int) -> int:
    """Where the header of a WAV file says that it ends. FFmpeg would not tell that one was cut short."""
    promised = 8 + int.from_bytes(_read_at(audio.file, start + 4, 4), "little")
    size = audio.file.seek(0, io.SEEK_END) - start
    if size + 64 < promised < _UNKNOWN_RIFF_LENGTH:
        if size < LEAST_SHARE * promised:
            raise AudioError(f"{audio.name}: truncated, it is shorter than its header says; copy or export it again")
        warn(f"{audio.name}: its end is missing")
    return start + promised


def _outgrew_header(file: IO[bytes], wav_end: int) -> bool:
    """As a WAV file has whose recorder was killed."""
    rest = _read_at(file, wav_end, _PADDING_BYTES).lstrip(b"\0")
    return len(rest.strip(b"\xff")) > _STRAY_BYTES and not _NO_SAMPLES.match(rest)


class Container:
    def __init__(self, audio: AudioFile, demuxer: InputContainer, wav_end: int | None) -> None:
        self.audio, self.demuxer, self._wav_end = audio, demuxer, wav_end
        self.format = demuxer.format.name
        self.origin = (demuxer.start_time or 0) / 1e6
        """The timestamp that a player shows as 0: that of the earliest sound or picture."""
        self.jitter = 0.001 if self.format == "flac" else 0.1
        """By how many seconds a timestamp may be out. Browsers and broadcasts stamp frames by the wall clock."""

    def tracks(self) -> Tracks:
        from av.stream import Disposition

        if len(streams := self.demuxer.streams.audio) == 1:
            return Tracks([0], [0])
        aside = Disposition.comment | Disposition.dub | Disposition.visual_impaired | Disposition.hearing_impaired
        usable = [at for at, stream in enumerate(streams) if stream.codec_context] or [0]
        defaults = [at for at in usable if streams[at].disposition & Disposition.default]
        ordinary = [at for at in usable if not streams[at].disposition & aside]
        main = (defaults or ordinary or usable)[0]
        together = sorted({main, *(at for at in ordinary if streams[at].language == streams[main].language)})
        return Tracks(together, [at for at in together if at in defaults])

    def is_stamped(self, stream: AudioStream, sample_rate: int) -> bool:
        """Whether frames at this rate bear their true times. FLAC's count samples, so they hold at one rate only."""
        return self.format not in (*_BARE, "wav") and (self.format != "flac" or stream.time_base * sample_rate == 1)

    def promised_seconds(self, stream: AudioStream) -> float:
        """The track's length by the header; 0 if there is none, or FFmpeg may have guessed it from the size."""
        seconds = float(stream.duration * stream.time_base) if stream.duration else 0.0
        if self.format == "mp3" and stream.start_time:  # an encoder's header, which FFmpeg drops if the file has grown
            return (
                seconds if 8 * (self.demuxer.size or 0) < 0.95 * seconds * (stream.codec_context.bit_rate or 0) else 0.0
            )
        return 0.0 if self.format in (*_BARE, "asf", "ogg") else seconds

    def likely_seconds(self) -> float:
        """The length that a file of sound alone states for itself, where its track states none."""
        states_it = self.format in ("matroska,webm", "flv", "ogg") and len(self.demuxer.streams) == 1
        return (self.demuxer.duration or 0) / 1e6 - self.origin if states_it else 0.0

    def sequel(self, last_packet: int) -> int | None:
        """Where a joined file begins that FFmpeg stopped at: any WAV, or an Ogg with another rate or layout."""
        if self._wav_end:
            return self._wav_end if _signature(self.audio.file, self._wav_end)[1] == "wav" else None
        if self.format != "ogg" or last_packet <= 0:
            return None
        found = _read_at(self.audio.file, last_packet, 2 * _OGG_PAGE_BYTES).find(_FIRST_OGG_PAGE, 1)
        return last_packet + found if found > 0 else None
