"""`earmark listen`: who speaks in a live stream."""

import json
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.console import GalleryPath, Rules, StrangerRate, plain, progress, say, verdict
from earmark.limits import CHANNELS, SAMPLE_RATES

if TYPE_CHECKING:
    from earmark.live import Event


def listen(
    gallery: GalleryPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each event, one per line.")] = False,
    use_microphone: Annotated[
        bool, typer.Option("--microphone", help="Use the microphone even if standard input is not a terminal.")
    ] = False,
    device: Annotated[str | None, typer.Option(help="The microphone's number, or part of its name.")] = None,
    sample_rate: Annotated[
        int,
        typer.Option("--sample-rate", "--rate", min=SAMPLE_RATES[0], max=SAMPLE_RATES[1], help="Of the audio, in Hz."),
    ] = 16_000,
    channels: Annotated[int, typer.Option(min=1, max=CHANNELS, help="Of the audio.")] = 1,
    pause: Annotated[float, typer.Option(help="The seconds without speech that end an utterance.")] = 0.5,
    top: Annotated[int, typer.Option(min=1, help="The most candidates that --json lists.")] = 5,
    learn: Annotated[bool, typer.Option("--learn", help="Keep what is named very surely, to follow a voice.")] = False,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
) -> None:
    """Name people as they talk, from a microphone or from raw 16-bit PCM on standard input. Ctrl-C ends it."""
    from earmark.audio.spectrum import SAMPLE_RATE
    from earmark.gallery.gallery import Gallery
    from earmark.gallery.learning import check_can_learn
    from earmark.live import Listener
    from earmark.live.sources import microphone, raw_pcm

    opened = Gallery.open(gallery, rules, stranger_rate)
    identifier = opened.identifier(progress)
    if learn:  # now, and not when somebody first speaks to an unattended listener
        check_can_learn(identifier, opened.path)
    listener = Listener(opened, sample_rate, channels, pause_seconds=pause)
    chunks: Iterator[bytes]
    if use_microphone or device or sys.stdin.isatty():
        source = "the microphone"
        chunks = microphone(sample_rate, channels, device)
    else:
        source = "standard input"
        chunks = raw_pcm(sys.stdin.buffer, source)  # type: ignore[arg-type]
    say(f"Listening to {source} at {sample_rate} Hz; Ctrl-C ends it.")
    heard = False
    for event in listener.listen(_until_interrupted(chunks)):
        heard = True
        print(json.dumps(event.to_dict(top)) + "\n" if as_json else _live_line(event), end="", flush=True)
        if learn and event.audio is not None and event.result and event.result.speaker:
            opened.learn(event.audio, SAMPLE_RATE)
    if not heard:
        say(f"No speech was heard in {source}, which was read as 16-bit PCM at {sample_rate} Hz.")


def _until_interrupted(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Ctrl-C ends the stream. While a chunk is being worked on it waits, so that no answer is lost."""
    presses: list[int] = []
    with suppress(KeyboardInterrupt):
        for chunk in chunks:
            usual = signal.signal(signal.SIGINT, lambda number, _: presses.append(number))
            try:
                yield chunk
            finally:
                signal.signal(signal.SIGINT, usual)
            if presses:
                return


def _live_line(event: Event) -> str:
    """On a terminal, a line that is rewritten until the utterance ends; in a file, only its last form."""
    line = plain(f"{event.start:7.1f} to {event.end:7.1f} s  {verdict(event.result) if event.result else ''}")
    rewind = "\r\x1b[K" if sys.stdout.isatty() else ""
    if event.stage == "ended":
        return f"{rewind}{line}\n"
    return rewind and rewind + f"{line} ..."[: shutil.get_terminal_size().columns - 1]
