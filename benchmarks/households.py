"""Households for `screening.py`, `corrections.py` and `recorders.py`: people of one corpus who share measured rooms."""

import argparse
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.audio.places import Place
from earmark.audio.spectrum import to_samples


@dataclass(frozen=True)
class Speaker:
    name: str
    first: Array
    """To enrol."""
    later: Array
    """From other sessions where there are any, or else the rest of the only one."""


@dataclass(frozen=True)
class Household:
    people: list[Speaker]
    here: Place
    there: Place
    telephone: Place
    rng: np.random.Generator

    def heard(self, speech: Array, place: Place, seconds: float) -> Array:
        """An excerpt in a place, over the noise of a quiet home."""
        start = self.rng.integers(max(1, len(speech) - to_samples(seconds)))
        speech = place(speech[start : start + to_samples(seconds)])
        return acoustics.mix(speech, acoustics.pink_noise(len(speech), self.rng), self.rng.uniform(18, 30))


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds background/, sets/ and rooms/")
    parser.add_argument("--calibration", action="store_true", help="use what settings are chosen on, not the sets")
    parser.add_argument("--every", type=int, default=1, help="take every Nth household, for a quick run")
    return parser


def _calibration_speakers(data: Path) -> Iterator[tuple[str, Speaker]]:
    with (data / "background/speakers.csv").open(encoding="utf-8") as file:
        names = sorted(row["speaker"] for row in csv.DictReader(file) if row["use"] == "calibrate")
    for name in names:
        sessions = [read(path) for path in sorted((data / "background" / name).iterdir())]
        first, *rest = sessions if len(sessions) > 1 else np.split(sessions[0], [len(sessions[0]) * 2 // 5])
        yield re.sub(r"\d", "", name), Speaker(name, first, np.concatenate(rest))


def _test_speakers(data: Path) -> Iterator[tuple[str, Speaker]]:
    for folder in sorted((data / "sets").iterdir()):
        with (folder / "trials.csv").open(encoding="utf-8") as file:
            rows = list(csv.DictReader(file))
        for place in sorted((folder / "enrol").iterdir()):
            theirs = [row for row in rows if row["speaker"] == place.name]
            files = sorted({row["file"] for row in [row for row in theirs if row["session"] == "new"] or theirs})
            if files:
                first, later = sorted(place.iterdir()), [folder / file for file in files]
                yield folder.name, Speaker(place.name, *(np.concatenate(list(map(read, f))) for f in (first, later)))


def households(arguments: argparse.Namespace, size: int) -> Iterator[Household]:
    data, rng = arguments.data, np.random.default_rng(0)
    rooms = [read(path) for path in sorted((data / "rooms" / ("train" if arguments.calibration else "test")).iterdir())]
    speakers = _calibration_speakers(data) if arguments.calibration else _test_speakers(data)
    number = 0
    for _, corpus in groupby(speakers, lambda each: each[0]):
        people = [each for _, each in corpus if len(each.first) >= to_samples(8) and len(each.later) >= to_samples(6)]
        for start in range(0, len(people) - size // 2, size):
            if not (number := number + 1) % arguments.every:
                here, there = (Place.room(rng, [rooms[index]]) for index in rng.permutation(len(rooms))[:2])
                yield Household((people * 2)[start : start + size], here, there, Place.telephone(rng), rng)
