"""Prints the margin of small galleries, for `core/scoring/decision.py`: `python -m recipes.few_people DATA`.

A clip's scores against the other members show what all voices owe to a room or a language, and a small gallery has few
of them. As in `recipes.caution`, each size needs the mean plus two deviations of the populations' margins. What counts
is how much more that is than a household needs.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.random import Generator

from earmark import Clip, EnrolmentError, Gallery
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.audio.places import Place
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import collected_warnings
from earmark.fitting.simulation import split
from earmark.scoring.decision import HOUSEHOLD, log_ratio_threshold
from earmark.scoring.identifier import Identifier
from earmark.scoring.observation import Observation
from recipes.caution import at_home, bound, true_populations
from recipes.data import Data

_SIZES = 1, 2, HOUSEHOLD
_ROOMS, _ENROLLED, _CLIPS = 10, 6, 3
_RATE = 0.02

Speakers = Mapping[str, tuple[Array, Array]]  # speech to enrol, and later speech


def enrolled_in(room: Place, speakers: Speakers, rng: Generator) -> Identifier:
    with tempfile.TemporaryDirectory() as folder, Gallery.create(Path(folder, "g")) as gallery, collected_warnings():
        for name in rng.permutation(list(speakers))[:_ENROLLED].tolist():
            with suppress(EnrolmentError):
                gallery.enroll(name, at_home(room, speakers[name][0], 20, rng), SAMPLE_RATE, force=True)
        return gallery.identifier()


def strangers_in(room: Place, speakers: Speakers, rng: Generator) -> Iterator[tuple[int, float]]:
    """The size of a gallery, and a stranger's best ratio against it."""
    identifier = enrolled_in(room, speakers, rng)
    for name, (_, later) in speakers.items():
        others = np.flatnonzero(np.array(identifier.names) != name)
        for _ in range(_CLIPS):
            if isinstance(heard := identifier.observe(Clip(at_home(room, later, 2, rng))), Observation):
                galleries = (np.roll(others, turn)[:size] for size in _SIZES for turn in range(len(others)))
                yield from ((len(each), identifier.log_ratios_among(heard, each).max()) for each in galleries)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data, rng = Data(parser.parse_args().data), np.random.default_rng(0)
    files, margins = data.files("calibrate"), defaultdict[int, list[float]](list)
    for names in true_populations(data):
        speakers = {name: split(list(map(read, files[name]))) for name in names}
        trials = [trial for _ in range(_ROOMS) for trial in strangers_in(Place.room(rng, data.rooms), speakers, rng)]
        for size in _SIZES:
            ratios = [ratio for its_size, ratio in trials if its_size == size]
            margins[size].append(float(np.quantile(ratios, 1 - _RATE)) - log_ratio_threshold(_RATE, size))
    for size, each in margins.items():
        print(f"{size} enrolled: {bound(each) - bound(margins[HOUSEHOLD]):.2f}, from {np.round(each, 2)}")


if __name__ == "__main__":
    main()
