"""How a config, people and their models go into a gallery's file and come out of it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from earmark.arrays import Array, Arrays
from earmark.audio.flac import from_flac
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.errors import GalleryError
from earmark.fitting.cache import Cache
from earmark.fitting.enrolment import profile_key
from earmark.fitting.people import LaterClip, Person
from earmark.gallery.database import Database, Kind, Recording, SpeakerRow
from earmark.gallery.file import DamageError
from earmark.gallery.schema import VOICEPRINT
from earmark.gallery.sealing import seal, unseal
from earmark.progress import Progress, silent


def pack(setup: Setup) -> dict[str, bytes]:
    if setup.text is None:
        return {"preset": setup.source.encode()}
    texts = {"source": Path(setup.source).name, "config": setup.text, "folder": setup.folder}
    texts |= {f"rules/{Path(source).name}": text for source, text in setup.rule_files.items()}
    trained = {f"background/{key}": content for key, content in setup.background.items()}
    return {name: text.encode() for name, text in texts.items()} | trained


def unpack(database: Database) -> Setup:
    files = database.setup()
    try:
        if "preset" in files:
            return Setup(files["preset"].decode())
        return Setup(
            f"{database.path} ({files['source'].decode()})",
            files["config"].decode(),
            files["folder"].decode(),
            {name: content.decode() for name, content in files.items() if name.startswith("rules/")},
            {name.partition("/")[2]: content for name, content in files.items() if name.startswith("background/")},
        )
    except (KeyError, UnicodeDecodeError) as error:
        raise GalleryError(f"{database.path}: its config is damaged; `earmark rebuild --config` replaces it") from error


def samples_of(database: Database, row: SpeakerRow, recording: Recording) -> Array:
    return from_flac(database.flac(recording.id), f"{database.path}: recording {recording.id} of {row.name!r}")


def enrolled_audio(database: Database, row: SpeakerRow) -> list[Array]:
    return [samples_of(database, row, each) for each in database.recordings(row.id) if each.kind is Kind.ENROLMENT]


def later_clips(database: Database, row: SpeakerRow, recordings: Iterable[Recording]) -> list[LaterClip]:
    return [
        LaterClip(each.digest, each.seconds, each.kind is Kind.LEARNT, partial(samples_of, database, row, each))
        for each in recordings
        if each.kind is not Kind.ENROLMENT
    ]


def people(database: Database, rows: Sequence[SpeakerRow]) -> list[Person]:
    later = defaultdict(list)
    for recording in database.recordings(rows[0].id) if len(rows) == 1 else database.later_recordings():
        later[recording.speaker_id].append(recording)

    def digests(speaker: int) -> list[str]:
        return [each.digest for each in database.recordings(speaker)]

    def person(row: SpeakerRow) -> Person:
        clips = later_clips(database, row, later[row.id]) if row.id in later else ()
        audio = partial(enrolled_audio, database, row)
        return Person(row.id, row.name, row.gender, audio, clips, bool(row.ignored), partial(digests, row.id))

    return list(map(person, rows))


def own_entries(database: Database, speaker: int) -> dict[str, Arrays]:
    """What is cached of one person alone, as far as it can be read."""
    with suppress(DamageError):
        return unseal(database.cached_of(speaker).items())
    return {}


class GalleryCache(Cache):
    """Keeps its entries in the gallery, for as long as the gallery stays at `revision`. With None it only reads."""

    def __init__(self, database: Database, revision: int | None = None, progress: Progress = silent) -> None:
        super().__init__(progress)
        self._database, self._revision = database, revision

    def load(self, key: str) -> dict[int | None, Arrays]:
        return super().load(key) | self._read(key)[0]

    def _read(self, key: str, speakers: Iterable[int] | None = None) -> tuple[dict[int | None, Arrays], bool]:
        """The entries of everyone or of these, and whether any is shared."""
        try:
            rows = self._database.cached(key, speakers)
        except DamageError:
            if self._revision is not None:
                self._database.heal()
            return {}, False
        found = unseal((owner, sealed) for owner, _, sealed in rows)
        return found, any(shared for _, shared, _ in rows)

    def save(self, key: str, owner: int | None, arrays: Arrays, *, shared: bool) -> None:
        super().save(key, owner, arrays, shared=shared)
        self._write(lambda: self._database.cache(key, owner, seal(arrays), shared=shared))

    def tidy(self, ensemble: Ensemble) -> None:
        """If models had to be made, drop those that they replace."""
        keys = profile_key(ensemble), *(member.key for member in ensemble.members)
        if self.entries:
            self._write(lambda: self._database.forget_models_except(VOICEPRINT, keys))

    def _write(self, write: Callable[[], None]) -> None:
        if self._revision is None:
            return
        # A gallery that is read-only or full still answers, from what is fitted in memory.
        with suppress(GalleryError), self._database.transaction():
            if self._database.revision() == self._revision:  # or it may derive from someone just removed
                write()
