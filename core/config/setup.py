"""A config together with the user's own files that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from earmark import limits
from earmark.config.bundles import file_name, read_bundle
from earmark.config.choices import Chooser
from earmark.config.schema import Config
from earmark.documents import StrPath, parse_toml, read_text, user_path, validate, word, write_file
from earmark.errors import ConfigError, choices, warn
from earmark.fuzzy.files import ADAPTATION, is_shipped, read_rule_folder, toml_files
from earmark.plugin.registry import Registry

Table = dict[str, Any]
BACKGROUND = "background"
"""The folder of a written config's bundle."""


@dataclass(frozen=True)
class Setup:
    """All that a gallery needs to keep of a config, by content."""

    source: str
    """A preset's name, or the name of the file, for messages."""
    text: str | None = None
    """None for a preset, which is read afresh so that upgrades apply."""
    folder: str = "."
    """What relative paths in plugin options start from."""
    rule_files: Mapping[str, str] = field(default_factory=dict)
    background: Mapping[str, bytes] = field(default_factory=dict)
    """The files of the config's own bundle."""

    @classmethod
    def load(cls, config: StrPath, registry: Registry) -> Setup:
        """From a preset's name or the path of a config file."""
        path, presets = user_path(config), registry.data("presets")
        if isinstance(config, str) and config.casefold() in presets:
            if "background" in (preset := cls(config.casefold())).table(registry):
                warn(f'preset {config!r}: its `background` is not read; register the bundle as "trained" data instead')
            return preset
        if not path.is_file():
            raise ConfigError(f"{config}: neither a config file nor a preset; the presets are {choices(presets)}")
        text, folder = _self_contained(path, registry, ()), path.resolve().parent
        parsed = cls(str(path), text).parse(registry)
        rule_files, background = {}, {}
        if parsed.rules and not _is_shipped(parsed.rules, folder, registry):
            rule_files = read_rule_folder(folder / user_path(parsed.rules), registry, f"{path}: rules: ")
        if parsed.background and not (background := read_bundle(folder / user_path(parsed.background))):
            raise ConfigError(f"{path}: background: no models in {parsed.background!r}; `earmark train` makes them")
        return cls(str(path), text, str(folder), rule_files, background)

    def table(self, registry: Registry) -> Table:
        """The config as one table, with the preset that it extends merged in."""
        table = _parsed(preset_text(self.source, registry) if self.text is None else self.text, self.source)
        if "extends" not in table:
            return table
        try:
            merged = _merged(Setup(str(table.pop("extends"))).table(registry), table)
        except ConfigError as error:
            raise ConfigError(f"{self.source}: extends: {error}") from error
        return _without_dropped(merged)

    def parse(self, registry: Registry) -> Config:
        return validate(Config, self.table(registry), f"{self.source}: ", ConfigError)

    def write(self, folder: Path, registry: Registry) -> Path:
        """As a config file with its rules and bundle beside it, in a folder that can be moved as a whole."""
        table = Chooser(registry, self.source, Path(self.folder)).anchored(self.table(registry))
        if self.rule_files:
            table["rules"] = "./rules"
            _write_rules(folder / "rules", {Path(source).name: text for source, text in self.rule_files.items()})
        for name, content in self.background.items():
            table["background"] = BACKGROUND
            write_file(folder / BACKGROUND / file_name(Path(name).name), content)
        write_file(path := folder / "config.toml", tomli_w.dumps(table).encode())
        return path


def _write_rules(folder: Path, texts: Mapping[str, str]) -> None:
    """Any other rules there would join the set. They may have been edited, so they are only set aside."""
    for other in (*toml_files(folder), *folder.glob(ADAPTATION)):
        if other.name not in texts:
            warn(f"{other}: it is not among the config's rules, so it is now {other.name}.old")
            other.replace(f"{other}.old")
    for name, text in texts.items():
        write_file(folder / name, text.encode())


def preset_text(name: str, registry: Registry) -> str:
    presets = registry.data("presets")
    if name.casefold() not in presets:
        raise ConfigError(f"there is no preset {name!r}; the presets are {choices(presets)}")
    return presets[name.casefold()].read_text(encoding="utf-8")


def _is_shipped(rules: str, folder: Path, registry: Registry) -> bool:
    """A preset's set may have been inherited, and so no folder of its name comes before it."""
    return rules in registry.data("rules").keys() & registry.data("presets") or is_shipped(rules, registry, folder)


def _parsed(text: str, source: str) -> Table:
    return {key.casefold(): value for key, value in parse_toml(text, source, ConfigError).items()}


