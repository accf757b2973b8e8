"""The scorer of pairs of voices, and its calibration trials."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.config.setup import Setup
from earmark.errors import ConfigError
from earmark.fitting.trials import ScoreTable
from earmark.plugin.contracts import Trials
from earmark.plugin.registry import Registry
from earmark.scoring.pairs import PairScorer, pair_quality

_PAIRS = 30_000  # of each kind


@cache
def pair_scorer(registry: Registry) -> PairScorer:
    """On the first member of the preset `default` that was calibrated for pairs."""
    ensemble = Ensemble(Setup("default"), registry)
    for member in ensemble.members:
        if parameters := member.trained(f"pair-{ensemble.calibration_role}"):
            member.load(member.trained("background") or {})
            version = member.plugin.feature.edition()
            return PairScorer(ensemble.estimator, member.plugin, ensemble.calibration, parameters, version)
    raise ConfigError("default: no member is calibrated to compare voices; install earmark again")


def pair_trials(member: Member, table: ScoreTable) -> Iterator[Trials]:
    """Probes against probes, if the member can compare them. Two speakers mostly share a place, and one has moved."""
    if member.plugin.feature.output != "vector":
        return
    vectors, rng, facts = np.array(table.features), np.random.default_rng(0), table.facts
    if (scores := member.plugin.compare(vectors, vectors)) is None:
        return
    same_speaker, same_place = (each[:, None] == each for each in (table.speakers, facts["place"]))
    # Cuts of one speaker in one place may overlap, so they are no fair target.
    kinds = same_speaker & ~same_place, ~same_speaker & (same_place | (rng.random(scores.shape) < 0.05))
    pairs = np.concatenate([rng.permutation(np.argwhere(kind))[:_PAIRS] for kind in kinds])
    first, second = pairs.T[..., None]
    worse = (np.minimum(facts[measure][first], facts[measure][second]) for measure in ("snr_db", "bandwidth"))
    quality = pair_quality(facts["seconds"][first], facts["seconds"][second], *worse)
    yield Trials(scores[first, second], same_speaker[first, second], quality)
