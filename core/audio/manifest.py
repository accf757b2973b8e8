"""Labelled recordings, as people keep them: a folder per speaker, or a CSV table."""

import csv
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from earmark import limits
from earmark.documents import read_text, user_path, word
from earmark.errors import GalleryError, ManifestError, choices, warn
from earmark.names import clean_name, from_cell, name_key

_HEADINGS = {
    "file": ("file", "files", "filename", "file_name", "path", "file_path", "audio", "recording"),
    "speaker": ("speaker", "speakers", "speaker_name", "speaker_id", "name", "person"),
    "gender": ("gender", "sex"),
    "folder": ("folder",),
    "ignored": ("ignored",),
}
_GENDERS = {"f": "female", "woman": "female", "girl": "female", "m": "male", "man": "male", "boy": "male"}
_UNSTATED = ("", "_", "?", "na", "n/a", "none", "null", "unknown")
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "1", "x"), True) | dict.fromkeys(("no", "n", "false", "0", ""), False)
_NOTES = ("README", "LICENSE", "NOTES")
_HIDDEN = (".", "__MACOSX")
_WORKBOOKS = (".xls", ".xlsx", ".ods", ".numbers")
_NOT_AUDIO = {
    *_WORKBOOKS,
    *(".txt", ".md", ".csv", ".tsv", ".json", ".toml", ".yaml", ".yml", ".xml", ".html", ".rttm", ".lab", ".textgrid"),
    *(".pdf", ".rtf", ".doc", ".docx", ".odt", ".jpg", ".jpeg", ".png", ".db", ".ini", ".srt", ".vtt"),
}


@dataclass
class Speaker:
    name: str
    files: list[Path] = field(default_factory=list)
    gender: str | None = None
    ignored: bool = False
    """A voice that the exported gallery ignored."""


def gender_word(text: str | None) -> str | None:
    """A gender as people write it, in the gate's words; None where it is not stated."""
    spelt = word(text or "").rstrip(".")
    return None if spelt in _UNSTATED else _GENDERS.get(spelt, spelt)


def read_manifest(source: str | os.PathLike[str]) -> list[Speaker]:
    """The speakers of a folder of folders, or of a CSV with the columns file, speaker and perhaps gender."""
    path = user_path(source)
    speakers = _from_folder(path) if path.is_dir() else _from_table(path)
    if not speakers:
        raise ManifestError(f"{path}: no recordings with a speaker; give a folder per speaker, or a CSV of them")
    return speakers


def audio_files(paths: Iterable[Path]) -> list[Path]:
    """These files, with each folder replaced by the recordings under it."""
    files = []
    for path in paths:
        found = _recordings_under(path) if path.is_dir() else [path]
        if not found:
            raise ManifestError(f"{path}: the folder holds no recordings; check the path")
        files += found
    return files


def _recordings_under(folder: Path) -> list[Path]:
    """All but hidden files and notes. Content decides what is audio, so an unknown extension is kept."""
    files = []
    for place, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        leads_back = Path(place).is_symlink() and Path(place).resolve() in map(Path.resolve, Path(place).parents)
        if leads_back:
            folders.clear()
            continue
        files += [Path(place, name) for name in names if not name.startswith(".") and name.upper() not in _NOTES]
    return sorted(file for file in files if file.suffix.casefold() not in _NOT_AUDIO)


def _from_folder(folder: Path) -> list[Speaker]:
    stated, owners = dict[str, Speaker](), {}
    for table in folder.glob("[Ss]peakers.[Cc][Ss][Vv]"):
        for line, row in _rows(table, ("speaker",)):
            ignored = _is_ignored(row, f"{table}, line {line}")
            stated[row["speaker"]] = Speaker(row["speaker"], [], gender_word(row.get("gender")), ignored)
            owners[row.get("folder")] = row["speaker"]  # for names that no folder can bear
    speakers: dict[str, Speaker] = {}
    loose = []
    for path in _recordings_under(folder):
        if len(parts := path.relative_to(folder).parts) > 1:
            name = owners.get(parts[0]) or clean_name(parts[0])
            speakers.setdefault(name, Speaker(name)).files.append(path)
        else:
            loose.append(path.name)
    by_key, unmatched = {name_key(name): speaker for name, speaker in speakers.items()}, []
    for name, facts in stated.items():
        if speaker := speakers.get(name) or by_key.get(name_key(name)):
            speaker.gender, speaker.ignored = facts.gender, facts.ignored
        else:
            unmatched.append(name)
    if unmatched and speakers:
        warn(f"{folder}: speakers.csv lists people who have no recordings under that name: {choices(unmatched, 5)}")
    if loose and speakers:
        warn(f"{folder}: left out, as in no speaker's folder: {choices(loose, 5)}")
    folders = [path.name for path in folder.iterdir() if path.is_dir() and not path.name.startswith(_HIDDEN)]
    if speakers and (empty := {owners.get(name) or clean_name(name) for name in folders} - speakers.keys()):
        warn(f"{folder}: left out, as their folders hold no recordings: {choices(empty, 5)}")
    return list(speakers.values())


