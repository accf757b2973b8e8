"""The scorer of pairs of voices, and its calibration trials."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from earmark.arrays import Arrays, prefixed, under
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.config.setup import Setup
from earmark.errors import ConfigError
from earmark.fitting.calibration import fit_parameters
from earmark.fitting.trials import ScoreTable
from earmark.plugin.contracts import Calibration, Trials
from earmark.plugin.registry import Registry
from earmark.scoring.pairs import PairScorer, pair_quality

_PAIRS = 30_000  # of each kind
_WITHIN, _ACROSS = "within.", "across."  # recordings


@cache
def pair_scorer(registry: Registry) -> PairScorer:
    """On the first member of the preset `default` that was calibrated for pairs."""
    ensemble = Ensemble(Setup("default"), registry)
    for member in ensemble.members:
        if parameters := member.trained(f"pair-{ensemble.calibration_role}"):
            member.load(member.trained("background") or {})
            version = member.plugin.feature.edition()
            within, across = (under(kind, parameters) for kind in (_WITHIN, _ACROSS))
            return PairScorer(ensemble.estimator, member.plugin, ensemble.calibration, within, across, version)
    raise ConfigError("default: no member is calibrated to compare voices; install earmark again")


def pair_parameters(calibration: Calibration, member: Member, tables: Sequence[ScoreTable]) -> Arrays | None:
    """For pairs within a recording and across recordings. None if the member cannot compare voices."""
    parameters: Arrays = {}
    for kind in (_WITHIN, _ACROSS):
        if not (trials := list(filter(None, (_trials(member, table, across=kind == _ACROSS) for table in tables)))):
            return None
        parameters |= prefixed(kind, fit_parameters(calibration, trials))
    return parameters


def _trials(member: Member, table: ScoreTable, *, across: bool) -> Trials | None:
    """Probes against probes. One speaker has always moved, since their cuts in one place may overlap.

    Two speakers mostly share a place, which is the hard case. With the nuisance taken off it is no harder than any
    other, so then half of them do.
    """
    if member.plugin.feature.output != "vector":
        return None
    rng, facts = np.random.default_rng(0), table.facts
    embeddings, nuisance = member.plugin.feature.split(np.array(table.features))
    if (scores := member.plugin.compare(embeddings, embeddings)) is None:
        return None
    same_speaker, same_place = (each[:, None] == each for each in (table.speakers, facts["place"]))
    apart = 0.05
    if across:
        scores, apart = scores - nuisance @ nuisance.T, same_place.sum() / max(1, (~same_place).sum())
    kinds = same_speaker & ~same_place, ~same_speaker & (same_place | (rng.random(scores.shape) < apart))
    pairs = np.concatenate([rng.permutation(np.argwhere(kind))[:_PAIRS] for kind in kinds])
    first, second = pairs.T[..., None]
    worse = (np.minimum(facts[measure][first], facts[measure][second]) for measure in ("snr_db", "bandwidth"))
    quality = pair_quality(facts["seconds"][first], facts["seconds"][second], *worse)
    return Trials(scores[first, second], same_speaker[first, second], quality)
