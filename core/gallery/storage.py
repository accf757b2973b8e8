"""How a config, people and their models go into a gallery's file and come out of it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from safetensors import SafetensorError

from earmark.arrays import Array, Arrays
from earmark.audio.flac import from_flac
from earmark.config.schema import Setup
from earmark.errors import GalleryError
from earmark.fitting.store import Person, Store, from_bytes, to_bytes
from earmark.gallery.database import Database, SpeakerRow
from earmark.progress import Progress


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
    seconds = {speaker: total for speaker, (_, total) in database.totals().items()}
    return [Person(*row, partial(audio_of, database, row), seconds.get(row.id, 0)) for row in database.speakers()]


class GalleryStore(Store):
    """Keeps its cache in the gallery, for as long as the gallery stays at `revision`."""

    def __init__(
        self, trained: Mapping[str, Path | bytes], progress: Progress, database: Database, revision: int
    ) -> None:
        super().__init__(trained, progress)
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

    def tidy(self, keys: tuple[str, ...]) -> None:
        """If models had to be made, drop those that they replace."""
        if self.cache:
            self._write(lambda: self._database.forget_models_except(keys))

    def _write(self, write: Callable[[], None]) -> None:
        # A gallery that is read-only or full still answers, from what is fitted in memory.
        with suppress(GalleryError), self._database.transaction():
            if self._database.revision() == self._revision:  # or it may derive from someone just removed
                write()
