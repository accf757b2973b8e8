"""Commands that change or list who is in a gallery."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.console import AsJson, GalleryPath, plain, print_table, progress, say
from earmark.cli.label import RecordingId
from earmark.errors import AudioError, ConfigError, EnrolmentError, GalleryError
from earmark.gallery.database import Database
from earmark.gallery.listing import listing
from earmark.names import clean_name

if TYPE_CHECKING:
    from earmark.gallery.enrolment import Enrolment
    from earmark.gallery.gallery import Gallery

ConfigName = Annotated[str | None, typer.Option(metavar="PRESET_OR_FILE", help="A preset or a config file.")]


def enroll(
    gallery: GalleryPath,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Who is speaking.")] = None,
    audio: Annotated[list[Path] | None, typer.Argument(metavar="AUDIO...", help="15 to 30 s of speech in all.")] = None,
    source: Annotated[
        Path | None, typer.Option("--from", help="A folder per speaker, or a CSV of file, speaker and perhaps gender.")
    ] = None,
    rttm: Annotated[
        Path | None, typer.Option(metavar="NAMED.rttm", help="Turns that carry names; give their AUDIO and no NAME.")
    ] = None,
    recording: RecordingId = None,
    guest: Annotated[str | None, typer.Option(metavar="LABEL", help="A guest of --archive, in place of AUDIO.")] = None,
    archive: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder that `label --out` wrote.")] = None,
    gender: Annotated[str | None, typer.Option(help="female or male. It is estimated if not given.")] = None,
    config: ConfigName = None,
) -> None:
    """Add people to a gallery, or more of their speech. A missing gallery is created."""
    from earmark.audio.manifest import Speaker, audio_files, read_manifest

    if guest or archive:
        if not (guest and archive and name) or audio or source or rttm or recording:
            raise typer.BadParameter("give NAME --guest LABEL --archive DIR, and no recordings")
        return _enroll_guest(gallery, name, guest, archive, gender, config)
    if rttm and name and not (audio or source or gender):
        return _enroll_turns(gallery, Path(name), rttm, recording, config)  # the only argument is the audio
    if rttm or recording:
        raise typer.BadParameter("give --rttm NAMED.rttm with one AUDIO, and without NAME, --from or --gender")
    if source and not (name or gender):
        people = read_manifest(source)
    elif name is not None and audio and not source:
        if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on a name that is too long for a file)
            raise typer.BadParameter(f"{name} is a file; put the person's NAME before the recordings")
        people = [Speaker(name, audio_files(audio), gender)]
    else:
        raise typer.BadParameter("give NAME AUDIO..., --from FOLDER_OR_CSV, or --rttm NAMED.rttm AUDIO")
    failed = False
    with enrolling(gallery, config) as opened:
        for person in progress(people, "Enrolling"):
            try:
                report(opened.enroll(person.name, person.files, gender=person.gender))
            except (AudioError, GalleryError) as error:
                say(f"error: {error}")
                failed = True
    raise typer.Exit(int(failed))


def _enroll_guest(gallery: Path, name: str, guest: str, archive: Path, gender: str | None, config: str | None) -> None:
    from earmark.audio.spectrum import SAMPLE_RATE
    from earmark.diarisation.archive import guest_speech

    speech = guest_speech(archive, guest)
    with enrolling(gallery, config) as opened:
        report(opened.enroll(name, speech, SAMPLE_RATE, gender=gender))


def _enroll_turns(gallery: Path, audio: Path, rttm: Path, recording: str | None, config: str | None) -> None:
    """Someone who says too little is skipped: that is usual in a meeting, and a failure only if all do."""
    from earmark.audio.spectrum import SAMPLE_RATE
    from earmark.diarisation import DiarisationError, speech_by_speaker
    from earmark.diarisation.rttm import turns_for

    turns = turns_for(audio, rttm, recording)[1]
    for turn in turns:
        try:
            clean_name(str(turn.speaker))
        except GalleryError as error:
            raise DiarisationError(f"{turn.origin}: {error}") from error
    people, enrolled = list(speech_by_speaker(audio, turns).items()), False
    with enrolling(gallery, config) as opened:
        for name, samples in progress(people, "Enrolling"):
            try:
                report(opened.enroll(name, [samples] if len(samples) else [], SAMPLE_RATE))
                enrolled = True
            except EnrolmentError as error:
                say(f"skipped {error}")
    if not enrolled:
        raise DiarisationError(f"{rttm}: nobody was enrolled; give turns in which someone speaks alone for 3 s or more")


def _opened(path: Path) -> "Gallery":
    from earmark.gallery.gallery import Gallery

    return Gallery.open(path)


@contextmanager
def enrolling(path: Path, config: str | None) -> Iterator["Gallery"]:
    """The gallery, created if need be. One that was created here and stays empty is not left behind."""
    from earmark.config.setup import Setup
    from earmark.gallery.gallery import Gallery
    from earmark.gallery.storage import pack

    with Gallery.create(path, config or "default", exist_ok=True) as gallery:
        wanted, kept = config and pack(Setup.load(config, gallery.registry)), gallery.database.setup()
        if wanted and any(wanted.get(key) != kept.get(key) for key in ("preset", "config")):
            raise ConfigError(f"{path}: it has another config; drop --config, or change it with `earmark rebuild`")
        try:
            yield gallery
        finally:
            gallery.database.delete_if_unused()


def report(enrolment: "Enrolment") -> None:
    total = f", {enrolment.total_seconds:.1f} s in all" if enrolment.total_seconds > enrolment.added_seconds else ""
    advice = "that is enough" if enrolment.enough else "15 to 30 s is recommended, so add more if you can"
    print(plain(f"{enrolment.name}: {enrolment.added_seconds:.1f} s of speech enrolled{total}; {advice}"))


def speakers(gallery: GalleryPath, as_json: AsJson = False) -> None:
    """List who is enrolled."""
    people = listing(Database(gallery))
    if as_json:
        print(json.dumps(people))
    else:
        lines = [(p["name"], f"{p['seconds']:.1f} s", str(p["recordings"]), p["gender"] or "") for p in people]
        print_table(("name", "speech", "recordings", "stated gender"), lines)


def remove(gallery: GalleryPath, name: str) -> None:
    """Erase a person, their audio and all that was derived from it."""
    _opened(gallery).remove(name)
    say(f"Removed {name}.")


def rename(gallery: GalleryPath, old: str, new: str) -> None:
    """Change a person's name."""
    _opened(gallery).rename(old, new)
    say(f"Renamed {old} to {new}.")


def rebuild(gallery: GalleryPath, config: ConfigName = None) -> None:
    """Make all models again from the stored audio, under another config if one is given."""
    _opened(gallery).rebuild(config, progress)
    say(f"Rebuilt {gallery}.")


def export(gallery: GalleryPath, folder: Path) -> None:
    """Write everyone's audio to a new folder, which `enroll --from` reads back."""
    _opened(gallery).export(folder)
    say(f"Exported to {folder}.")
