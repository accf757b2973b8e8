"""Loading pyannote.audio's checkpoints as data.

`Model.from_pretrained` unpickles a file and imports the module that it names, either of which runs its author's code.
"""

import inspect
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from pyannote.audio import Model
from pyannote.audio.models import embedding

from earmark import ConfigError
from earmark.errors import choices

_ARCHITECTURES = {name: getattr(embedding, name) for name in embedding.__all__}


class _Ignored:
    """Takes the place of each class or function that a checkpoint names: those describe its training."""

    def __new__(cls, *_: object) -> Any:
        return OrderedDict()  # which torch's reader can fill with items or attributes


def load_embedding(path: Path) -> Model:
    """One of pyannote's own architectures, with the settings and weights that the file holds."""
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(_Ignored, name) for name in names]):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        name, weights = checkpoint["pyannote.audio"]["architecture"]["class"], checkpoint["state_dict"]
    except Exception as error:  # torch's, zipfile's and pickle's, or a missing key
        cause = "not a pyannote.audio checkpoint that can be read without running its code"
        raise ConfigError(f"model: {path}: {cause}; set `model` to a model's pytorch_model.bin") from error
    if name not in _ARCHITECTURES:
        valid = choices(_ARCHITECTURES)
        raise ConfigError(f"model: {path}: a {name} is not one of pyannote's embedding models; use one of {valid}")
    return _assembled(_ARCHITECTURES[name], checkpoint.get("hyper_parameters", {}), weights, path)


def _assembled(architecture: type[Model], settings: dict[str, Any], weights: dict[str, Any], path: Path) -> Model:
    accepted = inspect.signature(architecture).parameters
    try:
        model = architecture(**{key: value for key, value in settings.items() if key in accepted})
        # Weights to spare are those of the training loss. Missing ones would stay random.
        if missing := model.load_state_dict(weights, strict=False).missing_keys:
            raise ValueError(f"{missing[0]} is missing")
    except (TypeError, ValueError, RuntimeError) as error:
        cause = f"its weights do not fit a {architecture.__name__}"
        raise ConfigError(f"model: {path}: {cause}; download or save the model again") from error
    return model.eval()
