"""Commands that show what is installed."""

import json
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earmark.cli.console import AsJson, given_path, plain, print_table, say
from earmark.errors import ConfigError, PluginError, choices

if TYPE_CHECKING:
    from earmark.plugin.registry import Entry


def plugins(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Describe this plugin and its options.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the plugins with their options, and any that failed to load."""
    from earmark.plugin.registry import default_registry

    registry = default_registry()
    found = sorted((_describe(entry) for entry in registry.entries), key=lambda each: (each["kind"], each["name"]))
    problems = registry.problems()
    if name and not (found := [each for each in found if each["name"].casefold() == name.casefold()]):
        raise PluginError(". ".join([f"no plugin is called {name!r}; `earmark plugins` lists them", *problems]))
    if as_json:
        print(json.dumps({"plugins": found, "problems": problems}, default=str))
        return
    for each in found if name else ():
        print(f"{each['kind']} {each['name']}: {each['summary']}")
        options = [(key, str(option["default"]), option["help"]) for key, option in each["options"].items()]
        if options:
            print_table(("option", "default", "meaning"), options, indent="  ")
    if not name:
        columns = ("kind", "name", "package", "version")
        rows = [[*(each[column] for column in columns), ", ".join(each["options"])] for each in found]
        print_table((*columns, "options"), rows)
    for problem in problems:
        print(plain(f"problem: {problem}"))


def _describe(entry: Entry) -> dict[str, Any]:
    options = {
        key: {
            "default": "(required)" if field.is_required() else field.get_default(call_default_factory=True),
            "help": field.description or "",
        }
        for key, field in entry.plugin.Options.model_fields.items()
    }
    summary = (entry.plugin.__doc__ or "").strip().partition("\n")[0]
    origin = {"package": entry.package, "version": entry.release}
    return {"kind": entry.plugin.kind, "name": entry.plugin.name, **origin, "summary": summary, "options": options}


def config(
    source: Annotated[
        str, typer.Argument(metavar="PRESET_OR_GALLERY", help="default, neural, paper, telephone, or a gallery's file.")
    ] = "default",
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", parser=given_path, help="Write it there, with its own rule files and trained models."
        ),
    ] = None,
) -> None:
    """Print a preset, as a start for a config of your own; or the config that a gallery holds."""
    from earmark.config.setup import Setup, preset_text
    from earmark.documents import user_path
    from earmark.gallery.database import Database
    from earmark.gallery.storage import unpack
    from earmark.plugin.registry import default_registry

    setup, registry = Setup(source), default_registry()
    if source.casefold() not in (presets := registry.data("presets")):
        if not (path := user_path(source)).is_file():
            raise ConfigError(f"{source}: neither a gallery's file nor a preset; the presets are {choices(presets)}")
        with closing(Database(path)) as database:
            setup = unpack(database)
    if out is None:
        sys.stdout.buffer.write((setup.text or preset_text(setup.source, registry)).encode())  # TOML is UTF-8
        sys.stdout.flush()
        if setup.rule_files or setup.background:
            say("The gallery holds its own copy of the files that this names; --out FOLDER writes them too.")
    elif (out := user_path(out)).is_dir() and any(out.iterdir()):
        raise ConfigError(f"{out}: it is not an empty folder, and nothing is overwritten; choose a new one")
    else:
        print(plain(str(setup.write(out, registry))))
