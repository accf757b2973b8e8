"""Rule files: reading and checking them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveFloat

from earmark import limits
from earmark.documents import StrPath, parse_toml, read_text, user_path, validate, word
from earmark.errors import RuleError, choices
from earmark.plugin.contracts import Options
from earmark.plugin.registry import Registry

Trapezoid = tuple[float, float, float, float]
Terms = dict[str, Trapezoid]
Cell = tuple[str, str]
"""A term of `snr_db` and a term of `seconds`."""


ADAPTATION = "adaptation.json"
CAUTION = "caution"
_OUTPUT_RANGES = {"weight": (0, 1), CAUTION: (-10, 10)}


class Detect(Options):
    """A Gaussian over the condition estimator's signature. The likeliest file of a set is used."""

    mean: list[float] = Field(min_length=1)
    spread: list[PositiveFloat]


class _Schema(Options):
    telltales: ClassVar[dict[str, str]] = dict.fromkeys(("extends", "fusion"), "a config; give its folder of rules")

    format: Literal[1] = 1
    members: list[str] = Field(min_length=1, max_length=64)
    snr_db: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    seconds: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    weight: dict[str, list[float]] = Field(min_length=1, max_length=limits.RULE_TERMS)
    caution: dict[str, list[float]] = Field(default={}, max_length=limits.RULE_TERMS)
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
    """For each cell, a term for each of the `outputs`."""
    detect: Detect | None = None
    caution: Terms = field(default_factory=dict)
    """Empty if the file has no such output."""

    @property
    def outputs(self) -> dict[str, Terms]:
        """Each member's weight, then any caution."""
        return dict.fromkeys(self.members, self.weight) | ({CAUTION: self.caution} if self.caution else {})


def toml_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.casefold() == ".toml")


def is_shipped(rules: StrPath, registry: Registry, folder: Path = Path()) -> bool:
    """Whether it names a set that ships. The user's own rules in `folder` win, so that no new set can displace them."""
    return rules in registry.data("rules") and not toml_files(folder / rules)


def rule_paths(rules: str | Path, registry: Registry, where: str = "") -> list[Path]:
    """The files of a set. `rules` is a folder, one file, or the name of a set that ships."""
    shipped = registry.data("rules")
    folder = shipped[str(rules)] if is_shipped(rules, registry) else user_path(rules)
    if folder.is_file() and folder.suffix.casefold() == ".toml":
        return [folder]
    if not (files := toml_files(folder)):
        raise RuleError(
            f"{where}{rules} is not a folder of .toml rule files; the sets that ship are {choices(shipped)}"
        )
    if len(files) > limits.RULE_FILES:
        raise RuleError(f"{where}{rules} holds more than {limits.RULE_FILES} rule files; is it the right folder?")
    return files


def read_rule_file(path: Path) -> str:
    return read_text(path, limits.TOML_BYTES, RuleError)


def read_rule_folder(rules: str | Path, registry: Registry, where: str = "") -> dict[str, str]:
    """The text of each rule file, and of any `ADAPTATION` beside them, by path."""
    paths = rule_paths(rules, registry, where)
    return {str(path): read_rule_file(path) for path in (*paths, *paths[0].parent.glob(ADAPTATION))}


def parse_rule_set(texts: Mapping[str, str], members: Collection[str] | None = None) -> dict[str, RuleFile]:
    """The files by noise type, checked against the ensemble's `members` if given. The first mistake is raised."""
    reading = Reading(members)
    for source, text in texts.items():
        if Path(source).name != ADAPTATION:
            reading.add(source, text)
    if reading.mistakes:
        raise reading.mistakes[0]
    return reading.files


