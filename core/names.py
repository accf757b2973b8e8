"""Speakers' names: when two are the same, and how one is written where text could turn into code."""

import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

from earmark import limits
from earmark.errors import GalleryError

_ALIKE = 0.75  # one letter in four may be wrong
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def clean_name(name: str) -> str:
    """A name as a gallery keeps it: in Unicode NFC, without surrounding spaces."""
    if not isinstance(name, str):
        raise GalleryError(f"a speaker's name must be text, not {type(name).__name__}; pass str(name)")
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(cleaned) <= limits.NAME_LENGTH:
        raise GalleryError(f"a speaker's name must have 1 to {limits.NAME_LENGTH} characters, not {len(cleaned)}")
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in cleaned):
        raise GalleryError(f"the name {name!r} holds a control character or a line break; remove it")
    return cleaned


def name_key(name: str) -> str:
    """The same for names that differ only by case, spacing, Unicode form or invisible characters."""
    visible = "".join(character for character in name if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", visible).casefold()).split())


def spelt_alike(name: str, others: Iterable[str]) -> list[str]:
    """Those that this may be a slip for, likeliest first. Names with other digits are numbered, and not mistyped."""
    bare = _bare(name)
    rivals = {key: other for other in others if (key := _bare(other)) and _digits(key) == _digits(bare)}
    return [rivals[key] for key in get_close_matches(bare, rivals, cutoff=_ALIKE)]


def _bare(name: str) -> str:
    """`name_key` without accents and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name_key(name))))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def to_cell(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return "'" + text if text.lstrip("'").startswith(_FORMULA_STARTS) else text


def from_cell(text: str) -> str:
    """Undo `to_cell`."""
    return text.removeprefix("'") if text.lstrip("'").startswith(_FORMULA_STARTS) else text
