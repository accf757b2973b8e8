"""Fits all that ships except the networks: `python -m recipes.refit DATA [PRESET...]`."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from earmark.audio.entrance import read
from earmark.cli.console import progress
from earmark.config.bundles import Fitted, write_bundle
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.fitting.corpus import Corpus
from earmark.fitting.training import Training, file_of
from earmark.fitting.trials import MOVED
from earmark.fuzzy.files import parse_rule_set, read_rule_folder
from earmark.fuzzy.inference import Mamdani, surface_key
from earmark.plugin.registry import default_registry
from earmark.plugins.networks.runtime import NETWORKS
from recipes import rules
from recipes.data import Data

PRESETS = ("default", "paper", "telephone")
_ONE_BRIEF_SPEAKER_IN = 5  # Speech Commands has most of the speakers, with a few words each
_FITTED_ON = (
    "Backgrounds: `train` speakers of DATA/background. Calibration: its `calibrate` speakers, {places}. "
    "The noises, rooms and music are those of DATA/noise/train, rooms/train and music. docs/training.md credits them."
)


def read_corpus(data: Data) -> Corpus:
    training, held_out = data.files("train"), data.files("calibrate")
    chosen = [name for n, name in enumerate(training) if not name.startswith("gsc") or n % _ONE_BRIEF_SPEAKER_IN == 0]
    files = {name: training[name] for name in chosen} | held_out
    recordings = {name: list(map(read, files[name])) for name in progress(list(files), "Reading the corpus")}
    return Corpus(recordings, data.genders, data.populations())


def backgrounds(training: Training, *, afresh: bool) -> Iterator[Fitted]:
    for part in filter(None, (training.ensemble.gate, *training.ensemble.members)):
        if afresh or (background := part.trained("background")) is None:
            background = training.background(part)
        part.load(background)
        yield file_of(part, "background", background)


def surfaces(rule_set: str) -> Iterator[Fitted]:
    registry = default_registry()
    files = parse_rule_set(read_rule_folder(registry.data("rules")[rule_set], registry))
    for key, noise in {surface_key(file): noise for noise, file in files.items()}.items():
        fitted_for = f"simpful's inference on rules/{rule_set}/{noise}.toml, and on any file with the same rules"
        yield Fitted(f"rules.{rule_set}.{noise}", key, fitted_for, Mamdani(files[noise]).surface())


def refit(preset: str, data: Data, corpus: Corpus, *, afresh: bool) -> None:
    ensemble = Ensemble(Setup(preset, f'extends = "{preset}"\nrules = false'), default_registry())
    training = Training(ensemble, corpus, [*data.noises.values(), *data.music[::3]], data.rooms, progress)
    files = list(backgrounds(training, afresh=afresh))
    if preset == "default":
        tables = training.score(ensemble.members, partial(training.places, rooms=rules.ROOMS, telephones=2))
        files += training.calibrations(tables, {}, MOVED)
        rules.write_rule_sets(training, tables, files, data)
        rule_sets, places = list(rules.GROUNDS), "in rooms and on telephones, some of them moved"
    else:  # the papers' systems are for one microphone, and could name nobody who had moved
        tables = training.score(ensemble.members, partial(training.places, rooms=0, telephones=0), probes=48)
        files += training.calibrations(tables, {}, moved=0)
        rule_sets, places = [preset] * (preset == "paper"), "each on the microphone that recorded them"
    files += [file for rule_set in rule_sets for file in surfaces(rule_set)]
    command = f"python -m recipes.refit DATA {preset} --afresh"
    write_bundle(NETWORKS.parent / preset, files, fitted_on=_FITTED_ON.format(places=places), command=command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--afresh", action="store_true", help="also train the backgrounds that still fit")
    arguments = parser.parse_args()
    corpus = read_corpus(data := Data(arguments.data))
    for preset in arguments.presets:
        refit(preset, data, corpus, afresh=arguments.afresh)


if __name__ == "__main__":
    main()