class Reading:
    """Reads a set file by file. It goes on past a mistake, unless that would make more of what is right."""

    def __init__(self, members: Collection[str] | None = None) -> None:
        self._members = None if members is None else [word(member) for member in members]
        self._sources: dict[str, str] = {}
        self.files: dict[str, RuleFile] = {}
        """Those without mistakes, by noise type."""
        self.named: set[str] = set()
        """The members that any file names."""
        self.mistakes: list[RuleError] = []

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except RuleError as mistake:
            self.mistakes.append(mistake)

    def add(self, source: str, text: str) -> None:
        with self.noting():
            schema = validate(_Schema, parse_toml(text, source, RuleError), f"{source}: ", RuleError)
            if rules := self._file(schema, source):
                self._refuse_clashes(noise := word(Path(source).stem), rules, source)
                self.files[noise], self._sources[noise] = rules, source

    def _file(self, schema: _Schema, source: str) -> RuleFile | None:
        before, members = len(self.mistakes), tuple(dict.fromkeys(map(word, schema.members)))
        self.named.update(members)
        self._by_word(dict.fromkeys(schema.members), self._members, f"{source}: members", "member")
        if schema.caution and CAUTION in members:
            raise RuleError(f"{source}: members: {CAUTION!r} also names this file's other output; rename the member")
        rows_can_be_read = len(self.mistakes) == before
        terms = {key: self._terms(getattr(schema, key), source, key) for key in ("snr_db", "seconds", *_OUTPUT_RANGES)}
        rules = self._rules(schema, members, source) if rows_can_be_read else {}
        with self.noting():
            detect = None if schema.detect is None else validate(Detect, schema.detect, f"{source}: detect.", RuleError)
            if detect and len(detect.mean) != len(detect.spread):
                raise RuleError(f"{source}: detect: mean and spread must have the same length")
        return RuleFile(members, **terms, rules=rules, detect=detect) if len(self.mistakes) == before else None

    def _by_word(
        self, table: Mapping[str, Any], valid: Collection[str] | None, where: str, what: str
    ) -> dict[str, Any]:
        """The table with its keys as words, each of which must be `valid` unless that is None."""
        words: dict[str, Any] = {}
        for key, value in table.items():
            with self.noting():
                if valid is not None and word(key) not in valid:
                    raise RuleError(f"{where}: unknown {what} {key!r}; choose from {choices(valid)}")
                if word(key) in words:
                    raise RuleError(f"{where}: the {what} {key!r} is given twice; keep one")
                words[word(key)] = value
        return words

    def _terms(self, table: Mapping[str, list[float]], source: str, variable: str) -> Terms:
        terms, where = {}, f"{source}: {variable}"
        for term, corners in self._by_word(table, None, where, "term").items():
            with self.noting():
                if len(corners) not in (3, 4) or corners != sorted(corners) or corners[0] == corners[-1]:
                    raise RuleError(f"{where}.{term}: give 3 rising numbers for a triangle, or 4 for a trapezoid")
                if variable in _OUTPUT_RANGES:
                    low, high = _OUTPUT_RANGES[variable]
                    if corners[0] < low or corners[-1] > high or round(corners[-1] - corners[0], 9) < (high - low) / 50:
                        limits_of = f"{low} and {high}, and be at least {(high - low) / 50:g} wide"
                        raise RuleError(f"{where}.{term}: must lie between {limits_of}")
                terms[term] = (corners[0], corners[1], corners[-2], corners[-1])
        if variable not in _OUTPUT_RANGES and len(terms) == len(table):
            with self.noting():
                _refuse_gaps(terms, where)
        return terms

    def _rules(self, schema: _Schema, members: tuple[str, ...], source: str) -> dict[Cell, tuple[str, ...]]:
        levels, lengths, weights = (list(map(word, terms)) for terms in (schema.snr_db, schema.seconds, schema.weight))
        rules, outputs = {}, dict.fromkeys(members, ("weight", weights))
        if schema.caution:
            outputs[CAUTION] = CAUTION, list(map(word, schema.caution))
        for level, by_length in self._by_word(schema.rules, levels, f"{source}: rules", "snr_db term").items():
            for length, row in self._by_word(by_length, lengths, f"{source}: rules.{level}", "seconds term").items():
                rules[level, length] = self._row(row, outputs, f"{source}: rules.{level}.{length}")
        for level, length in product(levels, lengths):
            if (level, length) not in rules:
                remedy = f"add one that gives each of {choices(members)} one of {choices(weights)}"
                self.mistakes.append(
                    RuleError(f"{source}: rules.{level}.{length}: no rule covers this region; {remedy}")
                )
        return {cell: rules[cell] for cell in product(levels, lengths) if cell in rules}

    def _row(self, row: Mapping[str, str], outputs: Mapping[str, tuple[str, list[str]]], where: str) -> tuple[str, ...]:
        """`outputs` has the variable of each, and that variable's terms."""
        terms = self._by_word(row, outputs, where, "member")
        misspelt = len(terms) < len(row)  # that is why a member is missing, and it has been noted
        for output, (variable, valid) in outputs.items():
            if word(terms.get(output, "")) not in valid and (output in terms or not misspelt):
                cause = f"unknown {variable} term {terms[output]!r}" if output in terms else "missing"
                self.mistakes.append(RuleError(f"{where}.{output}: {cause}; choose from {choices(valid)}"))
        return tuple(word(terms.get(output, "")) for output in outputs)

    def _refuse_clashes(self, noise: str, rules: RuleFile, source: str) -> None:
        if noise in self.files:
            raise RuleError(f"{source}: a second file for the noise {noise!r}; rename or remove one")
        for name, other in self.files.items():
            if rules.detect and other.detect == rules.detect:
                remedy = "move a backup out of the folder; for a new noise, delete [detect] or run `earmark tune`"
                raise RuleError(f"{source}: detect: the same as in {self._sources[name]}; {remedy}")
            if rules.detect and other.detect and len(rules.detect.mean) != len(other.detect.mean):
                counts = f"{len(rules.detect.mean)} numbers, but {len(other.detect.mean)} for {name!r}"
                raise RuleError(f"{source}: detect: {counts}; let `earmark tune` fit it again")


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
