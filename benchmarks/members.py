"""What each member of `default`, its gate and its rule sets add, and what they cost.

    python benchmarks/members.py DATA [--every N]

DATA holds `sets/`, with `trials.py` and `homes.py` beside it. Every row is worked out from the same scores.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark import Clip, Probe
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.fitting.cache import Cache
from earmark.fitting.fit import fit, rule_set
from earmark.fitting.people import Person
from earmark.fuzzy.inference import RuleSet
from earmark.plugin.registry import default_registry
from earmark.scoring.identifier import Identifier
from earmark.scoring.observation import Observation

ENSEMBLE = Ensemble(Setup("default"), default_registry())
RULE_SETS = {
    f"rules `{name}`": rule_set(Ensemble(Setup("default"), default_registry(), name), Cache())
    for name in ("default", "fixed-microphone", "calls")
} | {
    f"`{alone}` alone": RuleSet({}, {member: float(member == alone) for member in ENSEMBLE.weights}, lambda _: {})
    for alone in ENSEMBLE.weights
}
GROUNDS = {
    "home": ("same room", "other room", "10 s", "television", "mixed enrolment", "calls", "one enrolled"),
    "one microphone": ("same room",),
    "calls": ("calls",),
}


def systems(enrolment: Mapping[str, Sequence[Array]]) -> dict[str, Identifier]:
    people = [Person(number, name, None, list(audio).copy) for number, (name, audio) in enumerate(enrolment.items())]
    identifier = fit(ENSEMBLE, people, every_member=True)
    ungated = replace(identifier, groups=np.ones_like(identifier.groups))
    swapped = {label: replace(identifier, rules=rules) for label, rules in RULE_SETS.items()}
    return swapped | {"rules `default`, no gate": ungated}


def answers(variants: Mapping[str, Identifier], samples: Array) -> Iterator[tuple[str, str | None, float, bool]]:
    """Each system's first candidate, its confidence, and whether it is named."""
    heard = next(iter(variants.values())).observe(Clip(samples), every_member=True)
    for label, identifier in variants.items():
        result = identifier.decide(heard)
        best = result.candidates[0].name if isinstance(heard, Observation) else None
        yield label, best, result.confidence, result.speaker is not None


def in_homes(records: Sequence[tuple[str, bool, bool, float, bool]]) -> Iterator[tuple[str, float]]:
    scene, member, right, confidence, named = map(np.array, zip(*records, strict=True))
    for ground, scenes in GROUNDS.items():

        def rate(told: Array, who: Array, scenes: Sequence[str] = scenes) -> float:
            return 100 * float(np.mean([told[who & (scene == each)].mean() for each in scenes]))

        cut = next(cut for cut in np.sort(confidence[~member]) if rate(confidence > cut, ~member) <= 2)
        yield f"{ground}: named", rate(right & named, member)
        yield f"{ground}: strangers", rate(named, ~member)
        yield f"{ground}: named at 2%", rate(right & (confidence > cut), member)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="use one trial in this many")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    sys.path.insert(0, str(data.parent))
    import homes
    import trials

    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in sorted(folder.name for folder in (data / "sets").iterdir()):
        at_home, ranked = defaultdict(list), defaultdict(list)
        for household in homes.households(data, name, most=max(1, 6 // arguments.every)):
            variants = systems(household.enrolment)
            for scene, speaker, samples in household.clips:
                for label, best, *told in answers(variants, samples):
                    at_home[label].append((scene, speaker in household.enrolment, best == speaker, *told))
        variants = systems({row["speaker"]: list(map(read, files)) for row, files in trials.enrolment(data, name)})
        for row in trials.rows(data / "sets" / name / "trials.csv")[:: 2 * arguments.every]:
            hard = float(row["seconds"]) <= 1 and float(row["snr_db"] or "inf") <= 5
            for label, best, *_ in answers(variants, trials.waveform(data, name, row)):
                ranked[label].append((best == row["speaker"], hard))
        for label in variants:
            right, hard = np.array(ranked[label]).T
            for column, value in (
                *in_homes(at_home[label]),
                ("all", 100 * right.mean()),
                ("hard", 100 * right[hard].mean()),
            ):
                figures[label][column].append(value)

    columns = list(next(iter(figures.values())))
    print("| |", *(f"{column} |" for column in columns), "\n|---|" + "--:|" * len(columns))
    for label, by_column in figures.items():
        print(f"| {label} |", *(f"{np.mean(by_column[column]):.1f} |" for column in columns))
    clips = [Clip(np.resize(samples, Clip.sample_rate)) for _ in range(300)]
    assert all(len(clip.spectrum) for clip in clips)  # shared, so charged to no member
    for member, models in (identifier := variants["rules `default`"]).models.items():
        started = time.process_time()
        for clip in clips:
            member.score(Probe(member.plugin.feature(clip)), models, len(identifier.names))
        print(f"`{member.id}`: {1000 * (time.process_time() - started) / len(clips):.2f} ms more for each second")


if __name__ == "__main__":
    main()
