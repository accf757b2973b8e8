"""Commands that list or change who is in a gallery."""

import json
import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earmark.cli.console import (
    AsJson,
    ConfigName,
    GalleryPath,
    given_path,
    plain,
    print_table,
    progress,
    recordings_in,
    say,
)
from earmark.errors import AudioError, choices
from earmark.gallery.database import Database
from earmark.gallery.listing import listing

if TYPE_CHECKING:
    from earmark.gallery.gallery import Gallery

Name = Annotated[str, typer.Argument(metavar="NAME", help="Someone who is enrolled.")]

_ID_HELP = "A recording's id, as `speakers --recordings` lists it."


def _opened(path: Path) -> Gallery:
    from earmark.gallery.gallery import Gallery

    return Gallery.open(path)


def speakers(
    gallery: GalleryPath,
    recordings: Annotated[bool, typer.Option("--recordings", help="List each recording.")] = False,
    as_json: AsJson = False,
) -> None:
    """List who is enrolled."""
    people = listing(Database(gallery), recordings=recordings)
    if as_json:
        print(json.dumps(people))
    elif recordings:
        rows = [_recording_cells(person["name"], **each) for person in people for each in person["audio"]]
        print_table(("name", "id", "added", "speech", "kind", "source"), rows)
    else:
        print_table(("name", "speech", "recordings", "stated gender", ""), [_person_cells(**each) for each in people])


def _person_cells(
    name: str, gender: str | None, recordings: int, seconds: float, learnt: int, ignored: bool
) -> list[str]:
    notes = ["ignored"] * ignored + [f"{learnt} learnt"] * bool(learnt)
    return [name, f"{seconds:.1f} s", str(recordings), gender or "", ", ".join(notes)]


def _recording_cells(name: str, **recording: Any) -> list[str]:
    added = datetime.fromisoformat(when).astimezone().strftime("%Y-%m-%d %H:%M") if (when := recording["added"]) else ""
    return [
        name,
        str(recording["id"]),
        added,
        f"{recording['seconds']:.1f} s",
        recording["kind"],
        recording["source"] or "",
    ]


def play(
    gallery: GalleryPath,
    name: Name,
    recording: Annotated[int, typer.Argument(metavar="ID", help=_ID_HELP)],
    out: Annotated[Path | None, typer.Option(metavar="FILE.flac", help="Write it here; - is standard output.")] = None,
) -> None:
    """Play one of a person's recordings, or write it to a new file."""
    from earmark.audio.flac import from_flac
    from earmark.gallery.export import write_recording
    from earmark.live import soundcard

    if out and out.suffix.casefold() not in ("", ".flac"):
        raise typer.BadParameter(f"{out}: a recording is written as FLAC, so end the name with .flac")
    flac = _opened(gallery).audio(name, recording)
    samples = from_flac(flac, f"{gallery}: recording {recording}")
    if out is None:
        soundcard.play(samples)
    elif str(out) == "-":
        sys.stdout.buffer.write(flac)
    else:
        write_recording(out, flac)


def remove(
    gallery: GalleryPath,
    name: Name,
    recordings: Annotated[
        list[int] | None, typer.Option("--recording", metavar="ID", help=f"Erase only this one. {_ID_HELP}")
    ] = None,
) -> None:
    """Erase a person or some of their recordings, and all that was derived from them."""
    (opened := _opened(gallery)).remove(name, recordings or None)
    if recordings and opened.database.namesakes(name):
        say(f"Removed recording {choices(set(recordings))} of {name}.")
    else:
        say(f"Removed {name}.")


def rename(
    gallery: GalleryPath,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
) -> None:
    """Change a person's name."""
    _opened(gallery).rename(old, new)
    say(f"Renamed {old} to {new}.")


def merge(gallery: GalleryPath, name: Name, into: Annotated[str, typer.Argument(metavar="INTO")]) -> None:
    """Make two people one, who has the name INTO and the recordings of both."""
    _opened(gallery).merge(name, into)
    say(f"Merged {name} into {into}.")


def learn(
    gallery: GalleryPath,
    audio: Annotated[
        list[Path], typer.Argument(metavar="AUDIO", parser=given_path, help="Clips of one speaker each, or folders.")
    ],
) -> None:
    """Keep those clips whose speaker is beyond doubt, as more of that person's voice."""
    from earmark.audio.entrance import describe

    opened, failed, passed_over = _opened(gallery), False, False
    for clip in progress(recordings_in(audio), "Learning"):
        try:
            row = (kept := opened.learn(clip)) and opened.database.speaker(kept.speaker_id)
            print(plain(f"{describe(clip)}: {f'learnt as {row.name}' if row else 'not learnt'}"))
            passed_over |= not row
        except AudioError as error:
            say(f"error: {error}")
            failed = True
    if passed_over:
        say("Only new, clear speech whose name is beyond doubt is learnt. To vouch for a clip, use `enroll --force`.")
    raise typer.Exit(int(failed))


def unlearn(
    gallery: GalleryPath, name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this person's.")] = None
) -> None:
    """Erase all that was learnt. Enrolments and corrections stay."""
    say(f"Learnt clips erased: {_opened(gallery).unlearn(name)}.")


def rebuild(gallery: GalleryPath, config: ConfigName = None) -> None:
    """Make all models again from the stored audio, under another config if one is given."""
    (opened := _opened(gallery)).rebuild(config, progress)
    say(f"Rebuilt {gallery}.")
    if config is None and (source := opened.database.setup().get("source")):
        say(f"It used its own copy of {source.decode()} and of any rule files; to take up edits, pass --config.")


def export(gallery: GalleryPath, folder: Annotated[Path, typer.Argument(metavar="FOLDER", parser=given_path)]) -> None:
    """Write everyone's audio to a new folder, which `enroll --from` reads back. It rescues a damaged gallery."""
    from earmark.gallery.export import rescue

    losses = rescue(gallery, folder)
    say(f"Exported {'the rest ' * bool(losses)}to {folder}.")
    raise typer.Exit(int(bool(losses)))
