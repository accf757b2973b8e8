"""Where live audio comes from. Both sources give chunks of 16-bit PCM."""

import io
import queue
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import soxr

from earmark.errors import AudioError, choices, warn
from earmark.live.soundcard import load_sounddevice

_READ_BYTES = 1 << 16
_WEBM = bytes.fromhex("1a45dfa3")
_SIGNATURES = (b"RIFF", b"RF64", b"FORM", b"fLaC", b"OggS", b"caff", b".snd", b"ID3", _WEBM)
_BLOCK_SECONDS = 0.05
_BACKLOG_BLOCKS = 600
_SILENT_SECONDS = 5
_SECONDS_BETWEEN_WARNINGS = 60


def is_file(head: bytes) -> bool:
    """Whether a stream begins as an audio file does."""
    return head.startswith(_SIGNATURES) or head[4:8] == b"ftyp"


def raw_pcm(stream: io.BufferedIOBase, source: str) -> Iterator[bytes]:
    """What a pipe or file holds, as soon as it arrives."""
    remedy = "pipe in 16-bit PCM without a header (`arecord -t raw -f S16_LE`, `ffmpeg -i FILE -f s16le -`)"
    if not (head := stream.read(8)):
        raise AudioError(f"{source}: no audio arrived; {remedy}, or pass --microphone")
    if is_file(head):
        raise AudioError(f"{source}: this is an audio file, not raw samples; {remedy}")
    yield head
    yield from iter(lambda: stream.read1(_READ_BYTES), b"")


def microphone(sample_rate: float, channels: int = 1, device: str | int | None = None) -> Generator[bytes]:
    """Endless chunks from the default microphone, or from the `device` with this number or part of a name.

    One that cannot record at `sample_rate` is opened at its own rate, and resampled.
    """
    sounddevice = load_sounddevice("the microphone")
    device = int(device) if isinstance(device, str) and device.isdecimal() else device

    # The card's own buffer would overflow while a slow model, or the caller, is busy.
    backlog, lost = queue.Queue[bytes](_BACKLOG_BLOCKS), False

    def keep(data: bytes, frames: int, clock: object, status: Any) -> None:
        nonlocal lost
        lost = lost or status.input_overflow or backlog.full()
        if not backlog.full():
            backlog.put(bytes(data))

    def stream(rate: float) -> Any:
        return sounddevice.RawInputStream(rate, round(_BLOCK_SECONDS * rate), device, channels, "int16", callback=keep)

    try:
        with ExitStack() as stack:
            try:
                stack.enter_context(stream(rate := sample_rate))
            except sounddevice.PortAudioError:  # many USB microphones offer only 44.1 or 48 kHz
                stack.enter_context(stream(rate := sounddevice.query_devices(device, "input")["default_samplerate"]))
            convert, quiet_until = _converter(rate, sample_rate, channels), 0.0
            while True:
                yield convert(backlog.get(timeout=_SILENT_SECONDS))
                if lost and time.monotonic() > quiet_until:
                    lost, quiet_until = False, time.monotonic() + _SECONDS_BETWEEN_WARNINGS
                    warn("the microphone: audio was lost while the program was busy")
    except queue.Empty:
        raise AudioError("the microphone: it has stopped sending audio; check that it is plugged in") from None
    except (sounddevice.PortAudioError, ValueError) as error:
        inputs, cause = list[str](), str(error).partition("\n")[0]
        with suppress(sounddevice.PortAudioError):
            inputs = [each["name"] for each in sounddevice.query_devices() if each["max_input_channels"]]
        if not inputs:
            raise AudioError(f"the microphone: none was found ({cause}); plug one in, or give a recording") from error
        remedy = f"{'check the channels, or ' * (channels > 1)}try a device among {choices(inputs)}"
        raise AudioError(f"the microphone: {cause}; {remedy}") from error


def _converter(rate: float, wanted: float, channels: int) -> Callable[[bytes], bytes]:
    """Resamples successive chunks of 16-bit PCM."""
    if rate == wanted:
        return bytes
    resampler = soxr.ResampleStream(rate, wanted, channels, "int16")
    return lambda pcm: resampler.resample_chunk(np.frombuffer(pcm, np.int16).reshape(-1, channels)).tobytes()
