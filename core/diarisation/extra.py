"""The way in to pyannote.audio, which is optional and reports its use unless it is told not to."""

import os
import sys
import warnings
from functools import cache
from importlib import import_module

from earmark.errors import ConfigError

_TELEMETRY = "PYANNOTE_METRICS_ENABLED"


@cache
def require_pyannote() -> None:
    """Import pyannote.audio with its telemetry off, unless the user has turned it on."""
    # On import pyannote fills in "true" by itself, so from then on only "1" is surely the user's choice.
    if _TELEMETRY not in os.environ or ("pyannote.audio" in sys.modules and os.environ[_TELEMETRY] == "true"):
        os.environ[_TELEMETRY] = "0"
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"\s*torchcodec is not installed")  # earmark decodes the audio itself
            import_module("pyannote.audio")
    except ImportError as error:
        raise ConfigError(f"pyannote.audio cannot be imported ({error}); install earmark[pyannote]") from error
