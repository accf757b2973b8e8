"""Commands for audio in which several people speak: a recording, or a live stream."""

import json
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import earmark
from earmark.cli.console import GalleryPath, Rules, StrangerRate, plain, progress, say
from earmark.result import Result

if TYPE_CHECKING:
    from earmark import Gallery
    from earmark.diarisation import Naming
    from earmark.live import Event

DEFAULT_PIPELINE = "pyannote/speaker-diarization-community-1"

RecordingId = Annotated[
    str | None, typer.Option(metavar="ID", help="Which recording of the RTTM file. [default: the one named like AUDIO]")
]


def label(
    gallery: GalleryPath,
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", help="A recording of several people.")],
    rttm: Annotated[Path | None, typer.Option(metavar="TURNS.rttm", help="Any diariser's turns.")] = None,
    recording: RecordingId = None,
    pipeline: Annotated[
        str | None,
        typer.Option(metavar="ID_OR_FOLDER", help=f"The pyannote pipeline to run. [default: {DEFAULT_PIPELINE}]"),
    ] = None,
    speakers: Annotated[int | None, typer.Option(min=1, help="How many people speak, for the pipeline.")] = None,
    each_turn: Annotated[bool, typer.Option("--each-turn", help="Name each turn by itself.")] = False,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
) -> None:
    """Print who speaks when, as RTTM with names. Without --rttm, a pyannote pipeline finds the turns."""
    from earmark.diarisation import format_rttm, name_speakers
    from earmark.diarisation.rttm import turns_for

    if rttm and (pipeline or speakers):
        raise typer.BadParameter("--pipeline and --speakers are for finding turns, so neither goes with --rttm")
    opened = earmark.Gallery.open(gallery, rules, stranger_rate)
    opened.identifier(progress)
    if rttm:
        recording, turns = turns_for(audio, rttm, recording)
        naming = name_speakers(opened, audio, turns, each_turn=each_turn, progress=progress)
    else:
        naming = _diarise(opened, audio, pipeline or DEFAULT_PIPELINE, speakers, each_turn)
    sys.stdout.buffer.write(format_rttm(naming.turns, recording or audio.stem).encode())  # UTF-8 in any locale
    sys.stdout.flush()
    if not naming.turns:
        say(f"{rttm or audio}: there are no turns to name")
    for cluster, result in () if each_turn else naming.results.items():
        say(f"{cluster}: {_verdict(result)}")


def _diarise(gallery: "Gallery", audio: Path, pipeline: str, speakers: int | None, each_turn: bool) -> "Naming[Any]":
    from earmark.audio.entrance import blocks

    next(blocks(audio))  # a wrong path is refused before torch and the models have loaded

    from earmark.diarisation.pipeline import NamedDiarization

    named = NamedDiarization(pipeline, gallery, each_turn=each_turn)

    from pyannote.audio.pipelines.utils.hook import ProgressHook  # after ours, which turns the telemetry off

    with redirect_stdout(sys.stderr), ProgressHook(transient=True, hidden=not sys.stderr.isatty()) as hook:
        return named.naming(audio.expanduser(), hook=hook, **({"num_speakers": speakers} if speakers else {}))


def _verdict(result: Result) -> str:
    return f"{result.speaker} ({result.confidence:.2f})" if result.speaker else f"({result.reason})"


def listen(
    gallery: GalleryPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object for each event, one per line.")] = False,
    use_microphone: Annotated[
        bool, typer.Option("--microphone", help="Use the microphone even if standard input is not a terminal.")
    ] = False,
    device: Annotated[str | None, typer.Option(help="The microphone's number, or part of its name.")] = None,
    sample_rate: Annotated[int, typer.Option("--sample-rate", "--rate", help="Of the audio, in Hz.")] = 16_000,
    channels: Annotated[int, typer.Option(min=1, help="Of the audio.")] = 1,
    pause: Annotated[float, typer.Option(help="The seconds without speech that end an utterance.")] = 0.5,
    top: Annotated[int, typer.Option(min=1, help="The most candidates that --json lists.")] = 5,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
) -> None:
    """Name people as they talk, from a microphone or from raw 16-bit PCM on standard input. Ctrl-C ends it."""
    from earmark.live import Listener
    from earmark.live.sources import microphone, raw_pcm

    opened = earmark.Gallery.open(gallery, rules, stranger_rate)
    opened.identifier(progress)
    listener = Listener(opened, sample_rate, channels, pause_seconds=pause)
    if use_microphone or device or sys.stdin.isatty():
        source = "the microphone"
        chunks = microphone(sample_rate, channels, int(device) if device and device.isdecimal() else device)
    else:
        source = "standard input"
        chunks = raw_pcm(sys.stdin.buffer, source)  # type: ignore[arg-type]
    say(f"Listening to {source} at {sample_rate} Hz; Ctrl-C ends it.")
    for event in listener.listen(_until_interrupted(chunks)):
        print(json.dumps(event.to_dict(top)) + "\n" if as_json else _live_line(event), end="", flush=True)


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


def _live_line(event: "Event") -> str:
    """On a terminal, a line that is rewritten until the utterance ends; in a file, only its last form."""
    line = plain(f"{event.start:7.1f} to {event.end:7.1f} s  {_verdict(event.result) if event.result else ''}")
    rewind = "\r\x1b[K" if sys.stdout.isatty() else ""
    if event.stage == "ended":
        return f"{rewind}{line}\n"
    return rewind and rewind + f"{line} ..."[: shutil.get_terminal_size().columns - 1]
