"""Encoded audio, whether a path, bytes or a file object, as one kind of thing: a binary file that can seek."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any, Protocol, TypeGuard

from earmark import limits
from earmark.documents import user_path
from earmark.errors import AudioError

UNNAMED = "the audio data"
_IN_MEMORY_BYTES = 64 * 1024**2  # of a stream; more goes to a nameless temporary file


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@dataclass(frozen=True)
class AudioFile:
    file: IO[bytes]
    name: str
    """What messages call it."""


Encoded = str | os.PathLike[str] | bytes | bytearray | memoryview | Readable | AudioFile
_FILES = str, os.PathLike, bytes, bytearray, AudioFile


def is_encoded(audio: object) -> TypeGuard[Encoded]:
    """Whether this is an audio file in any form, and not samples."""
    if isinstance(audio, memoryview):
        return audio.itemsize == 1
    return isinstance(audio, _FILES) or hasattr(audio, "read")


def name_of(audio: object) -> str | None:
    """The path of a file, if it has one."""
    if not is_encoded(audio):
        return None
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


@contextmanager
def opened(audio: Encoded, name: str) -> Iterator[AudioFile]:
    """A caller's file object is left open and, if it can seek, where it stood."""
    if isinstance(audio, AudioFile):
        yield audio
        return
    with ExitStack() as stack:
        try:
            file = _binary(audio, name, stack)
        except IsADirectoryError as error:
            raise AudioError(f"{name}: a folder, not a recording; name the files inside it") from error
        except (OSError, ValueError) as error:
            remedy = "give a file that is open for reading" if hasattr(audio, "read") else "check the path"
            raise AudioError(f"{name}: {getattr(error, 'strerror', None) or error}; {remedy}") from error
        yield AudioFile(file, name)


def _binary(audio: Any, name: str, stack: ExitStack) -> IO[bytes]:
    if isinstance(audio, bytes | bytearray | memoryview):
        return io.BytesIO(audio)
    if isinstance(audio, str | os.PathLike):
        file = stack.enter_context(user_path(audio).open("rb"))
        return file if file.seekable() else _spooled(file, name, stack)
    if not isinstance(nothing := audio.read(0), bytes):
        getattr(nothing, "close", bool)()  # a coroutine that is dropped would warn
        remedy = 'open it with "rb"' if isinstance(nothing, str) else "pass the bytes, such as `await upload.read()`"
        raise AudioError(f"{name}: its read() gives {type(nothing).__name__}, not bytes; {remedy}")
    if hasattr(audio, "seekable") and audio.seekable():
        stack.callback(_return_to, audio, audio.tell())
        audio.seek(0)
        # PyAV drops a Ctrl-C that comes while Python code is reading for it, so it gets only files written in C.
        if type(audio) in (io.BytesIO, io.BufferedReader, io.BufferedRandom, io.FileIO):
            return audio
    return _spooled(audio, name, stack)


def _return_to(file: IO[bytes], position: int) -> None:
    if not getattr(file, "closed", False):  # a reader that was given up may be collected late
        file.seek(position)


def _spooled(stream: Readable, name: str, stack: ExitStack) -> IO[bytes]:
    """A copy of a pipe or a request's body. Some formats, such as the M4A of phones, keep their index at the end."""
    copy: IO[bytes] = io.BytesIO()
    while chunk := stream.read(1 << 20):
        copy.write(chunk)
        if isinstance(copy, io.BytesIO) and copy.tell() > _IN_MEMORY_BYTES:
            held, copy = copy.getvalue(), stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            copy.write(held)
        if copy.tell() > limits.STREAM_BYTES:
            raise AudioError(f"{name}: a stream of more than {limits.STREAM_BYTES >> 30} GB; save it as a file")
    return copy
