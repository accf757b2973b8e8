"""Every fault that a user can cause, and the one kind of warning."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

FORCE_OPTION = "--force (force=True)"
"""How a remedy names the way to overrule a refusal. The service puts its own term in its place."""


class EarmarkError(Exception):
    """The root of earmark's errors. The message names the input, the cause and the remedy."""


class AudioError(EarmarkError):
    """A recording or an array cannot be used as audio."""


class ConfigError(EarmarkError):
    """A config, or a setting given in its place, is wrong."""


class ArgumentError(ConfigError):
    """An option, such as `jobs` or `stranger_rate`, has a value that it cannot take."""


class RuleError(ConfigError):
    """A rule file is wrong."""


class PluginError(EarmarkError):
    """A plugin broke its contract, or two claim one name."""


class GalleryError(EarmarkError):
    """A gallery cannot be opened, or cannot do what was asked."""


class EnrolmentError(GalleryError):
    """The audio given for a person holds too little speech, or too little that is theirs alone."""


class NotEnrolledError(GalleryError):
    """The gallery has no such person, or no such recording."""


class ManifestError(EarmarkError):
    """A folder or table of labelled recordings cannot be understood."""


class DiarisationError(EarmarkError):
    """Speaker turns cannot be read or made, or do not fit their recording."""


class EarmarkWarning(UserWarning):
    """A doubt that did not stop the work."""


_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def warn(doubt: str) -> None:
    """Issue an `EarmarkWarning`, unless this thread is collecting them."""
    if (doubts := _collected.get()) is None:
        warnings.warn(doubt, EarmarkWarning, stacklevel=3)
    else:
        doubts.append(doubt)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gathers what is passed to `warn` meanwhile. Unlike `warnings.catch_warnings`, it is safe among threads."""
    token = _collected.set(doubts := list[str]())
    try:
        yield doubts
    finally:
        _collected.reset(token)


def choices(names: Iterable[str] | Iterable[int], most: int = 30) -> str:
    """The valid values, for the end of a message."""
    listed = list(map(str, sorted(names)))
    return ", ".join(listed[:most]) + (", ..." if len(listed) > most else "") if listed else "(none)"
