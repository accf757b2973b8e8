"""Finds all the mistakes of a rule set, for the person who is editing it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.audio.clip import hiss
from earmark.config.adaptation import Adaptation
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.documents import StrPath, word
from earmark.errors import RuleError, choices
from earmark.fuzzy.files import Reading, RuleFile, read_rule_file, rule_paths
from earmark.fuzzy.inference import never_picked
from earmark.plugin.guard import blame
from earmark.plugin.registry import Registry


@dataclass(frozen=True)
class Check:
    files: int
    fits: list[str]
    """The configs that have all of the members named: the one given, or presets."""
    adaptation: Adaptation
    mistakes: list[str]
    doubts: list[str]


def check_rules(rules: str | Path, config: StrPath | None, registry: Registry) -> Check:
    """Check a set against a config, or else against the preset that has the most of its members."""
    paths = rule_paths(rules, registry)
    given = [str(config)] if config else sorted(registry.data("presets"), key=lambda preset: preset != "default")
    setups = {name: Setup.load(name, registry) for name in given}
    members = {name: set(map(word, setup.parse(registry).members)) for name, setup in setups.items()}
    named = _read(paths, None).named
    nearest = max(members, key=lambda name: len(named & members[name]))
    reading = _read(paths, members[nearest] if config or named & members[nearest] else None)
    fits, adaptation = [name for name in members if named <= members[name]], Adaptation()
    doubts = [f"{path}: it is not read; end its name with .toml" for path in paths[0].parent.glob("*.toml.txt")]
    if not (fits or config):
        remedy = "mend the names, or pass --config to check them against your own config"
        reading.mistakes.append(RuleError(f"{rules}: no preset has all of the members {choices(named)}; {remedy}"))
    if not reading.mistakes:
        with reading.noting():
            ensemble = Ensemble(setups[nearest], registry, rules)
            reading.mistakes += _detection_mistakes(ensemble, paths)
            adaptation = ensemble.adaptation
            doubts += [*never_picked(reading.files, ensemble.noise), *_all_nil(reading.files)]
    return Check(len(paths), fits, adaptation, list(map(str, reading.mistakes)), doubts)


def _read(paths: Sequence[Path], members: Collection[str] | None) -> Reading:
    reading = Reading(members)
    for path in paths:
        with reading.noting():
            reading.add(str(path), read_rule_file(path))
    return reading


def _all_nil(files: Mapping[str, RuleFile]) -> Iterator[str]:
    for noise, rules in files.items():
        rows = {cell: row[: len(rules.members)] for cell, row in rules.rules.items()}
        if cells := [".".join(cell) for cell, row in rows.items() if max(rules.weight[term][-1] for term in row) < 0.1]:
            yield f"{noise}: {choices(cells, 3)}: no member has weight, so all count alike; raise one, or the caution"


def _detection_mistakes(ensemble: Ensemble, paths: Sequence[Path]) -> Iterator[RuleError]:
    """Only hearing something shows how long the estimator's signatures are."""
    with blame(estimator := ensemble.estimator):
        length = len(estimator.estimate(hiss()).signature)
    for path in paths:
        if (detect := ensemble.rule_files[word(path.stem)].detect) and len(detect.mean) != length:
            counts = f"{len(detect.mean)} numbers, but {estimator} gives {length}"
            yield RuleError(f"{path}: detect: {counts}; let `earmark tune` fit it again")
