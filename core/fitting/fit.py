"""From a config's ensemble and some people to an identifier."""

from collections.abc import Sequence
from itertools import compress

from earmark.arrays import Arrays
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.fitting.backgrounds import load_backgrounds
from earmark.fitting.cache import Cache
from earmark.fitting.calibration import calibrate
from earmark.fitting.enrolment import enrol
from earmark.fitting.people import Person
from earmark.fuzzy.files import RuleFile
from earmark.fuzzy.inference import Mamdani, RuleSet, surface_key
from earmark.scoring.identifier import Identifier
from earmark.scoring.weighting import Weighting, audible


def fit(
    ensemble: Ensemble,
    people: Sequence[Person],
    cache: Cache | None = None,
    *,
    stranger_rate: float | None = None,
    every_member: bool = False,
) -> Identifier:
    """Each step takes what it can from the ensemble's bundles, then from the cache, and fits only the rest.

    A member that the rules never give any weight is left out, unless `every_member` is to be measured.
    """
    cache = cache or Cache()
    rules = rule_set(ensemble, cache)
    members = ensemble.members if every_member else members_in_use(ensemble, rules)
    load_backgrounds(ensemble, members, people, cache)
    enrolled = enrol(ensemble, members, people, cache)
    calibrations, joint = calibrate(ensemble, members, people, cache)
    return Identifier(
        ensemble,
        names=[person.name for person in people],
        enrolment_seconds=enrolled.seconds,
        groups=enrolled.groups,
        models={member: enrolled.joined(member, cache) for member in members},
        calibrations=calibrations,
        rules=rules,
        weighting=Weighting(ensemble.members, rules.members, joint),
        adaptation=ensemble.adaptation,
        stranger_rate=ensemble.config.stranger_rate if stranger_rate is None else stranger_rate,
        ignored=frozenset(person.name for person in people if person.ignored),
    )


def rule_set(ensemble: Ensemble, cache: Cache) -> RuleSet:
    def surface(rules: RuleFile) -> Arrays:
        key = surface_key(rules)
        return ensemble.trained(key) or cache.get(key, lambda: Mamdani(rules).surface(), shared=False)

    return RuleSet(ensemble.rule_files, ensemble.weights, surface, ensemble.noise)


def members_in_use(ensemble: Ensemble, rules: RuleSet) -> list[Member]:
    return list(compress(ensemble.members, audible(rules.all_weights(), ensemble.open_set).sum(0)))
