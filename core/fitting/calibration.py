"""Each member's calibration and the members' joint model: from trained bundles, or else from trials on the gallery."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from earmark.arrays import Array, Arrays, digest, prefixed, under
from earmark.audio.augmentation import Augmenter
from earmark.audio.places import Place
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.errors import GalleryError
from earmark.fitting.cache import Cache, Job
from earmark.fitting.people import Person
from earmark.fitting.simulation import EverydayNoise, Simulation
from earmark.fitting.trials import MOVED, Material, ScoreTable
from earmark.plugin.contracts import Calibration, Trials
from earmark.plugin.guard import blame, checked, checked_arrays
from earmark.scoring.weighting import JointModel

CORRELATIONS = "correlations"
"""The key under which a bundle holds those of its members."""

_MOST_PEOPLE = 16
# A gallery's probes come from the session that was enrolled. On another day, targets stand out this much as far.
_OTHER_DAY = 0.8
# The same in the trials behind the bundles, where only some speakers come back on another day.
_AS_IN_BUNDLES = 0.9
_ENOUGH_STRANGERS = 3  # people, to do without impostors
# Impostors understate what a new member knows, and beside its correlation with a trained one it would seem to know
# nothing. This power of the correlation lets it be heard, and still holds back a twin.
_WITH_IMPOSTORS = 4


def calibrate(
    ensemble: Ensemble, members: Sequence[Member], people: Sequence[Person], cache: Cache
) -> tuple[dict[Member, Arrays], JointModel]:
    """The parameters of each of these members, whose backgrounds are loaded, and the model of all the ensemble's."""
    found = [member.trained(ensemble.calibration_role) for member in members]
    correlations = _trained_correlations(ensemble, members)
    if None in found or np.isnan(correlations).any():
        method = ensemble.calibration_role, ensemble.releases(ensemble.calibration)
        key = f"calibration.{digest(method, [member.key for member in members])}"
        local = cache.get(key, partial(_on_the_gallery, ensemble, members, found, people, cache), shared=True)
        found = [trained or under(f"{row}.", local) for row, trained in enumerate(found)]
        correlations = np.where(np.isnan(correlations), local[CORRELATIONS], correlations)
    placed = np.array([[member is each for each in members] for member in ensemble.members], float)
    separations = np.array([each["separation"] for each in found if each])
    parameters = {member: under("parameters.", each or {}) for member, each in zip(members, found, strict=True)}
    return parameters, JointModel(placed @ separations, placed @ correlations @ placed.T)


def fit_parameters(calibration: Calibration, trials: Sequence[Trials]) -> Arrays:
    with blame(calibration):
        return checked_arrays(calibration, calibration.fit(trials))


def log_ratios(calibration: Calibration, parameters: Arrays, trials: Sequence[Trials]) -> Array:
    """Of all the trials that count, in one row."""
    with blame(calibration):
        found = [calibration.log_ratios(each.scores, each.quality, parameters) for each in trials]
    pairs = zip(found, trials, strict=True)
    return np.concatenate([checked(calibration, ratios, each.scores.shape)[each.counted] for ratios, each in pairs])


def targets_of(trials: Sequence[Trials]) -> Array:
    return np.concatenate([each.targets[each.counted] for each in trials])


def fit_jointly(
    calibration: Calibration, trials: Sequence[Sequence[Trials]], known: Sequence[Arrays | None]
) -> tuple[list[Arrays], Array]:
    """From each member's scores of the same trials: what is stored of each unless it is `known`, and their
    correlations."""
    parameters = [
        under("parameters.", stored) if stored else fit_parameters(calibration, its_trials)
        for its_trials, stored in zip(trials, known, strict=True)
    ]
    ratios = np.array([log_ratios(calibration, *pair) for pair in zip(parameters, trials, strict=True)])
    joint = JointModel.fit(ratios, targets_of(trials[0]))
    fitted = [
        stored or prefixed("parameters.", its) | {"separation": np.array(separation)}
        for stored, its, separation in zip(known, parameters, joint.separations, strict=True)
    ]
    return fitted, joint.correlations


