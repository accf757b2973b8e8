"""Finding a pretrained model that a config names by file, folder or hub id."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from earmark import ConfigError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.onnx)")


def _anchored(model: str, info: ValidationInfo) -> str:
    """A path counts from the config's folder. Whatever is not on disk and looks like a hub id is one."""
    path = (info.context or {}).get("folder", Path.cwd()) / Path(model).expanduser()
    return model if _HUB_ID.fullmatch(model) and not path.exists() else str(path)


ModelName = Annotated[str, AfterValidator(_anchored)]


def find_model(model: str, pattern: str, *, download: bool = False) -> Path:
    """The one file of a model that matches `pattern`. The network is touched only to `download` a missing one."""
    place = Path(model) if Path(model).is_absolute() else _from_hub(model, pattern, download)
    files = [place] if place.is_file() else sorted(place.glob(pattern))
    if len(files) != 1:
        found = f"{len(files)} files like {pattern}" if place.exists() else "no such file or folder"
        raise ConfigError(f"model: {model}: {found}; set `model` to the path of the model's file")
    return files[0]


def _from_hub(model: str, pattern: str, download: bool) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ConfigError(f"model: {model} is on a model hub; install earmark[neural] to fetch it") from error

    fault = None
    for offline in (True, False) if download else (True,):
        try:
            folder = Path(snapshot_download(model, allow_patterns=pattern, local_files_only=offline))
            if any(folder.glob(pattern)) or not offline:
                return folder
        except Exception as error:  # the client raises its own, its HTTP library's and the system's
            fault = error
    cause = "has not been downloaded here; run `earmark rebuild GALLERY` online"
    if download:
        cause = f"could not be downloaded ({type(fault).__name__}); check the id and try again online"
    raise ConfigError(
        f"model: {model} {cause}, or copy its {pattern} file from "
        f"https://huggingface.co/{model} and set `model` to that file's path in a config (see `earmark config`)"
    ) from fault
