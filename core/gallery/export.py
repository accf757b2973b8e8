"""Writes a gallery's audio as a folder per speaker, which `earmark enroll --from` reads back."""

import csv
import re
from pathlib import Path

from earmark.errors import GalleryError
from earmark.gallery.database import Database
from earmark.names import to_cell

_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[._=+@-]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)


def export(database: Database, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GalleryError(f"{folder}: it is not an empty folder, and nothing is overwritten; choose a new one")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        with (
            database.transaction(writing=False),
            (folder / "speakers.csv").open("w", encoding="utf-8-sig", newline="") as file,
        ):
            table, taken = csv.writer(file), {"speakers.csv"}
            table.writerow(["speaker", "gender", "folder"])
            for row in database.speakers():
                # Any file system must accept the folder's name, also one that ignores letter case.
                place = _UNSAFE.sub("~", row.name[:60])
                while place.casefold() in taken:
                    place += "~"
                taken.add(place.casefold())
                table.writerow([to_cell(row.name), to_cell(row.gender or ""), place])
                (folder / place).mkdir(0o700)
                for number, recording in enumerate(database.recordings(row.id), 1):
                    (folder / place / f"{number:04}.flac").write_bytes(recording.flac)
    except OSError as error:
        raise GalleryError(f"{folder}: {error.strerror}; export to another place") from error
