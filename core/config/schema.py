"""A config: its schema, and the files that make it up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from earmark import limits
from earmark.documents import StrPath, parse_toml, read_text, validate
from earmark.errors import ConfigError, choices
from earmark.fuzzy.files import read_rule_folder
from earmark.plugin.contracts import Options
from earmark.plugin.registry import Registry

Choice = Annotated[dict[str, Any], BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)]
"""A plugin: its name alone, or a table of `name` and its options."""


class MemberConfig(Options):
    feature: Choice
    classifier: Choice
    weight: float = Field(0.5, ge=0, le=1)


class GateConfig(Options):
    feature: Choice
    classifier: Choice
    hard: bool = False


class Config(Options):
    format: Literal[1] = 1
    extends: str | None = None
    conditions: Choice = Field(default={"name": "scene"})
    gate: dict[str, Any] | Literal[False] = False
    members: dict[str, Any] = Field(min_length=1, max_length=64)
    fusion: Choice
    rules: str | Literal[False] = False
    noise: str | None = None
    background: str | None = None
    stranger_rate: float = Field(0.02, ge=0, le=1)


@dataclass(frozen=True)
class Setup:
    """A config with the user's own files that it names, by content: all that a gallery needs to keep."""

    source: str
    """A preset's name, or the name of the file, for messages."""
    text: str | None = None
    """None for a preset, which is read afresh so that upgrades apply."""
    folder: str = "."
    """What relative paths in plugin options start from."""
    rule_files: Mapping[str, str] = field(default_factory=dict)
    background: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def load(cls, config: StrPath, registry: Registry) -> "Setup":
        """From a preset's name or the path of a config file."""
        path, presets = Path(config).expanduser(), registry.data("presets")
        if isinstance(config, str) and config.casefold() in presets:
            return cls(config.casefold())
        if not path.is_file():
            raise ConfigError(f"{config}: neither a config file nor a preset; the presets are {choices(presets)}")
        text, folder = read_text(path, limits.TOML_BYTES, ConfigError), path.resolve().parent
        parsed = cls(str(path), text).parse(registry)
        rule_files, background = {}, {}
        if parsed.rules and parsed.rules not in registry.data("rules"):
            rule_files = read_rule_folder(folder / Path(parsed.rules).expanduser(), registry, f"{path}: rules: ")
        if parsed.background:
            files = sorted((folder / parsed.background).glob("*.safetensors"))
            if not files:
                raise ConfigError(f"{path}: background: no models in {parsed.background!r}; `earmark train` makes them")
            background = {file.stem: file.read_bytes() for file in files}
        return cls(str(path), text, str(folder), rule_files, background)

    def table(self, registry: Registry) -> dict[str, Any]:
        """The config as one table, with the preset that it extends merged in."""
        text = preset_text(self.source, registry) if self.text is None else self.text
        table = {key.casefold(): value for key, value in parse_toml(text, self.source, ConfigError).items()}
        if "extends" not in table:
            return table
        base = Setup(str(table.pop("extends")))
        try:
            merged = base.table(registry)
        except ConfigError as error:
            raise ConfigError(f"{self.source}: extends: {error}") from error
        if isinstance(table.get("members"), dict):
            members = merged["members"]
            for name, change in table["members"].items():
                members[name] = members.get(name, {}) | change if isinstance(change, dict) else change
            table["members"] = {name: member for name, member in members.items() if member is not False}
        return merged | table

    def parse(self, registry: Registry) -> Config:
        return validate(Config, self.table(registry), f"{self.source}: ", ConfigError)


def preset_text(name: str, registry: Registry) -> str:
    presets = registry.data("presets")
    if name.casefold() not in presets:
        raise ConfigError(f"there is no preset {name!r}; the presets are {choices(presets)}")
    return presets[name.casefold()].read_text(encoding="utf-8")
