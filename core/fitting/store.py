"""Where fitted arrays are looked up before they are computed."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from earmark.arrays import Array, Arrays
from earmark.errors import ConfigError
from earmark.progress import Progress, silent


def digest(*parts: object) -> str:
    """A short, stable name for whatever these parts made."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def to_bytes(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in arrays.items()})


def from_bytes(data: bytes) -> Arrays:
    return safetensors.numpy.load(data)


@dataclass(frozen=True, eq=False)
class Person:
    id: int
    name: str
    gender: str | None
    """As stated; None leaves it to the gate."""
    recordings: Callable[[], Sequence[Array]]
    """Loads their 16 kHz audio, which is only needed when a model is missing."""
    seconds: float = math.inf
    """Of speech in it; plenty, unless stated."""


class Store:
    """Parameters that were trained beforehand, in front of a cache. This cache lives in memory."""

    def __init__(self, trained: Mapping[str, Path | bytes], progress: Progress = silent) -> None:
        self.trained, self.progress = trained, progress
        self.cache: dict[tuple[str, int | None], Arrays] = {}
        self.shared_keys: set[str] = set()

    def pretrained(self, key: str) -> Arrays | None:
        if (source := self.trained.get(key)) is None:
            return None
        try:
            return from_bytes(source if isinstance(source, bytes) else source.read_bytes())
        except safetensors.SafetensorError as error:
            raise ConfigError(f"{key}.safetensors is damaged; run `earmark train` again") from error

    def constant(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Something that depends on nobody's voice."""
        return self.pretrained(key) or self._remembered(key, compute, shared=False)

    def shared(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Something fitted on everyone, which any change makes stale."""
        return self._remembered(key, compute, shared=True)

    def _remembered(self, key: str, compute: Callable[[], Arrays], *, shared: bool) -> Arrays:
        if (arrays := self.load(key).get(None)) is None:
            self.save(key, None, arrays := compute(), shared=shared)
        return arrays

    def load(self, key: str) -> dict[int | None, Arrays]:
        """All that is kept under a key, by the id of the person that it belongs to."""
        return {owner: arrays for (under, owner), arrays in self.cache.items() if under == key}

    def save(self, key: str, owner: int | None, arrays: Arrays, *, shared: bool) -> None:
        self.cache[key, owner] = arrays
        if shared:
            self.shared_keys.add(key)
