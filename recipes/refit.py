"""Refits all that ships except the networks: `python -m earmark.plugins.refit DATA [PRESET...]`.

DATA holds `background/` (a folder per speaker), `noise/train/` and `rooms/train/`.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.audio.manifest import read_manifest
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import to_samples
from earmark.cli.console import progress
from earmark.config.ensemble import Ensemble
from earmark.config.schema import Setup
from earmark.fitting.preparation import confidence_key
from earmark.fitting.store import Person, Store
from earmark.fitting.training import Corpus, save_trained, train
from earmark.fuzzy.inference import Mamdani, surface_key
from earmark.plugin.registry import default_registry
from earmark.plugins.networks.runtime import TRAINED
from earmark.tuning import stand_in, tune_scenes

NOISES_OF_PRESET = {
    "default": ("quiet", "white", "pink", "street", "babble", "telephone"),
    "paper": ("white", "pink", "street"),
    "telephone": (),
}


def read_data(data: Path) -> tuple[Corpus, dict[str, Array], list[Array]]:
    """The corpus, the noises by name, and the rooms' impulse responses."""
    noises = {path.stem: read(path) for path in sorted((data / "noise/train").iterdir())}
    rooms = [read(path) for path in sorted((data / "rooms/train").iterdir())]
    return Corpus.read(read_manifest(data / "background"), progress), noises, rooms


def scene(name: str, corpus: Corpus, noises: Mapping[str, Array]) -> Scene:
    """Street and babble mix recordings with synthetic noise, so that the rules are not those of one place."""
    rng, length = np.random.default_rng(0), to_samples(20)
    if name == "street":
        recorded = [noise for stem, noise in noises.items() if stem.startswith(("street", "bus"))]
        return Scene(name, recorded + [acoustics.street_noise(length, rng) for _ in range(3)], recorded=True)
    if name == "babble":
        talkers = [corpus.recordings[speaker][0] for speaker in corpus.teachers]
        recorded = [noise for stem, noise in noises.items() if stem.startswith("cafe")]
        return Scene(name, recorded * 3 + [acoustics.babble(length, rng, talkers) for _ in range(3)], recorded=True)
    return Scene(name)


def refit(preset: str, corpus: Corpus, noises: Mapping[str, Array], rooms: Sequence[Array]) -> None:
    registry = default_registry()
    ensemble = Ensemble(Setup(preset, f'extends = "{preset}"\nrules = false'), registry)
    save_trained(train(ensemble, corpus, list(noises.values()), rooms, progress), TRAINED)
    if scenes := [scene(name, corpus, noises) for name in NOISES_OF_PRESET[preset]]:
        people = [
            Person(number, name, corpus.genders[name], list(corpus.recordings[name]).copy)
            for number, name in enumerate(corpus.held_out)
        ]
        identifier, speech = stand_in(ensemble, people, Store(ensemble.trained, progress))
        tuning = tune_scenes(identifier, speech, scenes, cases=2400, seed=0, progress=progress)
        tuning.save(registry.data("rules")[preset], overwrite=True)
        save_trained({surface_key(rules): Mamdani(rules).surface() for rules in tuning.files.values()}, TRAINED)
        print(*tuning.outcomes, sep="\n")


def keys_in_use() -> set[str]:
    """The names of all that the presets look for."""
    keys = set()
    for preset in NOISES_OF_PRESET:
        ensemble = Ensemble(Setup(preset), default_registry())
        keys |= {f"background.{part.recipe}" for part in (ensemble.gate, *ensemble.members) if part}
        keys |= {f"calibration.{member.recipe}" for member in ensemble.members}
        keys |= {confidence_key(ensemble.members), *map(surface_key, ensemble.rule_files.values())}
    return keys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", default=list(NOISES_OF_PRESET))
    arguments = parser.parse_args()
    data = read_data(arguments.data)
    for preset in arguments.presets:
        refit(preset, *data)
    wanted = keys_in_use()
    for path in TRAINED.glob("*.safetensors"):
        if path.stem not in wanted:
            path.unlink()


if __name__ == "__main__":
    main()
