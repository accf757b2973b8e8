"""Making every model of a gallery again from its audio."""

from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.documents import StrPath
from earmark.fitting.cache import Cache
from earmark.fitting.fit import fit
from earmark.gallery import storage
from earmark.gallery.database import Database
from earmark.gallery.sealing import seal
from earmark.plugin.registry import Registry
from earmark.progress import Progress


def rebuild(database: Database, registry: Registry, config: StrPath | None, progress: Progress) -> None:
    setup = storage.unpack(database) if config is None else Setup.load(config, registry)
    ensemble, changes = Ensemble(setup, registry, fetch=True), database.last_changes()
    # In memory first: a config that cannot be fitted must not replace one that works.
    cache = Cache(progress)
    if people := storage.people(database, database.speakers()):
        fit(ensemble, people, cache)

    def write() -> None:
        unchanged = database.last_changes() == changes
        database.replace_setup(database.setup() if config is None else storage.pack(setup))
        for key, entries in cache.entries.items() if unchanged else ():
            for owner, arrays in entries.items():
                database.cache(key, owner, seal(arrays), shared=key in cache.shared_keys)

    database.apply(write)
