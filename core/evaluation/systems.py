"""What is measured: a gallery as it is, and perhaps its people under another config or other rules."""

from dataclasses import dataclass
from pathlib import Path

from earmark.config.ensemble import Ensemble
from earmark.config.schema import Setup
from earmark.documents import StrPath
from earmark.fitting.preparation import Preparation
from earmark.fitting.store import Store
from earmark.fuzzy.inference import RuleSet
from earmark.gallery.gallery import Gallery
from earmark.gallery.storage import GalleryStore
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
    identifier = gallery.identifier(progress)
    ensemble = identifier.ensemble
    label = _label(ensemble.setup.source.removeprefix(f"{gallery.path} (").removesuffix(")"), gallery.rules)
    return System(label, identifier, _groups(_preparation(gallery, ensemble, progress)))


def alternative(
    gallery: Gallery, first: System, config: StrPath | None, rules: StrPath | None, progress: Progress
) -> System:
    """The same people, fitted in memory: the gallery does not change."""
    rules = rules if rules is None or isinstance(rules, str) else Path(rules)
    if config is None:
        ensemble = Ensemble(first.identifier.ensemble.setup, gallery.registry, rules)
        swapped = RuleSet(ensemble.rule_files, ensemble.weights, Store(ensemble.trained), ensemble.noise)
        return System(f"rules {rules}", first.identifier.with_rules(swapped), first.groups)
    ensemble = Ensemble(Setup.load(config, gallery.registry), gallery.registry, rules, fetch=True)
    preparation = _preparation(gallery, ensemble, progress)
    return System(_label(str(config), rules), preparation.identifier(gallery.stranger_rate), _groups(preparation))


def _label(config: str, rules: StrPath | None) -> str:
    return config if rules is None else f"{config}, rules {rules}"


def _preparation(gallery: Gallery, ensemble: Ensemble, progress: Progress) -> Preparation:
    # No gallery is at revision -1, so this store reads the gallery's models and never writes.
    return Preparation(ensemble, gallery.people(), GalleryStore(ensemble.trained, progress, gallery.database, -1))


def _groups(preparation: Preparation) -> dict[str, str]:
    gate, groups = preparation.ensemble.gate, preparation.groups()
    if gate is None or groups is None:
        return {}
    return {person.name: gate.group(each) for person, each in zip(preparation.people, groups, strict=True)}
