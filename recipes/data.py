"""The folder that everything shipped is fitted on. `docs/training.md` gives its layout and its credits."""

import csv
import re
from functools import cached_property
from pathlib import Path

from earmark.arrays import Array
from earmark.audio.entrance import read


class Data:
    """Nothing outside `background/`, `music/` and the `train` folders is read."""

    def __init__(self, root: Path) -> None:
        self.root = root
        with (root / "background/speakers.csv").open(encoding="utf-8", newline="") as file:
            self._rows = list(csv.DictReader(file))
        self.genders = {row["speaker"]: row["gender"] or None for row in self._rows}

    def files(self, use: str) -> dict[str, list[Path]]:
        """A file for each session of the speakers who "train" or who "calibrate"."""
        speakers = sorted(row["speaker"] for row in self._rows if row["use"] == use)
        return {speaker: sorted((self.root / "background" / speaker).iterdir()) for speaker in speakers}

    def populations(self) -> list[list[str]]:
        """The calibration speakers of each source, which the letters that begin their ids name."""
        sources: dict[str, list[str]] = {}
        for name in self.files("calibrate"):
            sources.setdefault(re.split("[^a-z]", name)[0], []).append(name)
        return list(sources.values())

    @cached_property
    def noises(self) -> dict[str, Array]:
        return {path.name: read(path) for path in sorted((self.root / "noise/train").iterdir())}

    @cached_property
    def music(self) -> list[Array]:
        return [read(path) for path in sorted((self.root / "music").iterdir())]

    @cached_property
    def rooms(self) -> list[Array]:
        """Measured impulse responses."""
        return [read(path) for path in sorted((self.root / "rooms/train").iterdir())]
