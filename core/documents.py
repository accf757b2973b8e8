"""The files that people write and read, with errors that name the file and the key."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel, ValidationError

from earmark.errors import ConfigError, EarmarkError, choices

StrPath = str | os.PathLike[str]

_TOO_LARGE = "a number is too large for TOML's 64 bits; write a smaller one"


def user_path(path: StrPath) -> Path:
    """With ~ expanded. `Path.expanduser` fails on a file called "~take.wav"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_text(path: Path, limit: int, error: type[EarmarkError], *, verbatim: bool = False) -> str:
    """`verbatim` keeps the byte-order mark and the line endings, for text that will be written back."""
    try:
        if path.stat().st_size > limit:
            raise error(f"{path}: larger than the limit of {limit // 1024} KB; is it the right file?")
        return path.read_bytes().decode() if verbatim else path.read_text(encoding="utf-8-sig")
    except OSError as fault:
        raise error(f"{path}: {fault.strerror}; check the path") from fault
    except UnicodeDecodeError as fault:
        line = 1 + fault.object.count(b"\n", 0, fault.start)
        raise error(f"{path}: not UTF-8 text in line {line}; save it again with the encoding UTF-8") from fault


def write_file(path: Path, content: bytes) -> None:
    """Write a file that the user asked for, making its folder if need be."""
    try:
        (file := user_path(path)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    except OSError as fault:
        cause = "a file is in the way" if isinstance(fault, FileExistsError) else fault.strerror
        raise ConfigError(f"{path}: {cause}; choose another place to write to") from fault


def parse_toml(text: str, source: str, error: type[ConfigError]) -> dict[str, Any]:
    try:
        table = tomli.loads(text)
        huge = next((keys for keys, value in _leaves(table) if isinstance(value, int) and abs(value) >= 2**63), None)
    except tomli.TOMLDecodeError as fault:
        # What is left open is found only at the end, after any empty lines.
        number = min(fault.lineno, 1 + text.rstrip().count("\n"))
        line, cause = text.split("\n")[number - 1], _toml_cause(fault.msg, fault.doc[fault.pos : fault.pos + 1])
        raise error(f"{source}, line {number}: `{line.strip()[:80]}`: {cause}") from fault
    except RecursionError as fault:
        raise error(f"{source}: nested too deeply; is it the right file?") from fault
    except ValueError as fault:  # Python converts no integer of thousands of digits
        raise error(f"{source}: {_TOO_LARGE}") from fault
    if huge:
        raise error(f"{source}: {'.'.join(map(str, huge))}: {_TOO_LARGE}")
    return table


def _leaves(value: object, *keys: str | int) -> Iterator[tuple[tuple[str | int, ...], object]]:
    """Each plain value in nested tables and lists, with the keys that lead to it."""
    if isinstance(value, Mapping | list | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(inner, *keys, key)
    else:
        yield keys, value


def _toml_cause(message: str, character: str) -> str:
    """The parser's message, with what people usually did to get it. `character` is where it stopped."""
    if message.startswith(("Cannot", "Duplicate")):  # overwrite, declare twice, redefine
        return "this key is already set; keep one of the two"
    if not character.isascii():  # a word processor's quotes, dashes and spaces look like the plain ones
        return f"not valid TOML at the {unicodedata.name(character, 'character')}; retype it plainly, or quote the name"
    if "\\" in message or "hex value" in message:
        return f"not valid TOML ({message}); write paths with / in place of \\"
    return f'not valid TOML ({message}); write key = value, with text in "quotes" and numbers like 0.5'


def word(text: str) -> str:
    """A key or term as it is compared: "Very Low", "very-low" and "very_low" are one word."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().casefold())


def validate[Model: BaseModel](
    model: type[Model], table: object, where: str, error: type[ConfigError], context: Mapping[str, Any] | None = None
) -> Model:
    """Check one table. `where` is the start of any message, up to this table's keys: "home.toml: gate."."""
    if not isinstance(table, Mapping):
        raise error(f"{where.rstrip('.: ')}: must be a table with the keys {choices(model.model_fields)}")
    fields = {word(field): field for field in model.model_fields}
    spelt = {fields.get(word(key), key): value for key, value in table.items()}
    if len(spelt) < len(table):
        counts = Counter(map(word, table))
        twice = [key for key in table if counts[word(key)] > 1]
        raise error(f"{where.rstrip('.: ')}: {choices(twice)}: one key is given twice, spelt in two ways; keep one")
    try:
        checked = model.model_validate(spelt, context=context)
    except ValidationError as faults:
        fault = min(faults.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = f"unknown key; the valid keys are {choices(model.model_fields)}"
            if mistaken := getattr(model, "telltales", {}).get(fault["loc"][0]):  # a key of another kind of file
                cause = f"unknown key, so this may be {mistaken}"
        elif fault["type"] == "missing":
            cause = "this key is missing; add it" + getattr(model, "instead_of_missing", "")
        elif fault["type"] != "value_error":
            cause += f", not {str(fault['input'])[:40]!r}"
        raise error(f"{where}{'.'.join(map(str, fault['loc']))}: {cause}") from faults
    if switches := [keys for keys, value in _leaves(spelt) if isinstance(value, bool)]:
        taken = dict(_leaves(checked.model_dump()))
        for keys in switches:
            if type(taken.get(keys)) in (int, float):  # pydantic reads true as 1
                raise error(f"{where}{'.'.join(map(str, keys))}: must be a number, not true or false")
    return checked
