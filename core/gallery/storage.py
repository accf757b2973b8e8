"""How a config, people and their models go into a gallery's file and come out of it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from safetensors import SafetensorError

from earmark.arrays import Array, Arrays, from_bytes, to_bytes
from earmark.audio.flac import from_flac
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.errors import GalleryError
from earmark.fitting.cache import Cache
from earmark.fitting.enrolment import profile_key
from earmark.fitting.people import Person
from earmark.gallery.database import Database, SpeakerRow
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


def audio_of(database: Database, row: SpeakerRow) -> list[Array]:
    source = f"{database.path}: a recording of {row.name!r}"
    return [from_flac(recording.flac, source) for recording in database.recordings(row.id)]


def people(database: Database) -> list[Person]:
    return [Person(*row, partial(audio_of, database, row)) for row in database.speakers()]


class GalleryCache(Cache):
    """Keeps its entries in the gallery, for as long as the gallery stays at `revision`. With None it only reads."""

    def __init__(self, database: Database, revision: int | None = None, progress: Progress = silent) -> None:
        super().__init__(progress)
        self._database, self._revision = database, revision

    def load(self, key: str) -> dict[int | None, Arrays]:
        found = super().load(key)
        for owner, data in self._database.cached(key).items():
            with suppress(SafetensorError):  # a damaged model is made again
                found[owner] = from_bytes(data)
        return found

    def save(self, key: str, owner: int | None, arrays: Arrays, *, shared: bool) -> None:
        super().save(key, owner, arrays, shared=shared)
        self._write(lambda: self._database.cache(key, owner, to_bytes(arrays), shared=shared))

    def tidy(self, ensemble: Ensemble) -> None:
        """If models had to be made, drop those that they replace."""
        keys = profile_key(ensemble), *(member.key for member in ensemble.members)
        if self.entries:
            self._write(lambda: self._database.forget_models_except(keys))

    def _write(self, write: Callable[[], None]) -> None:
        if self._revision is None:
            return
        # A gallery that is read-only or full still answers, from what is fitted in memory.
        with suppress(GalleryError), self._database.transaction():
            if self._database.revision() == self._revision:  # or it may derive from someone just removed
                write()
