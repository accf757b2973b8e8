"""Rule files: reading, checking and writing them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise, product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveFloat

from earmark import limits
from earmark.contracts import Options
from earmark.documents import parse_toml, read_text, validate, word
from earmark.errors import RuleError, choices
from earmark.registry import Registry

Trapezoid = tuple[float, float, float, float]
Terms = dict[str, Trapezoid]
Cell = tuple[str, str]
"""A term of `snr_db` and a term of `seconds`."""


class Detect(Options):
    """A Gaussian over the condition estimator's signature. The likeliest file of a set is used."""

    mean: list[float] = Field(min_length=1)
    spread: list[PositiveFloat]


class _Schema(Options):
    format: Literal[1] = 1
    members: list[str] = Field(min_length=1, max_length=64)
    snr_db: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    seconds: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    weight: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    rules: dict[str, dict[str, dict[str, str]]]
    detect: dict[str, Any] | None = None


@dataclass(frozen=True)
class RuleFile:
    """The checked rules of one noise type."""

    members: tuple[str, ...]
    snr_db: Terms
    seconds: Terms
    weight: Terms
    rules: dict[Cell, tuple[str, ...]]
    """For each cell, a weight term for each member."""
    detect: Detect | None = None


def read_rule_folder(rules: str | Path, registry: Registry, where: str = "") -> dict[str, str]:
    """The text of each rule file, by path. `rules` is a folder, or the name of a set that ships."""
    shipped = registry.data("rules")
    folder = Path(rules).expanduser()
    if isinstance(rules, str) and rules in shipped and not folder.is_dir():
        folder = shipped[rules]
    files = sorted(path for path in folder.glob("[!.]*") if path.suffix.casefold() == ".toml")
    if not files:
        raise RuleError(
            f"{where}{rules} is not a folder of .toml rule files; the sets that ship are {choices(shipped)}"
        )
    if len(files) > limits.RULE_FILES:
        raise RuleError(f"{where}{rules} holds more than {limits.RULE_FILES} rule files; is it the right folder?")
    return {str(path): read_text(path, limits.TOML_BYTES, RuleError) for path in files}


def parse_rule_set(texts: Mapping[str, str], members: Collection[str] | None = None) -> dict[str, RuleFile]:
    """Check a set of files, against the ensemble's `members` if given. The result is keyed by noise type."""
    files: dict[str, RuleFile] = {}
    for source, text in texts.items():
        rules, noise = parse_rule_file(text, source, members), word(Path(source).stem)
        if noise in files:
            raise RuleError(f"{source}: a second file for the noise {noise!r}; rename or remove one")
        if rules.detect and (twins := [name for name, other in files.items() if other.detect == rules.detect]):
            raise RuleError(f"{source}: detect: the same as for {twins[0]!r}; delete it, or let `earmark tune` fit one")
        files[noise] = rules
    return files


def parse_rule_file(text: str, source: str, members: Collection[str] | None = None) -> RuleFile:
    schema = validate(_Schema, parse_toml(text, source, RuleError), f"{source}: ", RuleError)
    named = tuple(
        _by_word(dict.fromkeys(schema.members), members and map(word, members), f"{source}: members", "member")
    )
    snr_db, seconds, weight = (
        _terms(getattr(schema, key), f"{source}: {key}") for key in ("snr_db", "seconds", "weight")
    )
    _refuse_gaps(snr_db, f"{source}: snr_db")
    _refuse_gaps(seconds, f"{source}: seconds")
    for term, (start, *_, stop) in weight.items():
        if start < 0 or stop > 1 or stop - start < 0.02:
            raise RuleError(f"{source}: weight.{term}: must lie between 0 and 1, and be at least 0.02 wide")

    rules = {}
    for level, by_length in _by_word(schema.rules, snr_db, f"{source}: rules", "snr_db term").items():
        for length, row in _by_word(by_length, seconds, f"{source}: rules.{level}", "seconds term").items():
            rules[level, length] = _row(row, named, weight, f"{source}: rules.{level}.{length}")
    for level, length in product(snr_db, seconds):
        if (level, length) not in rules:
            raise RuleError(f"{source}: rules.{level}.{length}: no rule covers this region; add one")

    detect = None if schema.detect is None else validate(Detect, schema.detect, f"{source}: detect.", RuleError)
    if detect and len(detect.mean) != len(detect.spread):
        raise RuleError(f"{source}: detect: mean and spread must have the same length")
    return RuleFile(named, snr_db, seconds, weight, {cell: rules[cell] for cell in product(snr_db, seconds)}, detect)


def _by_word(table: Mapping[str, Any], valid: Any, where: str, what: str) -> dict[str, Any]:
    """The table with its keys as words, each of which must be `valid` unless that is None."""
    words: dict[str, Any] = {}
    valid = None if valid is None else list(valid)
    for key, value in table.items():
        if valid is not None and word(key) not in valid:
            raise RuleError(f"{where}: unknown {what} {key!r}; choose from {choices(valid)}")
        if word(key) in words:
            raise RuleError(f"{where}: the {what} {key!r} is given twice; keep one")
        words[word(key)] = value
    return words


def _terms(table: Mapping[str, list[float]], where: str) -> Terms:
    terms = {}
    for term, corners in _by_word(table, None, where, "term").items():
        if len(corners) not in (3, 4) or corners != sorted(corners) or corners[0] == corners[-1]:
            raise RuleError(f"{where}.{term}: give 3 rising numbers for a triangle, or 4 for a trapezoid")
        terms[term] = (corners[0], corners[1], corners[-2], corners[-1])
    return terms


def knots(terms: Terms) -> list[float]:
    return sorted({corner for corners in terms.values() for corner in corners})


def _refuse_gaps(terms: Terms, where: str) -> None:
    """Memberships are straight between corners, so it is enough to look at and between those."""
    corners = knots(terms)
    for value in [(left + right) / 2 for left, right in pairwise(corners)] + corners:
        if not any(a < value < d or b <= value <= c for a, b, c, d in terms.values()):
            raise RuleError(
                f"{where}: no term, and so no rule, covers {value:g}; let neighbouring terms overlap, "
                "and repeat the outer corner of the first and the last"
            )


def _row(row: Mapping[str, str], members: tuple[str, ...], weight: Terms, where: str) -> tuple[str, ...]:
    terms = _by_word(row, members, where, "member")
    for member in members:
        if word(terms.get(member, "")) not in weight:
            cause = f"unknown weight term {terms[member]!r}" if member in terms else "missing"
            raise RuleError(f"{where}.{member}: {cause}; choose from {choices(weight)}")
    return tuple(word(terms[member]) for member in members)
