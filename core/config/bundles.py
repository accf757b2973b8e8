"""Bundles: folders of parameters that were fitted beforehand, with a manifest that says for what and on what."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import tomli_w
from safetensors import SafetensorError

from earmark.arrays import Arrays, from_bytes, to_bytes
from earmark.documents import parse_toml, validate, write_file
from earmark.errors import ConfigError
from earmark.plugin.contracts import Options
from earmark.plugin.registry import Registry

MANIFEST = "manifest.toml"


class _File(Options):
    key: str
    fitted_for: str


class _Manifest(Options):
    format: Literal[1] = 1
    fitted_on: str
    command: str
    files: dict[str, _File]


class Fitted(NamedTuple):
    """One file of a bundle."""

    name: str
    key: str
    """What it is looked up by: its role, and a digest of the plugins, options and versions that it is for."""
    fitted_for: str
    arrays: Arrays


class Bundle:
    """`files` are by name, those of arrays without their suffix. Without a manifest, a file's name is its key."""

    def __init__(self, name: str, files: Mapping[str, Path | bytes]) -> None:
        self.name, self._files = name, files

    @cached_property
    def contents(self) -> dict[str, tuple[str, str]]:
        """For each key, its file and what that was fitted for."""
        if MANIFEST not in self._files:
            return {name: (name, name) for name in self._files}
        source = f"{self.name}/{MANIFEST}"
        table = parse_toml(self._read(MANIFEST).decode(errors="replace"), source, ConfigError)
        files = validate(_Manifest, table, f"{source}: ", ConfigError).files
        return {file.key: (name, file.fitted_for) for name, file in files.items()}

    def __contains__(self, key: str) -> bool:
        return key in self.contents

    def get(self, key: str) -> Arrays | None:
        if key not in self:
            return None
        name, _ = self.contents[key]
        try:
            return from_bytes(self._read(name))
        except SafetensorError as error:
            raise ConfigError(f"{self.name}/{name}.safetensors is damaged; run `earmark train` again") from error

    def digest(self, key: str) -> str | None:
        """Of a file's content."""
        return hashlib.sha256(self._read(self.contents[key][0])).hexdigest() if key in self else None

    def _read(self, name: str) -> bytes:
        if (source := self._files.get(name)) is None:
            raise ConfigError(f"{self.name}/{name}.safetensors is missing; run `earmark train` again")
        return source if isinstance(source, bytes) else source.read_bytes()


def file_name(name: str) -> str:
    """Of one of a `Bundle`'s files."""
    return name if name == MANIFEST else f"{name}.safetensors"


def _files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for path in sorted(folder.glob("*.safetensors"))} | dict.fromkeys(
        (path.name for path in folder.glob(MANIFEST)), folder / MANIFEST
    )


def read_bundle(folder: Path) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in _files(folder).items()}


def installed_bundles(registry: Registry) -> list[Bundle]:
    """A registered folder of "trained" parameters holds bundles, or is one."""
    tops = registry.folders("trained")
    folders = dict.fromkeys(each for top in tops for each in (top, *sorted(top.glob("[!_.]*/"))))
    return [Bundle(folder.name, files) for folder in folders if (files := _files(folder)).keys() - {MANIFEST}]


def write_bundle(folder: Path, fitted: list[Fitted], *, fitted_on: str, command: str) -> None:
    """In place of any bundle that is there."""
    for stale in folder.glob("*.safetensors"):
        stale.unlink()
    for each in fitted:
        write_file(folder / file_name(each.name), to_bytes(each.arrays))
    files = {each.name: _File(key=each.key, fitted_for=each.fitted_for) for each in fitted}
    manifest = _Manifest(fitted_on=fitted_on, command=command, files=files)
    write_file(folder / MANIFEST, tomli_w.dumps(manifest.model_dump()).encode())
