"""`earmark train`: train every part on a corpus, and keep what was trained before unless the new is better."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from earmark.arrays import Arrays, under
from earmark.audio.voice import Voice
from earmark.config.bundles import Fitted, read_bundle, write_bundle
from earmark.config.ensemble import Ensemble
from earmark.config.parts import GatePart, Member
from earmark.config.setup import BACKGROUND
from earmark.errors import choices, warn
from earmark.fitting.calibration import fit_parameters, log_ratios, targets_of
from earmark.fitting.training import Training, file_of, household_trials
from earmark.fitting.trials import ScoreTable
from earmark.plugin.contracts import Calibration
from earmark.scoring.decision import cllr

# A new part must cut the cost by this share: a few held-out speakers can favour either by chance.
_CLEAR_GAIN = 0.05


@dataclass
class Retrained:
    files: list[Fitted] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """For each part, which was kept and why."""
    anything_new: bool = False

    def prefers_new(self, part: str, measure: str, old: float | None, new: float) -> bool:
        """`old` is None if nothing was trained before, and a cost is NaN if it cannot be measured."""
        if old is None:
            self.anything_new = True
            self.notes.append(f"{part}: trained on this corpus")
            return True
        better = new < (1 - _CLEAR_GAIN) * old
        self.anything_new |= better
        reason = f"{measure} on held-out speakers: {old:.3f} before, {new:.3f} trained on this corpus"
        reason = "too few speakers to show that a new one is better" if math.isnan(old + new) else reason
        self.notes.append(f"{part}: {'replaced' if better else 'kept as it was'} ({reason})")
        return better


def retrain(training: Training) -> Retrained:
    ensemble, outcome = training.ensemble, Retrained()
    before = {member: found for member in ensemble.members if (found := member.trained(ensemble.calibration_role))}
    if before and len(training.held_out) < 2:
        trained = choices(member.id for member in before)
        warn(f"the corpus has too few speakers to replace what is trained for {trained}; give 8 or more")
    if ensemble.gate:
        _retrain_gate(training, ensemble.gate, outcome)
    for member in before:
        member.load(member.trained("background") or {})
    old_tables = training.score(list(before))
    backgrounds = {member: training.background(member) for member in ensemble.members}
    tables, kept = training.score(ensemble.members), {}
    for member in ensemble.members:
        old, new = None, math.nan
        if member in before:
            old = _cost(ensemble.calibration, old_tables[member], under("parameters.", before[member]))
            new = _cross_validated_cost(ensemble.calibration, tables[member])
        if outcome.prefers_new(member.id, "Cllr", old, new):
            outcome.files += [file_of(member, "background", backgrounds[member])] * bool(backgrounds[member])
        else:
            kept[member], tables[member] = before[member], old_tables[member]
            outcome.files += _carried_over(ensemble, member)
    outcome.files += training.calibrations(tables, kept)
    return outcome


def _retrain_gate(training: Training, gate: GatePart, outcome: Retrained) -> None:
    genders, old, new = training.corpus.genders, None, math.nan
    stated = [
        (Voice(sessions[0]).cuts(count=8, degraded=True), gate.plugin.groups.index(str(genders[name])))
        for population in training.held_out
        for name, sessions in population.items()
        if genders[name] in gate.plugin.groups
    ]

    def log_loss() -> float:
        losses = [-math.log(gate.probabilities(cut)[group] + 1e-3) for cuts, group in stated for cut in cuts]
        return float(np.mean(losses)) if losses else math.nan

    if (before := gate.trained("background")) is not None:
        gate.load(before)
        old = log_loss()
    background: Arrays = {}
    if before is None or set(gate.plugin.groups) <= {genders[name] for name in training.corpus.training_speakers}:
        background = training.background(gate)
        new = log_loss()
    if outcome.prefers_new(gate.id, "log loss", old, new):
        outcome.files += [file_of(gate, "background", background)] * bool(background)
    else:
        gate.load(before or {})
        outcome.files += _carried_over(training.ensemble, gate)


def _carried_over(ensemble: Ensemble, part: GatePart | Member) -> list[Fitted]:
    """What the config's own bundle holds for a part. What ships is left where it is, so that upgrades apply."""
    if (own := ensemble.bundles[0]) is not part.bundle:
        return []
    keys = (key for key in own.contents if key.endswith(f".{part.recipe}"))
    return [Fitted(own.contents[key][0], key, str(part), own.get(key) or {}) for key in keys]


def _cost(calibration: Calibration, tables: Sequence[ScoreTable], parameters: Arrays) -> float:
    trials = household_trials(tables)
    return cllr(log_ratios(calibration, parameters, trials), targets_of(trials))


def _cross_validated_cost(calibration: Calibration, tables: list[ScoreTable]) -> float:
    """Each population is judged under the calibration of the others."""
    if len(tables) < 2:
        return math.nan
    others = ([other for other in tables if other is not table] for table in tables)
    parameters = (fit_parameters(calibration, household_trials(each)) for each in others)
    return float(np.mean([_cost(calibration, [table], its) for table, its in zip(tables, parameters, strict=True)]))


def save_config(ensemble: Ensemble, files: list[Fitted], folder: Path, *, fitted_on: str) -> Path:
    """Write the bundle, and a config that uses it. The folder can then be moved as a whole."""
    write_bundle(folder / BACKGROUND, files, fitted_on=fitted_on, command="earmark train")
    return replace(ensemble.setup, background=read_bundle(folder / BACKGROUND)).write(folder, ensemble.registry)
