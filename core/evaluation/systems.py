"""What is measured: a gallery as it is, and perhaps its people under another config or other rules."""

from dataclasses import dataclass
from pathlib import Path

from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.documents import StrPath
from earmark.errors import GalleryError
from earmark.fitting.cache import Cache
from earmark.fitting.fit import fit
from earmark.gallery.gallery import Gallery
from earmark.gallery.storage import GalleryCache
from earmark.progress import Progress
from earmark.scoring.identifier import Identifier


@dataclass(frozen=True)
class System:
    label: str
    identifier: Identifier
    groups: dict[str, str]
    """The gate's group for each enrolled name: as stated, or as estimated at enrolment."""

    @property
    def members(self) -> list[str]:
        return list(self.identifier.ensemble.weights)


def as_it_is(gallery: Gallery, progress: Progress) -> System:
    ensemble = gallery.ensemble()
    label = _label(ensemble.setup.source.removeprefix(f"{gallery.path} (").removesuffix(")"), gallery.rules)
    return _system(label, gallery, ensemble, GalleryCache(gallery.database, gallery.database.revision(), progress))


def alternative(gallery: Gallery, config: StrPath | None, rules: StrPath | None, progress: Progress) -> System:
    """The same people, fitted in memory: the gallery does not change."""
    rules = rules if rules is None or isinstance(rules, str) else Path(rules)
    setup = gallery.ensemble().setup if config is None else Setup.load(config, gallery.registry)
    ensemble = Ensemble(setup, gallery.registry, rules, fetch=config is not None)
    label = f"rules {rules}" if config is None else _label(str(config), rules)
    return _system(label, gallery, ensemble, GalleryCache(gallery.database, progress=progress))


def _label(config: str, rules: StrPath | None) -> str:
    return config if rules is None else f"{config}, rules {rules}"


def _system(label: str, gallery: Gallery, ensemble: Ensemble, cache: Cache) -> System:
    if not (people := gallery.people()):
        raise GalleryError(f"{gallery.path}: nobody is enrolled; enrol someone first")
    identifier = fit(ensemble, people, cache, stranger_rate=gallery.stranger_rate, every_member=True)
    groups = map(ensemble.gate.group, identifier.groups) if ensemble.gate else ()
    return System(label, identifier, dict(zip(identifier.names, groups, strict=False)))
