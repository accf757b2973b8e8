"""Learns the rule sets that ship for `default`, each on the calibration trials of its own ground."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, Arrays, under
from earmark.audio import acoustics
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import to_samples
from earmark.config.bundles import Fitted
from earmark.config.ensemble import Ensemble
from earmark.fitting.calibration import CORRELATIONS
from earmark.fitting.simulation import probes
from earmark.fitting.training import Tables, Training
from earmark.fitting.trials import MOVED
from earmark.fuzzy.files import Detect, RuleFile, Terms
from earmark.fuzzy.fitting import fit_detection, starting_rules
from earmark.fuzzy.inference import Detection, Mamdani
from earmark.fuzzy.writing import to_toml
from earmark.plugin.registry import default_registry
from earmark.scoring.weighting import JointModel
from earmark.tuning.cases import Case, Cases
from recipes.data import Data

ROOMS = 5  # of the places, which are: as recorded, the rooms, and two telephones
NOISES = ("quiet", "white", "pink", "street", "babble", "telephone")
_HOUSEHOLDS = (1, 4, 8)
_LEAST_CAUTION = -0.3  # any lower, and the confidences would overstate
_EVIDENCE = 2.0  # standard errors of gain for a change: each probe is a case in several households


class Ground(NamedTuple):
    places: Sequence[int]
    moved: float
    only_file: str | None
    """None for a file for each of the `NOISES`."""
    idle: Sequence[str] = ()
    """Members that gain too little there to be worth enrolling."""


GROUNDS = {
    "default": Ground(range(ROOMS + 2), MOVED, None, idle=["gfcc"]),
    "fixed-microphone": Ground(range(ROOMS + 1), 0, "any"),
    "calls": Ground(range(ROOMS + 1, ROOMS + 3), 0.25, "telephone"),
}


def write_rule_sets(training: Training, tables: Tables, fitted: Sequence[Fitted], data: Data) -> None:
    ensemble, files = training.ensemble, {file.name: file.arrays for file in fitted}
    stored = [files[f"{member.id}.calibration"] for member in ensemble.members]
    joint = JointModel(np.array([each["separation"] for each in stored]), files[CORRELATIONS][CORRELATIONS])
    detects = {noise: _detection(training, _scene(noise, training, data)) for noise in NOISES}
    for name, ground in GROUNDS.items():
        cases, signatures = zip(*_cases(ensemble, tables, stored, ground), strict=True)
        everything = Cases.of(cases, ensemble, joint, ensemble.config.stranger_rate)
        start = starting_rules(ensemble.weights | dict.fromkeys(ground.idle, 0.0))
        idle = [start.members.index(member) for member in ground.idle]
        overall = everything.fit(start, idle, _EVIDENCE)
        rule_set = {ground.only_file: overall} if ground.only_file else {}
        if not rule_set:
            detection = Detection(list(detects.values()))
            noises = np.array([NOISES[detection.likeliest(signature)] for signature in signatures])
            for noise, detect in detects.items():
                rule_set[noise] = replace(
                    everything.where(noises == noise).fit(overall, idle, _EVIDENCE), detect=detect
                )
        folder = default_registry().data("rules")["default"].parent / name
        folder.mkdir(exist_ok=True)
        caution = _caution(overall, everything)
        for noise, rules in rule_set.items():
            (folder / f"{noise}.toml").write_text(to_toml(_with_caution(rules, caution)), encoding="utf-8")


def _cases(
    ensemble: Ensemble, tables: Tables, stored: Sequence[Arrays], ground: Ground
) -> Iterator[tuple[Case, Array]]:
    parameters = [under("parameters.", each) for each in stored]
    for population in zip(*tables.values(), strict=True):
        within = [table.within(list(ground.places)) for table in population]
        for by_member in zip(*(table.trials(ground.moved, _HOUSEHOLDS) for table in within), strict=True):
            pairs = zip(by_member, parameters, strict=True)
            ratios = np.stack(
                [ensemble.calibration.log_ratios(each.scores, each.quality, its) for each, its in pairs], 1
            )
            # The first rows of the trials are the table's probes, once each.
            for row, (facts, signature) in enumerate(zip(within[0].facts, within[0].signatures, strict=True)):
                targets = by_member[0].targets[row]
                answer = int(targets.argmax()) if targets.any() else None
                yield Case(ratios[row], answer, facts["snr_db"], facts["seconds"]), signature


def _caution(rules: RuleFile, cases: Cases) -> dict[str, float]:
    """For each length, the least caution that keeps strangers to their rate in fair conditions.

    The threshold is for normal ratios in their worst condition. Real ones have a longer tail, because some voices are
    much alike, and most conditions are not the worst. Noise hides that tail.
    """
    system, rate = Mamdani(rules), cases.ensemble.config.stranger_rate
    fair = cases.where(~cases.enrolled & (cases.snr_db > 10))
    margins = fair.margins(np.arange(len(fair.seconds)), system.outputs(fair.snr_db, fair.seconds)).max(1)
    memberships = system.memberships("length", fair.seconds.clip(max=4))
    needed = (np.quantile(margins, 1 - rate, weights=shares, method="inverted_cdf") for shares in memberships)
    return {
        length: max(_LEAST_CAUTION, round(float(each), 2)) for length, each in zip(rules.seconds, needed, strict=True)
    }


def _with_caution(rules: RuleFile, by_length: Mapping[str, float]) -> RuleFile:
    terms: Terms = {f"for_{length}": (at - 0.5, at, at, at + 0.5) for length, at in by_length.items()}
    return replace(rules, caution=terms, rules={cell: (*row, f"for_{cell[1]}") for cell, row in rules.rules.items()})


def _scene(name: str, training: Training, data: Data) -> Scene:
    """Street and babble mix recordings with synthetic noise, so that they are not those of one place."""
    rng, length, corpus = np.random.default_rng(0), to_samples(20), training.corpus
    if name == "street":
        recorded = [noise for file, noise in data.noises.items() if file.startswith(("street", "bus"))]
        return Scene(name, recorded + [acoustics.street_noise(length, rng) for _ in range(3)], recorded=True)
    if name == "babble":
        talkers = [corpus.recordings[speaker][0] for speaker in corpus.training_speakers]
        recorded = [noise for file, noise in data.noises.items() if file.startswith("cafe")]
        return Scene(name, recorded * 3 + [acoustics.babble(length, rng, talkers) for _ in range(3)], recorded=True)
    return Scene(name)


def _detection(training: Training, scene: Scene) -> Detect:
    def noisy(cut: Array, rng: np.random.Generator) -> Array:
        return scene.apply(cut, rng.uniform(-7, 22), rng)

    rng, estimator = np.random.default_rng(0), training.ensemble.estimator
    speech = [sessions[0] for population in training.held_out for sessions in population.values()]
    return fit_detection(np.array([cut.signature for each in speech for cut in probes(estimator, each, noisy, 6, rng)]))
