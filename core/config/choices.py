"""From a config's choice of a plugin, a name with options, to the class and its validated options."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from earmark.documents import validate, word
from earmark.errors import ConfigError
from earmark.plugin.guard import blame
from earmark.plugin.registry import Registry


@dataclass(frozen=True)
class Chooser:
    registry: Registry
    source: str
    """The config's name, for messages."""
    folder: Path
    """What relative paths in options start from."""

    def choose(self, kind: str, choice: dict[str, Any], key: str) -> tuple[Any, BaseModel]:
        """`key` is where the choice stands in the config."""
        where = f"{self.source}: {key}"
        settings = {name: value for name, value in choice.items() if word(name) != "name"}
        names = [str(value) for name, value in choice.items() if word(name) == "name"]
        if not names:
            raise ConfigError(f'{where}: the table does not say which {kind} it is; add name = "..."')
        try:
            plugin = self.registry.find(kind, "".join(names)).plugin
        except ConfigError as error:
            raise ConfigError(f"{where}: {error}") from error
        with blame(f"{kind} {plugin.name!r}"):
            return plugin, validate(plugin.Options, settings, f"{where}.", ConfigError, {"folder": self.folder})

    def anchored(self, table: dict[str, Any]) -> dict[str, Any]:
        """A config's table with all options as validated, so that a model's path no longer depends on the folder."""
        table = self._anchored(table, "", {kind: kind for kind in ("conditions", "calibration", "fusion")})
        if "gate" in table:
            table["gate"] = self._anchored(table["gate"], "gate.", {"feature": "feature", "classifier": "gate"})
        if isinstance(members := table.get("members"), dict):
            kinds = {kind: kind for kind in ("feature", "classifier")}
            table["members"] = {name: self._anchored(each, f"members.{name}.", kinds) for name, each in members.items()}
        return table

    def _anchored(self, table: Any, where: str, kinds: dict[str, str]) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        for key, choice in table.items():
            if word(key) in kinds and isinstance(choice, dict):
                plugin, options = self.choose(kinds[word(key)], choice, where + key)
                table[key] = {"name": plugin.name, **options.model_dump(mode="json", exclude_unset=True)}
        return table
