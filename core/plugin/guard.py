"""Calls into plugins, made so that a fault names the plugin."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from traceback import walk_tb

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.errors import EarmarkError, PluginError

_REMEDY = "mend it or leave it out"


class blame:
    """A context in which a fault is the plugin's. A class, since a generator costs the hot path much more."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, EarmarkError):
            hint, fault = "", f"{in_one_line(error)}{_place_in(self._plugin, error)}"
            if feature := getattr(self._plugin, "feature", None):
                hint = f" (it was reading {feature}; if you have edited either, run `earmark rebuild`)"
            raise PluginError(f"{self._plugin} failed with {fault}{hint}; {_REMEDY}") from error


def _place_in(plugin: object, error: BaseException) -> str:
    """The last line of the plugin's own module on the way to the fault. A command shows no traceback."""
    lines = [
        f" at {Path(frame.f_code.co_filename).name}, line {line}"
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == type(plugin).__module__
    ]
    return lines[-1] if lines else ""


def in_one_line(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).rstrip(".:")


def checked(plugin: object, output: object, shape: tuple[int | None, ...]) -> Array:
    """`output` as a finite array of this shape, in which None stands for any length but zero."""
    array = np.asarray(output)
    if not (array.size and _fits(array.shape, shape)):
        expected = str(shape).replace("None", "any")
        got = "None" if output is None else f"shape {array.shape}"
        raise PluginError(f"{plugin} returned {got} where shape {expected} was expected; {_REMEDY}")
    if array.dtype.kind not in "fiub" or False in np.isfinite(array).tobytes():  # `all` is slow to start
        raise PluginError(f"{plugin} returned NaN, infinity or something other than real numbers; {_REMEDY}")
    return array


@lru_cache(1024)
def _fits(found: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(found) == len(wanted) and all(each in (None, length) for each, length in zip(wanted, found, strict=True))


def checked_arrays(plugin: object, output: object) -> Arrays:
    """`output` as named, finite arrays that can be stored."""
    if not isinstance(output, Mapping) or not all(isinstance(key, str) for key in output):
        raise PluginError(f"{plugin} returned {type(output).__name__}, not a dict of named arrays; {_REMEDY}")
    arrays = {key: np.asarray(value, order="C") for key, value in output.items()}
    for key, array in arrays.items():
        if array.size:
            checked(f"{plugin}, under {key!r},", array, array.shape)
    return arrays