def _merged(base: Table, changes: Table) -> Table:
    """Keys replace those of the base, also within a member, and within a gate that names no plugin."""
    changes = _spelt_as(base, changes)
    gates = [_tables_in(each).get("gate") for each in (base, changes)]
    if gates[0] and gates[1] and not {"feature", "classifier"} & set(map(word, gates[1])):
        changes = changes | {"gate": gates[0] | gates[1]}
    if not all(isinstance(each.get("members"), dict) for each in (base, changes)):
        return base | changes
    members = dict(base["members"])
    for name, change in _with_plugins_of(base, changes)["members"].items():
        old = members.get(name)
        members[name] = old | change if isinstance(old, dict) and isinstance(change, dict) else change
    return base | changes | {"members": members}


def _spelt_as(base: Table, changes: Table) -> Table:
    """With the base's spelling of each key, at any depth. One that is given twice is left for validation to refuse."""
    unused, respelt = {word(key): key for key in base if key not in changes}, {}
    for given, value in changes.items():
        key = unused.pop(word(given), given)
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        respelt[key] = _spelt_as(base[key], value) if nested else value
    return respelt


def _with_plugins_of(base: Table, changes: Table) -> Table:
    """A member's table of options with no `name` changes those of the plugin that it inherits."""
    completed = {name: dict(member) for name, member in _tables_in(changes.get("members")).items()}
    for name, member in completed.items():
        inherited = _tables_in(base.get("members")).get(name, {})
        for key, options in _tables_in(member).items():
            if key in inherited and "name" not in map(word, options):
                member[key] = _tables_in(inherited).get(key, {"name": inherited[key]}) | options
    return changes | {"members": changes["members"] | completed} if completed else changes


def _tables_in(table: object) -> dict[str, Table]:
    return {key: each for key, each in table.items() if isinstance(each, dict)} if isinstance(table, dict) else {}


def _without_dropped(table: Table) -> Table:
    """Less the members that are set to false, once nothing is left to inherit them from."""
    if not isinstance(members := table.get("members"), dict):
        return table
    return table | {"members": {name: member for name, member in members.items() if member is not False}}


def _self_contained(path: Path, registry: Registry, heirs: Sequence[Path]) -> str:
    """A config's text, with any file that it extends written into it. A preset stays a name, so upgrades apply."""
    text = read_text(path, limits.TOML_BYTES, ConfigError)
    table, presets = _parsed(text, str(path)), registry.data("presets")
    if "extends" not in table:
        return text
    if (extends := str(table.pop("extends"))).casefold() in presets:
        _check_dropped(table, path, Setup(extends).table(registry))
        return text
    base, heirs = (path.parent / user_path(extends)).resolve(), [*heirs, path.resolve()]
    if not base.is_file():
        raise ConfigError(f"{path}: extends: {extends!r} is no file and no preset; the presets are {choices(presets)}")
    if base in heirs or len(heirs) > limits.CONFIG_DEPTH:
        raise ConfigError(f"{path}: extends: the files go round, or over {limits.CONFIG_DEPTH} deep; end the chain")
    inherited = _parsed(base_text := _self_contained(base, registry, heirs), str(base))
    _check_dropped(table, path, Setup(str(base), base_text).table(registry))
    if "extends" in inherited:
        preset = Setup(str(inherited["extends"])).table(registry)
        inherited = _with_plugins_of(preset, _spelt_as(preset, inherited))
    merged = _merged(_anchored(inherited, base, registry), table)
    return tomli_w.dumps(merged if "extends" in merged else _without_dropped(merged))


def _check_dropped(table: Table, path: Path, base: Table) -> None:
    """Only a warning, since a later release may have dropped the member from its preset."""
    members, inherited = _spelt_as(base, table).get("members"), _tables_in(base.get("members"))
    for name, member in members.items() if isinstance(members, dict) else ():
        if member is False and name not in inherited:
            warn(f"{path}: members.{name}: no such member is inherited, so none is dropped; try {choices(inherited)}")


def _anchored(table: Table, path: Path, registry: Registry) -> Table:
    """The table of the file at `path`, with paths that no longer depend on its folder."""
    table = Chooser(registry, str(path), path.parent).anchored(table)
    shipped = _is_shipped(str(table.get("rules")), path.parent, registry)
    for key in ("background",) if shipped else ("rules", "background"):
        if isinstance(place := table.get(key), str):
            table[key] = str(path.parent / user_path(place))
    return table