def recipe_numbers(members: Sequence[Member]) -> list[int]:
    """How stored correlations list their members."""
    return [int(digest(member.recipe), 16) for member in members]


def _trained_correlations(ensemble: Ensemble, members: Sequence[Member]) -> Array:
    """NaN for two members that were never tried together."""
    numbers = np.array(recipe_numbers(members))
    correlations = np.where(numbers[:, None] == numbers, 1, np.nan)
    for stored in filter(None, (bundle.get(CORRELATIONS) for bundle in ensemble.bundles)):
        matches = numbers[:, None] == stored["members"]
        rows, listed = matches.argmax(1), matches.any(1)
        unknown = np.isnan(correlations) & np.outer(listed, listed)
        correlations[unknown] = stored[CORRELATIONS][np.ix_(rows, rows)][unknown]
    return correlations


def _on_the_gallery(
    ensemble: Ensemble,
    members: Sequence[Member],
    known: Sequence[Arrays | None],
    people: Sequence[Person],
    cache: Cache,
) -> Arrays:
    def simulate(person: Person) -> Material:
        rng, sessions = np.random.default_rng(0), person.sessions(ensemble)  # one seed: all share the places
        places = [Place(), Place.room(rng), Place.room(rng)]
        simulation = Simulation(places, EverydayNoise(Augmenter(rng, sessions)), probes=12, impostors=4)
        return Material.simulate(ensemble, simulation, [np.concatenate(sessions)], person.gender)

    jobs = [Job(f"trials.{each.key}", partial(Material.record, member=each), not each.independent) for each in members]
    records = cache.for_each(people[:_MOST_PEOPLE], simulate, jobs, "Calibrating")
    tables = [ScoreTable.score(ensemble, *pair) for pair in zip(members, records, strict=True)]
    if not (genuine := tables[0].facts["genuine"] > 0).any() or (len(people) == 1 and genuine.all()):
        raise GalleryError(f"too little speech is heard to calibrate {members[0]}; enrol more, or more people")
    # Beside members that are calibrated for people who move, a new one must hold up too. An ensemble of only new ones
    # is taken to be for one microphone, as most classical features are. Strangers share the channel either way.
    moved = MOVED if any(known) else 0
    if any(known) and len(people) >= _ENOUGH_STRANGERS:
        # The weights compare its separation with theirs, so its trials must be no harder. Impostors are, most of all
        # for a network that was taught to ignore speed.
        tables = [_as_in_use(table.of_probes(genuine), _AS_IN_BUNDLES) for table in tables]
    else:
        tables = [_as_in_use(table, _OTHER_DAY) for table in tables]
    trials = [list(table.trials(moved)) for table in tables]
    fitted, correlations = fit_jointly(ensemble.calibration, trials, known)
    if any(known) and len(people) < _ENOUGH_STRANGERS:
        correlations **= _WITH_IMPOSTORS
    stored = {key: array for row, each in enumerate(fitted) for key, array in prefixed(f"{row}.", each).items()}
    return stored | {CORRELATIONS: correlations}


def _as_in_use(table: ScoreTable, kept: float) -> ScoreTable:
    """Allow for what a gallery cannot show: other days, and strangers more alike than any of its few people.

    Targets stand out by the share `kept` of what they did.
    """
    scores, speakers = table.scores, table.scores.shape[2]
    own = ((table.speakers[:, None] == np.arange(speakers)) & (table.facts["genuine"][:, None] > 0))[:, None]
    others = np.broadcast_to(~own, scores.shape)
    usual = scores.mean(2, where=others, keepdims=True) if speakers > 2 else scores.mean(where=others)
    doubt = (scores - usual).std(where=others) / np.sqrt(speakers)
    unmet = scores + doubt * np.random.default_rng(0).standard_normal(scores.shape)
    return replace(table, scores=np.where(own, usual + kept * (scores - usual), unmet))
