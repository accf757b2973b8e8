"""Every fault that a user can cause, and the one kind of warning."""

from collections.abc import Iterable


class EarmarkError(Exception):
    """The root of earmark's errors. The message names the input, the cause and the remedy."""


class AudioError(EarmarkError):
    """A recording or an array cannot be used as audio."""


class ConfigError(EarmarkError):
    """A config, or a setting given in its place, is wrong."""


class RuleError(ConfigError):
    """A rule file is wrong."""


class PluginError(EarmarkError):
    """A plugin broke its contract, or two claim one name."""


class GalleryError(EarmarkError):
    """A gallery cannot be opened, or cannot do what was asked."""


class EnrolmentError(GalleryError):
    """The audio given for a person holds too little speech."""


class ManifestError(EarmarkError):
    """A folder or table of labelled recordings cannot be understood."""


class DiarisationError(EarmarkError):
    """Speaker turns cannot be read or made, or do not fit their recording."""


class EarmarkWarning(UserWarning):
    """A doubt that did not stop the work."""


def choices(names: Iterable[str], most: int = 30) -> str:
    """The valid values, for the end of a message."""
    listed = sorted(names)
    return ", ".join(listed[:most]) + (", ..." if len(listed) > most else "") if listed else "(none)"