def _from_table(table: Path) -> list[Speaker]:
    speakers: dict[str, Speaker] = {}
    listed = defaultdict[Path, set[str]](set)
    for line, row in _rows(table, ("file", "speaker")):
        speaker = speakers.setdefault(row["speaker"], Speaker(row["speaker"]))
        file = _listed_file(table.parent, row["file"])
        if (key := name_key(speaker.name)) not in listed[file]:
            if listed[file]:
                warn(f"{table}, line {line}: {row['file']} has another speaker above; delete the row that is wrong")
            listed[file].add(key)
            speaker.files.append(file)
        gender = gender_word(row.get("gender"))
        if gender and speaker.gender not in (None, gender):
            raise ManifestError(f"{table}, line {line}: {speaker.name} is {gender} here and {speaker.gender} above")
        speaker.gender = gender or speaker.gender
        speaker.ignored |= _is_ignored(row, f"{table}, line {line}")
    return [speaker for speaker in speakers.values() if speaker.files]


def _is_ignored(row: dict[str, str], where: str) -> bool:
    if (ignored := _YES_OR_NO.get(word(row.get("ignored", "")))) is None:
        raise ManifestError(f"{where}: ignored is {row['ignored']!r}; write yes or no")
    return ignored


def _listed_file(folder: Path, cell: str) -> Path:
    """macOS decomposes the accents in file names, and spreadsheets compose them."""
    given = str(user_path(cell.replace("\\", "/")))
    spellings = [folder / each for each in (given, normalize("NFC", given), normalize("NFD", given))]
    return next(filter(os.path.lexists, spellings), spellings[0])


def _rows(table: Path, required: tuple[str, ...]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each filled row below the header, with its line number. The header also reveals the separator."""
    if table.suffix.casefold() in _WORKBOOKS:
        raise ManifestError(f"{table}: a spreadsheet's own format is not read; save it as CSV UTF-8")
    text = read_text(table, limits.TABLE_BYTES, ManifestError)
    # Titles can hold a stray heading, so the candidate with the most headings wins.
    candidates = [
        (_columns(cells), -number, separator)
        for number, line in enumerate(text.split("\n", 50)[:50])
        for separator in ",;\t|"
        for cells in csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
    ]
    found = [candidate for candidate in candidates if set(required) <= set(candidate[0])]
    if not found:
        raise ManifestError(f"{table}: no header row with the columns {' and '.join(required)}; add one")
    columns, above, separator = max(found, key=lambda candidate: (len(candidate[0]), candidate[1]))
    body = io.StringIO(text.split("\n", -above)[-1])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line = -above  # the last that was read whole
    try:
        width, line = len(next(reader)), reader.line_num - above
        for cells in reader:
            line = reader.line_num - above
            if not "".join(cells).strip() or _columns(cells) == columns:
                continue
            if "".join(cells[width:]).strip():
                raise csv.Error(f"more cells than the header has; put quotes round text that holds {separator!r}")
            row = {key: from_cell(cells[index].strip()) for key, index in columns.items() if index < len(cells)}
            if missing := [key for key in required if not row.get(key)]:
                raise csv.Error(f"the {missing[0]} is missing; fill it in or delete the row")
            if "\0" in row.get("file", ""):
                raise csv.Error("the file's name holds a NUL character; type it again")
            yield line, row | {"speaker": clean_name(row["speaker"])}
    except (csv.Error, GalleryError) as error:
        if str(error) == "unexpected end of data":
            raise ManifestError(f"{table}, line {line + 1}: a quotation mark is never closed; close it") from error
        raise ManifestError(f"{table}, line {reader.line_num - above}: {error}") from error


def _columns(cells: list[str]) -> dict[str, int]:
    words = [word(cell) for cell in cells]
    present = {key: [words.index(name) for name in names if name in words] for key, names in _HEADINGS.items()}
    return {key: places[0] for key, places in present.items() if places}
