"""Finds plugins, presets and trained parameters through the `earmark` entry-point group."""

import inspect
import linecache
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import get_args

import pluggy
from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError

from earmark.arrays import digest
from earmark.errors import ConfigError, PluginError, choices
from earmark.plugin import hooks
from earmark.plugin.contracts import Calibration, Classifier, ConditionEstimator, Feature, Fusion, Gate, Output, Plugin
from earmark.plugin.diariser import Diariser
from earmark.plugin.guard import in_one_line

KINDS = (Feature, Classifier, Calibration, Fusion, Gate, ConditionEstimator, Diariser)

_DATA = ("presets", "rules", "trained")


@dataclass(frozen=True)
class Entry:
    plugin: type[Plugin]
    package: str
    release: str
    """The package's version. A gallery rebuilds its models when this changes."""
    code: str
    """A digest of the plugin's module, which does the same while an installed plugin is being edited."""

    @property
    def origin(self) -> str:
        return f"{self.plugin.__module__}.{self.plugin.__qualname__} ({self.package})"


class Registry:
    """The plugins that a config may name. `points` restricts it to those entry points."""

    def __init__(self, points: Iterable[EntryPoint] | None = None) -> None:
        self.entries: list[Entry] = []
        self._failures: list[str] = []
        self._folders: list[tuple[str, Path]] = []
        for point in entry_points(group="earmark") if points is None else points:
            package, release = (point.dist.name, point.dist.version) if point.dist else (point.module, "")
            try:
                self._load(point, package, release)
            except (Exception, SystemExit) as error:  # one broken package must not stop the rest
                self._failures.append(f"{point.name} ({package}) failed to load: {in_one_line(error)}")

    def _load(self, point: EntryPoint, package: str, release: str) -> None:
        # A manager for each entry point: a shared one would skip a second point of the same name in silence.
        manager = pluggy.PluginManager("earmark")
        manager.add_hookspecs(hooks)
        manager.register(module := point.load())
        try:
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise PluginError(f"{error}; the hooks are register_plugins and register_data") from error
        if not manager.get_hookcallers(module):
            raise PluginError(f"{point.value} has no function marked with @earmark.hookimpl")
        plugins: list[type[Plugin]] = []
        folders: list[tuple[str, Path]] = []
        manager.hook.register_plugins(register=plugins.append)
        manager.hook.register_data(register=lambda kind, folder: folders.append(_vetted_folder(kind, Path(folder))))
        self.entries += [Entry(vetted(plugin), package, release, _code_of(plugin)) for plugin in plugins]
        self._folders += folders

    def register[P: Plugin](self, plugin: type[P]) -> type[P]:
        """Add a class that no package announces. Defining it again, as notebooks do, replaces it."""
        if any(entry.plugin is plugin for entry in self.entries):
            return plugin
        # Such a class has no release to tell its edits apart, so no stored model is trusted for it.
        new = Entry(vetted(plugin), "unpackaged", uuid.uuid4().hex[:8], code="")
        same = new.package, plugin.kind, plugin.name
        self.entries = [old for old in self.entries if (old.package, old.plugin.kind, old.plugin.name) != same]
        self.entries.append(new)
        return plugin

    def find(self, kind: str, name: str) -> Entry:
        of_kind = [entry for entry in self.entries if entry.plugin.kind == kind]
        found = [entry for entry in of_kind if entry.plugin.name.casefold() == name.strip().casefold()]
        if len(found) > 1:
            raise _clash([entry.origin for entry in found], kind, name)
        if not found:
            broken = "".join(f". {failure}" for failure in self._failures)
            valid = choices({entry.plugin.name for entry in of_kind})
            raise ConfigError(f"no {kind} plugin {name!r} is installed; install it, or choose from {valid}{broken}")
        build_options(found[0].plugin)
        return found[0]

    def folders(self, kind: str) -> list[Path]:
        """Those that are registered for "presets", "rules" or "trained" parameters."""
        return [folder for of, folder in self._folders if of == kind]

    def data(self, kind: str) -> dict[str, Path]:
        """The "presets" or the sets of "rules" in those folders, by name."""
        paths = [path for folder in self.folders(kind) for path in sorted(folder.glob("[!_.]*"))]
        found: dict[str, Path] = {}
        for path in paths:
            name = path.stem.casefold() if kind == "presets" else path.stem
            is_one = path.suffix.casefold() == ".toml" or (kind == "rules" and path.is_dir())
            if is_one and found.setdefault(name, path) != path:
                raise _clash([str(found[name]), str(path)], kind, name)
        return found

    def problems(self) -> list[str]:
        """Each entry point that failed to load, each name that is claimed twice, and options that cannot be built."""
        names = dict.fromkeys((entry.plugin.kind, entry.plugin.name.casefold()) for entry in self.entries)
        problems = list(self._failures)
        look_ups: list[Callable[[], object]] = [partial(self.find, *name) for name in names]
        for look_up in look_ups + [partial(self.data, kind) for kind in ("presets", "rules")]:
            try:
                look_up()
            except PluginError as problem:
                problems.append(str(problem))
        return problems


