"""`earmark label`: who speaks when, in a recording or in a folder of them."""

import os
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earmark.cli.console import GalleryPath, Rules, StrangerRate, given_path, print_table, progress, say, verdict

if TYPE_CHECKING:
    from earmark.diarisation import Naming, Turn
    from earmark.diarisation.archive import Outcome, TalkTime

RecordingId = Annotated[
    str | None, typer.Option(metavar="ID", help="Which recording of the RTTM file. [default: the one named like AUDIO]")
]


def label(
    gallery: GalleryPath,
    audio: Annotated[
        Path,
        typer.Argument(metavar="AUDIO", parser=given_path, help="A recording of several people, or a folder of them."),
    ],
    transcript: Annotated[
        Path | None, typer.Option(metavar="FILE", help="SRT, WebVTT or Whisper's JSON, to print with names.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", parser=given_path, help="Where the results of a folder go.")
    ] = None,
    rttm: Annotated[Path | None, typer.Option(metavar="TURNS.rttm", help="Any diariser's turns.")] = None,
    recording: RecordingId = None,
    diariser: Annotated[
        str | None, typer.Option(metavar="NAME", help="The plugin that finds the turns. [default: clustering]")
    ] = None,
    pipeline: Annotated[
        str | None, typer.Option(metavar="ID_OR_FOLDER", help="A pyannote pipeline, to find the turns.")
    ] = None,
    speakers: Annotated[int | None, typer.Option(min=1, help="How many people speak, if you know.")] = None,
    each_turn: Annotated[bool, typer.Option("--each-turn", help="Name each turn by itself.")] = False,
    split: Annotated[bool, typer.Option(help="Split a cluster whose turns are in several voices.")] = True,
    jobs: Annotated[int, typer.Option(min=1, help="Processes to use, for a folder.")] = 1,
    rules: Rules = None,
    stranger_rate: StrangerRate = None,
) -> None:
    """Print who speaks when, as RTTM or in a transcript; or label a folder of recordings into another."""
    from earmark.diarisation import format_rttm, label_recording, name_speakers
    from earmark.diarisation.archive import label_folder
    from earmark.diarisation.excerpts import check_fit
    from earmark.diarisation.labelling import DEFAULT_DIARISER, diariser_of
    from earmark.diarisation.rttm import turns_for
    from earmark.diarisation.transcripts import read_transcript
    from earmark.gallery.gallery import Gallery

    if rttm and (diariser or pipeline or speakers):
        raise typer.BadParameter("--diariser, --pipeline and --speakers are for finding turns, which --rttm gives")
    if pipeline and diariser not in (None, "pyannote"):
        raise typer.BadParameter("--pipeline is for the diariser pyannote alone")
    if audio.is_dir() != bool(out) and (audio.exists() or not out):
        raise typer.BadParameter("a folder needs --out DIR, and one recording's result goes to standard output")
    if out and (rttm or recording or transcript):
        raise typer.BadParameter("in a folder, put each RTTM file or transcript beside its recording, named alike")

    for given in filter(_is_standard_output, (transcript, rttm)):
        raise typer.BadParameter(f"{given}: the result is sent to this very file, which empties it; choose another")

    text = read_transcript(transcript) if transcript else None  # a mistake in it is refused before the slow part
    opened = Gallery.open(gallery, rules, stranger_rate)
    finder = diariser_of("pyannote", opened.registry, pipeline=pipeline) if pipeline else diariser
    options: dict[str, Any] = {"speakers": speakers, "each_turn": each_turn, "split": split}
    if out:
        outcomes = label_folder(
            opened, audio, out, diariser=finder, progress=progress, report=_report, jobs=jobs, **options
        )
        _summarise(outcomes, out)
        raise typer.Exit(int(any(outcome.errors for outcome in outcomes)))

    if rttm:
        recording, turns = turns_for(audio, rttm, recording)
        naming = name_speakers(opened, audio, turns, each_turn=each_turn, split=split, progress=progress)
    else:
        naming = label_recording(opened, audio, diariser=finder or DEFAULT_DIARISER, progress=progress, **options)
    if text:
        check_fit(text.passages, naming.seconds, audio, "passage")
    written = text.with_speakers(naming.turns) if text else format_rttm(naming.turns, recording or audio.stem)
    sys.stdout.buffer.write(written.encode())  # UTF-8 in any locale
    sys.stdout.flush()
    if text and not text.passages:
        say(f"{transcript}: there is no text to name")
    if not naming.turns:
        say(f"{rttm or audio}: there are no turns to name")
    _tell(naming, by_cluster=bool(rttm or pipeline) and not each_turn)


def _is_standard_output(path: Path | None) -> bool:
    try:
        return path is not None and path.is_file() and os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def _tell(naming: Naming[list[Turn]], by_cluster: bool) -> None:
    """What became of each of the user's own labels, or else who spoke."""
    from earmark.diarisation.archive.talk_time import talk_times

    for cluster, result in naming.results.items() if by_cluster else ():
        say(f"{cluster}: {verdict(result)}")
    for each in () if by_cluster else talk_times(naming.turns):
        say(f"{each.speaker}: {_clock(each.seconds)}" + (f" ({each.confidence:.2f})" if each.confidence else ""))


def _report(outcome: Outcome) -> None:
    for error in outcome.errors:
        say(f"error: {error}")
    if outcome.talk and not outcome.skipped:
        say(f"{outcome.recording.name}: {', '.join(each.speaker for each in outcome.talk)}")


def _summarise(outcomes: list[Outcome], out: Path) -> None:
    parts = defaultdict[str, list["TalkTime"]](list)
    for each in (each for outcome in outcomes for each in outcome.talk):
        parts[each.speaker].append(each)
    totals = sorted(((sum(each.seconds for each in its), name) for name, its in parts.items()), reverse=True)
    print_table(("speaker", "spoke", "recordings"), [(n, _clock(s), str(len(parts[n]))) for s, n in totals])
    skipped, failed = sum(each.skipped for each in outcomes), sum(bool(each.errors) for each in outcomes)
    say(f"{out}: {len(outcomes)} recordings, {skipped} up to date already, {failed} with errors")


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"
