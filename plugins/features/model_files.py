"""Finding a pretrained model that a config names by file, folder or hub id."""

import re
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from earmark import ConfigError
from earmark.documents import user_path

# A repository, and perhaps a folder or file within it.
_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*(?<!\.onnx))((?:/\w[\w.-]*)*)/?")
_FOR_A_GALLERY = ", in a config that `earmark rebuild GALLERY --config` gives to an existing gallery"


def _anchored(model: str, info: ValidationInfo) -> str:
    """A path counts from the config's folder. Whatever is not on disk and looks like a hub id is one."""
    folder = (info.context or {}).get("folder", Path.cwd())
    path, named = folder / user_path(model), _HUB_ID.fullmatch(model)
    mistyped_path = named and named[2] and (folder / model.partition("/")[0]).is_dir()
    return model if named and not path.exists() and not mistyped_path else str(path)


ModelName = Annotated[str, AfterValidator(_anchored)]
Subfolder = Annotated[str, Field(pattern=r"^(\w[\w.-]*/?)*$", description="where in its folder or repository it lies")]


def find_model(model: str, pattern: str, subfolder: str = "", *, download: bool = False) -> Path:
    """The one file of a model that matches `pattern`. The network is touched only to `download` a missing one."""
    pattern = PurePosixPath(subfolder, pattern).as_posix()
    named = _HUB_ID.fullmatch(model)
    place = _from_hub(named[1], named[2], pattern, download) if named else Path(model)
    files = [place] if place.is_file() else sorted(place.glob(pattern))
    if len(files) != 1:
        found = f"{len(files)} files like {pattern}" if place.exists() else "no such file or folder"
        raise ConfigError(f"model: {model}: {found}; set `model` to the path of the model's file{_FOR_A_GALLERY}")
    return files[0]


def _from_hub(model: str, within: str, pattern: str, download: bool) -> Path:
    """The place `within` a repository: a file of the kind that `pattern` names, or a folder to look in."""
    within = within.lstrip("/")
    pattern = within if within.endswith(Path(pattern).suffix) else f"{within}/{pattern}".lstrip("/")
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ConfigError(f"model: {model} is on a model hub; install earmark[neural] to fetch it") from error

    fault = None
    for offline in (True, False) if download else (True,):
        try:
            folder = Path(snapshot_download(model, allow_patterns=pattern, local_files_only=offline))
            if any(folder.glob(pattern)) or not offline:
                return folder / within
        except Exception as error:  # the client raises its own, its HTTP library's and the system's
            fault = error
    cause = "has not been downloaded here; run `earmark rebuild GALLERY` online"
    if download:
        cause = "could not be downloaded; check the connection, the id, and that the hub lets you have it"
    raise ConfigError(
        f"model: {model} {cause}, or copy its {pattern} file from "
        f"https://huggingface.co/{model} and set `model` to that file's path in a config (see `earmark config`)"
    ) from fault