def _code_of(plugin: type[Plugin]) -> str:
    linecache.checkcache(file := getattr(inspect.getmodule(plugin), "__file__", ""))
    return digest(linecache.getlines(file))


def _clash(claimants: list[str], kind: str, name: str) -> PluginError:
    return PluginError(f"{' and '.join(claimants)} each claim the {kind} name {name!r}; uninstall or rename one")


def _vetted_folder(kind: str, folder: Path) -> tuple[str, Path]:
    if kind not in _DATA:
        raise PluginError(f"{kind!r} is not a kind of data; choose from {choices(_DATA)}")
    if not folder.is_dir():
        raise PluginError(f"its {kind} folder {folder} is missing; list it as package data")
    return kind, folder


def vetted(plugin: type[Plugin]) -> type[Plugin]:
    """The class, if it has all that its contract asks for."""
    if not (isinstance(plugin, type) and issubclass(plugin, KINDS)):
        raise PluginError(f"{plugin!r} is not a subclass of one of {choices(kind.__name__ for kind in KINDS)}")
    if not (isinstance(name := getattr(plugin, "name", None), str) and name and name == name.strip()):
        raise PluginError(f'{plugin.__name__} has no usable name; give the class a line such as name = "mine"')
    if inspect.isabstract(plugin):
        raise PluginError(f"{plugin.__name__} must define {choices(plugin.__abstractmethods__)}")
    if not (isinstance(plugin.Options, type) and issubclass(plugin.Options, BaseModel)):
        raise PluginError(f"{plugin.__name__}.Options is not a pydantic model; derive it from earmark.Options")
    if getattr(plugin, "output", "frames") not in get_args(Output):
        raise PluginError(f"{plugin.__name__}.output must be one of {choices(get_args(Output))}")
    return plugin


def build_options(plugin: type[Plugin]) -> None:
    """Pydantic reads their annotations only now. For every plugin at discovery, that would slow each start."""
    where = f"{plugin.kind} {plugin.name!r}: Options"
    try:
        plugin.Options.model_rebuild()
    except PydanticUndefinedAnnotation as error:
        raise PluginError(f"{where}: {error.message}; import it in the module, and not under TYPE_CHECKING") from error
    except PydanticUserError as error:
        cause = error.message.partition(". ")[0]
        raise PluginError(f"{where}: {cause}; use the types that TOML has, such as float and list[str]") from error


@cache
def default_registry() -> Registry:
    """Every installed plugin, discovered at first use."""
    return Registry()


def register[P: Plugin](plugin: type[P]) -> type[P]:
    """Make a plugin class known to this process without packaging it. Also works as a decorator."""
    return default_registry().register(plugin)
