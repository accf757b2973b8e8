"""Prints the margins that keep `compare` to its rate, for `core/comparison.py`: `python -m recipes.caution DATA`.

People who share a room, a language and a sex are more alike than the ratios allow. Each population of calibration
speakers gives the margin that keeps such pairs to the rate. Users' voices are of yet another population, so the
result is the mean of those margins plus two deviations.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path

import numpy as np
from numpy.random import Generator

from earmark import AudioError
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.audio.places import Place
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.comparison import CAUTION_SECONDS, listen_to, log_ratio_of
from earmark.limits import FALSE_ACCEPT_RATE
from earmark.scoring.decision import log_ratio_threshold
from recipes.data import Data

_ROOMS = 80
_MODEL_LABELLED = "wuw"  # two of its speakers may be one person, and one pair of theirs is over 1% of all

Speaker = tuple[str | None, Array]  # a gender, and all of their speech


def true_populations(data: Data) -> list[list[str]]:
    """Of calibration speakers, where their corpus says who is who."""
    return [names for names in data.populations() if not names[0].startswith(_MODEL_LABELLED)]


def at_home(room: Place, speech: Array, seconds: float, rng: Generator) -> Array:
    """An excerpt in a room, over the noise of a quiet home."""
    heard = room(acoustics.excerpt(speech, min(len(speech), to_samples(seconds)), rng))
    return acoustics.mix(heard, acoustics.pink_noise(len(heard), rng), rng.uniform(18, 30))


def bound(margins: Sequence[float]) -> float:
    """What another population would seldom need more than."""
    return float(np.mean(margins) + 2 * np.std(margins, ddof=1))


def ratios_in(room: Place, speakers: Sequence[Speaker], seconds: float, rng: Generator) -> Iterator[float]:
    """Of each two speakers of one gender."""
    voices = []
    for gender, speech in speakers:
        with suppress(AudioError):  # the excerpt fell into a pause
            voices.append((gender, listen_to(at_home(room, speech, seconds, rng), SAMPLE_RATE)))
    for (gender, first), (other, second) in permutations(voices, 2):
        if gender == other:
            yield log_ratio_of(first, second)


def margin(speakers: Sequence[Speaker], rooms: Sequence[Place], seconds: float, rng: Generator) -> float:
    ratios = [ratio for room in rooms for ratio in ratios_in(room, speakers, seconds, rng)]
    return float(np.quantile(ratios, 1 - FALSE_ACCEPT_RATE)) - log_ratio_threshold(FALSE_ACCEPT_RATE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data, rng = Data(parser.parse_args().data), np.random.default_rng(0)
    files, rooms = data.files("calibrate"), [Place.room(rng, data.rooms) for _ in range(_ROOMS)]
    populations = [
        [(data.genders[name], np.concatenate(list(map(read, files[name])))) for name in names]
        for names in true_populations(data)
    ]
    for seconds in CAUTION_SECONDS:
        margins = [margin(speakers, rooms, seconds, rng) for speakers in populations]
        print(f"{seconds:g} s: {bound(margins):.2f}, from {np.round(margins, 2)}")


if __name__ == "__main__":
    main()
