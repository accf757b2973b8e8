"""Writes a gallery's audio as a folder per speaker, which `earmark enroll --from` reads back."""

import csv
import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from earmark.audio.flac import from_flac
from earmark.errors import AudioError, GalleryError
from earmark.gallery.database import Database, SpeakerRow
from earmark.gallery.file import DamageError
from earmark.names import to_cell

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[._=+@-]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)


def export(database: Database, folder: Path) -> list[str]:
    """Each row is read by itself, so that damage costs only what it touches. Returns a line on each loss."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GalleryError(f"{folder}: it is not an empty folder, and nothing is overwritten; choose a new one")
    try:
        with database.lenient(), database.transaction(writing=False):
            return [f"{database.path}: {loss}" for loss in _write(database, folder)]
    except OSError as error:
        raise GalleryError(f"{folder}: {error.strerror}; export to another place") from error


def write_recording(path: Path, flac: bytes) -> None:
    """To a new file that, like the gallery, only its owner can read."""
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(flac)
    except OSError as error:
        raise GalleryError(f"{path}: {error.strerror}; choose another place to write to") from error


def _write(database: Database, folder: Path) -> list[str]:
    by_speaker, losses, taken = defaultdict(list), [], {"speakers.csv"}
    for recording, speaker in database.salvage().items():
        by_speaker[speaker if isinstance(speaker, int) else 0].append(recording)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / "speakers.csv").open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(["speaker", "gender", "folder", "ignored"])
        for speaker, recordings in sorted(by_speaker.items()):
            if (row := _speaker(database, speaker)) is None:
                row = SpeakerRow(speaker, f"speaker {speaker}", None)
                losses.append(f"a name is damaged, so its recordings are under {row.name!r}")
            # Any file system must accept the folder's name, also one that ignores letter case.
            place = _UNSAFE.sub("~", row.name[:60])
            while place.casefold() in taken:
                place += "~"
            taken.add(place.casefold())
            table.writerow([to_cell(row.name), to_cell(row.gender or ""), place, "yes" if row.ignored else ""])
            (folder / place).mkdir(0o700)
            for recording in recordings:
                try:
                    from_flac(flac := database.flac(recording), "")
                    (folder / place / f"{recording:06}.flac").write_bytes(flac)
                except (AudioError, GalleryError):
                    losses.append(f"recording {recording} of {row.name!r} is damaged, and was not exported")
    return losses


def _speaker(database: Database, number: int) -> SpeakerRow | None:
    with suppress(DamageError):
        row = database.speaker(number)
        if row and isinstance(row.name, str) and row.name.strip("\0") and isinstance(row.gender, str | None):
            return row
    return None
