"""`earmark enroll` and `ignore`: voices into a gallery, from wherever they come."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from earmark.cli.console import ConfigName, GalleryPath, given_path, plain, progress, recordings_in, say
from earmark.cli.label import RecordingId
from earmark.errors import AudioError, ConfigError, DiarisationError, EnrolmentError, GalleryError
from earmark.limits import MINIMUM_SECONDS
from earmark.names import clean_name

if TYPE_CHECKING:
    from earmark.audio.entrance import Audio
    from earmark.gallery.enrolment import Enrolment
    from earmark.gallery.gallery import Gallery

Recordings = Annotated[
    list[Path] | None,
    typer.Argument(metavar="AUDIO", parser=given_path, help="15 to 30 s of speech in all; - is standard input."),
]
Force = Annotated[
    bool, typer.Option("--force", help="You vouch for the voice. A short clip of someone enrolled is a correction.")
]

_WAYS = "NAME AUDIO...; NAME --microphone; NAME --guest LABEL --archive DIR; --from FOLDER_OR_CSV; --rttm FILE AUDIO"
_METER_WIDTH = 20


class Offer(NamedTuple):
    name: str
    audio: Sequence[Audio]
    gender: str | None = None
    source: str | None = None
    ignored: bool = False


def enroll(
    gallery: GalleryPath,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Who is speaking.")] = None,
    audio: Recordings = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", parser=given_path, help="A folder per speaker, or a CSV of file, speaker and perhaps gender."
        ),
    ] = None,
    rttm: Annotated[
        Path | None, typer.Option(metavar="NAMED.rttm", help="Turns that carry names; give their AUDIO and no NAME.")
    ] = None,
    recording: RecordingId = None,
    guest: Annotated[str | None, typer.Option(metavar="LABEL", help="A guest of --archive, in place of AUDIO.")] = None,
    archive: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder that `label --out` wrote.")] = None,
    microphone: Annotated[bool, typer.Option("--microphone", help="Record until there is enough speech.")] = False,
    device: Annotated[str | None, typer.Option(help="The microphone's number, or part of its name.")] = None,
    seconds: Annotated[float, typer.Option(min=1, max=120, help="Of speech to record from the microphone.")] = 20,
    force: Force = False,
    gender: Annotated[str | None, typer.Option(help="female or male. It is estimated if not given.")] = None,
    config: ConfigName = None,
) -> None:
    """Add people to a gallery, or more of their speech. A missing gallery is created."""
    from earmark.audio.manifest import read_manifest

    microphone = microphone or device is not None
    ways = sum(map(bool, (audio, source, rttm, guest, microphone)))
    stray = (gender and (source or rttm)) or (recording and not rttm) or bool(guest) != bool(archive)
    if ways != 1 or stray or (name is None) != bool(source):
        raise typer.BadParameter(f"give one of: {_WAYS}")
    if name is None:
        offers = [
            Offer(each.name, each.files, each.gender, ignored=each.ignored) for each in read_manifest(source or "")
        ]
    elif rttm:
        return _enroll_turns(gallery, Path(name), rttm, recording, config, force)  # the only argument is the audio
    elif guest and archive:
        from earmark.diarisation.archive import guest_speech

        offers = [Offer(clean_name(name), guest_speech(archive, guest), gender, f"{guest} of {archive}")]
    else:
        offers = [Offer(_checked_name(name), recordings_in(audio or []), gender)]
    with enrolling(gallery, config) as opened:
        if microphone:
            offers = [_recorded(opened, offers[0], device, seconds)]
        _enroll_all(opened, offers, force)
    return None


def ignore(
    gallery: GalleryPath,
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the voice, or who is enrolled with it.")],
    audio: Recordings = None,
    undo: Annotated[bool, typer.Option("--undo", help="Name this voice again.")] = False,
    force: Force = False,
) -> None:
    """Name nobody for a voice, such as the robot's own or a newsreader's."""
    from earmark.gallery.gallery import Gallery

    if audio and undo:
        raise typer.BadParameter("--undo takes no recordings")
    if audio:
        with enrolling(gallery, None) as opened:
            _enroll_all(opened, [Offer(_checked_name(name), recordings_in(audio), ignored=True)], force)
    else:
        with Gallery.open(gallery) as opened:
            (opened.unignore if undo else opened.ignore)(name)
    say(f"{name} is {'named again' if undo else 'ignored'}.")


def _checked_name(name: str) -> str:
    if os.path.isfile(name) or name == "-":  # noqa: PTH113 (Path.is_file raises on a name too long for a file)
        raise typer.BadParameter(f"{name} is a file; put the person's NAME before the recordings")
    return clean_name(name)


def _enroll(gallery: Gallery, offer: Offer, force: bool, others: Collection[str]) -> Enrolment:
    from earmark.audio.spectrum import SAMPLE_RATE

    name, audio, gender, source, ignored = offer
    done = gallery.enroll(
        name, audio, SAMPLE_RATE, gender=gender, force=force, source=source, ignored=ignored, apart_from=others
    )
    report(done)
    return done


def _enroll_all(gallery: Gallery, offers: Sequence[Offer], force: bool) -> None:
    """One person's fault does not stop the others."""
    failed, names = False, {offer.name for offer in offers}
    for offer in progress(offers, "Enrolling"):
        try:
            failed |= bool(_enroll(gallery, offer, force, names).left_out)
        except (AudioError, GalleryError) as error:
            say(f"error: {error}")
            failed = True
    if failed:
        raise typer.Exit(1)


