"""What each part of `default` adds to accuracy, and what it costs.

    python benchmarks/members.py --data DATA

DATA holds `sets/`, with `trials.py` beside it. Every row is worked out from the same scores.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from earmark import Clip, Probe
from earmark.audio.entrance import read
from earmark.audio.manifest import read_manifest
from earmark.config.ensemble import Ensemble
from earmark.config.schema import Setup
from earmark.fitting.preparation import Preparation
from earmark.fitting.store import Person, Store
from earmark.plugin.registry import default_registry
from earmark.plugins.fusion.ranks import WeightedBorda
from earmark.scoring.identifier import Identifier, Observation
from earmark.scoring.voice_activity import gather_speech


def choices(identifier: Identifier, heard: Observation) -> dict[str, int]:
    verdict = identifier.weigh(heard)
    ungated = identifier.weigh(Observation(**vars(heard) | {"gate": np.full(2, 0.5)}))
    members = identifier.ensemble.members
    points = WeightedBorda().combine(verdict.scores, verdict.weights)
    return {f"`{member.id}` alone": row.argmax() for member, row in zip(members, heard.scores, strict=True)} | {
        "both, by fuzzy-weighted Borda count": points.argmax(),
        "both, with fixed weights": (np.array([member.weight for member in members]) @ verdict.scores).argmax(),
        "both, with fuzzy weights and no gate": ungated.ranking[0],
        "`default`": verdict.ranking[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    sys.path.insert(0, str(data.parent))
    import trials

    ensemble, rates = Ensemble(Setup("default"), default_registry()), defaultdict(list)
    for folder in sorted((data / "sets").iterdir()):
        speakers = read_manifest(folder / "enrol")
        people = []
        for number, speaker in enumerate(speakers):
            audio = list(map(read, speaker.files))
            people.append(Person(number, speaker.name, None, audio.copy, gather_speech(ensemble.estimator, audio)[1]))
        preparation = Preparation(ensemble, people, Store(ensemble.trained))
        identifier, right, clean = preparation.identifier(), defaultdict(list), []
        for row, samples in trials.trials(data, folder.name):
            heard = identifier.observe(Clip(samples))
            clean.append(row["noise"] == "none")
            for system, choice in choices(identifier, heard).items() if isinstance(heard, Observation) else ():
                right[system].append((identifier.names[choice] == row["speaker"], clean[-1]))
        for system, outcomes in right.items():
            hits, in_clean = np.array(outcomes).T
            rates[system].append((100 * hits.sum() / len(clean), 100 * hits[in_clean].sum() / sum(clean)))

    print("| System | all | clean |\n|---|--:|--:|")
    for system, by_set in rates.items():
        print(f"| {system} |", *(f"{rate:.1f} |" for rate in np.mean(by_set, 0)))
    for member, models in zip(ensemble.members, preparation.joined(ensemble.members), strict=True):
        clips = [Clip(np.resize(samples, Clip.sample_rate)) for _ in range(300)]
        assert all(len(clip.spectrum) for clip in clips)  # shared, so charged to no member
        started = time.process_time()
        for clip in clips:
            member.score(Probe(member.plugin.feature(clip)), models, len(people))
        print(f"`{member.id}`: {1000 * (time.process_time() - started) / len(clips):.2f} ms for a second of speech")


if __name__ == "__main__":
    main()
