"""The pluggy hooks. They only announce what exists; behaviour lives in the classes of `contracts`."""

from collections.abc import Callable
from pathlib import Path

import pluggy

from earmark.plugin.contracts import Plugin

hookspec = pluggy.HookspecMarker("earmark")
hookimpl = pluggy.HookimplMarker("earmark")


@hookspec
def register_plugins(register: Callable[[type[Plugin]], object]) -> None:
    """Call `register` with each plugin class, of any kind."""


@hookspec
def register_data(register: Callable[[str, Path], object]) -> None:
    """Call `register(kind, folder)` for each folder of "presets", "rules" or "trained" parameters."""