def _enroll_turns(
    gallery: Path, audio: Path, rttm: Path, recording: str | None, config: str | None, force: bool
) -> None:
    """Someone who says too little is skipped: that is usual in a meeting, and a failure only if all do."""
    from earmark.diarisation import speech_by_speaker
    from earmark.diarisation.labelling import is_guest
    from earmark.diarisation.rttm import turns_for
    from earmark.diarisation.turns import is_placeholder

    turns = turns_for(audio, rttm, recording)[1]
    for turn in turns:
        try:
            clean_name(str(turn.speaker))
        except GalleryError as error:
            raise DiarisationError(f"{turn.origin}: {error}") from error
    people, enrolled = speech_by_speaker(audio, turns, force=force), False
    with enrolling(gallery, config) as opened:
        for name, samples in progress(list(people.items()), "Enrolling"):
            try:
                if is_guest(name) or (is_placeholder(name) and not force):
                    raise EnrolmentError(f"{name}: that is nobody's name; put theirs in {rttm}")
                _enroll(opened, Offer(name, [samples], source=str(audio)), force, people.keys())
                enrolled = True
            except EnrolmentError as error:
                say(f"skipped {error}")
    if not enrolled:
        raise DiarisationError(f"{rttm}: nobody was enrolled; give turns in which a named person speaks alone for 3 s")


def _recorded(gallery: Gallery, offer: Offer, device: str | None, wanted: float) -> Offer:
    from earmark.audio.spectrum import SAMPLE_RATE
    from earmark.gallery.enrolment import known_gender
    from earmark.live.recorder import record_speech
    from earmark.live.sources import microphone

    def show(seconds: float) -> None:
        if sys.stderr.isatty():
            bar = ("#" * int(_METER_WIDTH * min(1, seconds / wanted))).ljust(_METER_WIDTH, ".")
            print(
                f"\r[{bar}] {seconds:4.1f} of {wanted:g} s", end="\n" * (seconds >= wanted), file=sys.stderr, flush=True
            )

    # What is sure to be refused is refused before anyone talks.
    known_gender(ensemble := gallery.ensemble(), offer.name, offer.gender)
    if wanted < MINIMUM_SECONDS and not gallery.database.find(offer.name):
        raise EnrolmentError(f"{offer.name}: a new person needs {MINIMUM_SECONDS:g} s of speech; raise --seconds")
    with closing(microphone(SAMPLE_RATE, 1, device)) as chunks:
        first = next(chunks)
        say(f"Talk as you usually do. Recording stops after {wanted:g} s of speech; Ctrl-C keeps nothing.")
        speech = record_speech(chain([first], chunks), ensemble.estimator, wanted, show)
    return offer._replace(audio=[speech], source="the microphone")


@contextmanager
def enrolling(path: Path, config: str | None) -> Iterator[Gallery]:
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


def report(enrolment: Enrolment) -> None:
    if enrolment.correction:
        print(plain(f"{enrolment.name}: {enrolment.added_seconds:.1f} s of speech enrolled as a correction"))
        return
    total = f", {enrolment.total_seconds:.1f} s in all" if enrolment.total_seconds > enrolment.added_seconds else ""
    advice = "that is enough" if enrolment.enough else "15 to 30 s is recommended, so add more if you can"
    print(plain(f"{enrolment.name}: {enrolment.added_seconds:.1f} s of speech enrolled{total}; {advice}"))
