"""earmark names who is speaking from about a second of noisy speech."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from earmark.api import *  # noqa: F403

# Merely importing ONNX Runtime makes a device id and reports it to Microsoft, before its own switch can be reached.
# This stands here because any plugin or library, pyannote for one, may be the first to import it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Load `earmark.api` at first use, so that `earmark --help` need not wait for NumPy."""
    if name == "__version__":
        return import_module("importlib.metadata").version("earmark")
    # `from earmark import limits` asks here first, and must find the module without loading the rest.
    if name == "__all__" or not (name.startswith("_") or find_spec(f"earmark.{name}")):
        api = import_module("earmark.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'earmark' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
