"""Finds plugins, presets and trained parameters through the `earmark` entry-point group."""

import inspect
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar

import pluggy

from earmark import hooks
from earmark.contracts import KINDS, Plugin
from earmark.errors import ConfigError, PluginError, choices

P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class Entry:
    plugin: type[Plugin]
    package: str
    release: str
    """The package's version. A gallery rebuilds its models when this changes."""

    @property
    def origin(self) -> str:
        return f"{self.plugin.__module__}.{self.plugin.__qualname__} ({self.package})"


class Registry:
    """The plugins that a config may name. `points` restricts it to those entry points."""

    def __init__(self, points: Iterable[EntryPoint] | None = None) -> None:
        self.entries: list[Entry] = []
        self.failures: dict[str, str] = {}
        self._folders: list[tuple[str, Path]] = []
        for point in entry_points(group="earmark") if points is None else points:
            package, release = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
            try:
                self._load(point, package, release)
            except (Exception, SystemExit) as error:  # one broken package must not stop the rest
                self.failures[f"{point.name} ({package})"] = f"{type(error).__name__}: {error}"

    def _load(self, point: EntryPoint, package: str, release: str) -> None:
        # A manager for each entry point: a shared one would skip a second point of the same name in silence.
        manager = pluggy.PluginManager("earmark")
        manager.add_hookspecs(hooks)
        manager.register(module := point.load())
        manager.check_pending()
        if not manager.get_hookcallers(module):
            raise PluginError(f"{point.value} has no function marked with @earmark.hookimpl")
        plugins: list[type[Plugin]] = []
        manager.hook.register_plugins(register=plugins.append)
        manager.hook.register_data(register=lambda kind, folder: self._folders.append((kind, Path(folder))))
        self.entries += [Entry(_vetted(plugin), package, release) for plugin in plugins]

    def register(self, plugin: type[P]) -> type[P]:
        """Add a class that no package announces. Defining it again, as notebooks do, replaces it."""
        # Such a class has no release to tell its edits apart, so no stored model is trusted for it.
        new = Entry(_vetted(plugin), "unpackaged", uuid.uuid4().hex[:8])
        self.entries = [old for old in self.entries if (old.origin, old.plugin.name) != (new.origin, plugin.name)]
        self.entries.append(new)
        return plugin

    def find(self, kind: str, name: str) -> Entry:
        of_kind = [entry for entry in self.entries if entry.plugin.kind == kind]
        found = [entry for entry in of_kind if entry.plugin.name.casefold() == name.strip().casefold()]
        if len(found) > 1:
            both = " and ".join(entry.origin for entry in found)
            raise PluginError(f"{both} each claim the {kind} name {name!r}; uninstall or rename one")
        if not found:
            broken = "".join(f". {source} failed to load: {why}" for source, why in self.failures.items())
            valid = choices({entry.plugin.name for entry in of_kind})
            raise ConfigError(f"no {kind} plugin {name!r} is installed; install it, or choose from {valid}{broken}")
        return found[0]

    def data(self, kind: str) -> dict[str, Path]:
        """What the registered folders of "presets", "rules" or "trained" parameters hold, by name."""
        paths = [path for of, folder in self._folders if of == kind for path in sorted(folder.iterdir())]
        return {path.stem: path for path in paths if not path.name.startswith(("_", "."))}


def _vetted(plugin: type[Plugin]) -> type[Plugin]:
    if not (isinstance(plugin, type) and issubclass(plugin, KINDS)):
        raise PluginError(f"{plugin!r} is not a subclass of one of {choices(kind.__name__ for kind in KINDS)}")
    if not isinstance(getattr(plugin, "name", None), str):
        raise PluginError(f'{plugin.__name__} has no name; give the class a line such as name = "mine"')
    if inspect.isabstract(plugin):
        raise PluginError(f"{plugin.__name__} must define {choices(plugin.__abstractmethods__)}")
    return plugin


@cache
def default_registry() -> Registry:
    """Every installed plugin, discovered at first use."""
    return Registry()


def register(plugin: type[P]) -> type[P]:
    """Make a plugin class known to this process without packaging it. Also works as a decorator."""
    return default_registry().register(plugin)
