"""Speakers' names: when two are the same, and how one is written where text could turn into code."""

import unicodedata
from collections import defaultdict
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


def spelt_alike(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """For each name that may be a slip, the likeliest of the others. Other digits make a number, and not a slip."""
    by_digits = defaultdict[str, dict[str, str]](dict)
    for other in others:
        if bare := _bare(other):
            by_digits[_digits(bare)][bare] = other
    found = {}
    for name in names:
        rivals = by_digits[_digits(bare := _bare(name))]
        if nearest := get_close_matches(bare, rivals, 1, _ALIKE):
            found[name] = rivals[nearest[0]]
    return found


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
