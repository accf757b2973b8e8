"""Cosine scoring of embeddings, with within-class covariance normalisation (WCCN) and a cohort."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

import earmark
from earmark import Classifier, Clip, Feature, Probe, Voice
from earmark.arrays import Array, Arrays, unit

_CLEAN_SECONDS = 2.0
_DEGRADED_SHARE = 0.25  # of a speaker's centre, however many cuts there are
_PARTY, _PLACES = 16, 8  # so many voices of a corpus visit so many places together
# The weights, in the covariance that is whitened away, of what a place does to all its voices and of all differences.
_PLACE_WEIGHT, _TOTAL_WEIGHT = 2.0, 0.35
_BESIDE_NUISANCE = 0.3  # the share of both that is needed where a nuisance allows for the place
_MOST_WHITENERS = 200  # people of a gallery
_NEAREST_SHARE = 0.02  # of the cohort
# How much of each side's cosine to the cohort is taken off. An enrolment is long and clean, and owes less to chance.
_CLIP_NORM, _ENROLMENT_NORM = 1.25, 0.3


class Cosine(Classifier):
    """Scores the cosine between a clip and the centre of a speaker's clean and degraded cuts, in a space from which
    noise, wording and places have been whitened away. The space is a corpus's, or else the gallery's own.
    What the feature's nuisance and the enrolment's novelty account for is taken off."""

    name = "cosine"
    version = "7"
    accepts = ("vector",)
    needs_background = False
    effort_options = ("cuts",)

    class Options(earmark.Options):
        cuts: int = Field(32, ge=8, le=2000, description="degraded one-second cuts in each enrolment")
        shrinkage: float = Field(0.5, gt=0, le=1, description="the higher, the less a speaker's own spread is whitened")
        compensation: float = Field(1, ge=0, le=10, description="how far a corpus's places are whitened; 0 not at all")
        in_noise: float = Field(0, ge=0, le=0.7, description="the share of a centre that is from cuts in loud noise")
        cohort: bool = Field(True, description="take off each side's mean cosine to the nearest voices of a corpus")

    def __init__(self, feature: Feature, options: BaseModel | Mapping[str, Any] | None = None) -> None:
        super().__init__(feature, options)
        self.feature = feature.with_nuisance

    def train(self, voices: Sequence[Voice]) -> Arrays:
        parties = np.array_split(np.arange(len(voices)), math.ceil(len(voices) / _PARTY))
        heard = [self._visits([voices[at] for at in party.tolist()], number) for number, party in enumerate(parties)]
        centres = np.concatenate([each.mean(1) for each in heard])
        spread = [each - each.mean(1, keepdims=True) for each in heard]
        within, places = _covariance(np.concatenate(spread)), _covariance(np.array([each.mean(0) for each in spread]))
        unwanted = _PLACE_WEIGHT * places + _TOTAL_WEIGHT * (within + _covariance(centres - centres.mean(0)))
        compensation = self.options.compensation * (_BESIDE_NUISANCE if self.feature.nuisance_width else 1)
        space = _fit_space(centres, within, self.options.shrinkage, compensation * unwanted)
        return space | {"cohort": _directions(centres, space)} if self.options.cohort else space

    def _visits(self, party: Sequence[Voice], number: int) -> Array:
        """(voices, places, width) embeddings."""
        places = range(number * _PLACES, (number + 1) * _PLACES)
        return np.array([self._embed(voice.cuts_in(places, seconds=_CLEAN_SECONDS))[0] for voice in party])

    def _embed(self, clips: Sequence[Clip]) -> tuple[Array, Array]:
        return self._split(np.array(self.feature.batch(clips)))

    def _split(self, features: Array) -> tuple[Array, Array]:
        """Unit embeddings, and their nuisance."""
        embeddings, nuisance = self.feature.split(features)
        return unit(embeddings), nuisance

    def enroll(self, voice: Voice) -> Arrays:
        clean_cuts = voice.cuts(seconds=_CLEAN_SECONDS, count=math.ceil(voice.clip.seconds / _CLEAN_SECONDS))
        degraded_cuts = voice.cuts(count=self.options.cuts, degraded=True)
        (clean, nuisance), (degraded, _) = self._embed(clean_cuts + voice.cuts_varied()), self._embed(degraded_cuts)
        centre = (1 - _DEGRADED_SHARE - self.options.in_noise) * clean.mean(0) + _DEGRADED_SHARE * degraded.mean(0)
        if self.options.in_noise:
            centre += self.options.in_noise * self._embed(voice.cuts_in_noise())[0].mean(0)
        novelty = np.array([self.feature.novelty(clean_cuts)], np.float32)
        model = self._model(centre, nuisance.mean(0)) | {"novelty": novelty}
        return model if self.background else model | {"cuts": np.vstack([clean, degraded]).astype(np.float16)}

    def adapt(self, model: Arrays, features: Sequence[Array], shares: Array) -> Arrays:
        sides = zip((model["centre"], model["nuisance"]), self._split(np.array(features)), strict=True)
        moved = ((1 - shares.sum()) * enrolled + shares @ later for enrolled, later in sides)
        return model | self._model(*(each.astype(np.float32) for each in moved))

    def _model(self, centre: Array, nuisance: Array) -> Arrays:
        """In a corpus's space, each speaker is placed once, and not again whenever another one changes."""
        return {"centre": centre, "nuisance": nuisance} | (_placed(centre, self.background) if self.background else {})

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        space = self.background or self._space_of(models)
        placed = models if self.background else [model | _placed(model["centre"], space) for model in models]
        # A column for each speaker, so that one product gives all of their scores.
        keys = "direction", "nuisance", "cohort_score", "novelty"
        direction, nuisance, cohort_score, novelty = (np.array([model[key] for model in placed]) for key in keys)
        offsets = _ENROLMENT_NORM * cohort_score + novelty[:, 0]
        return space | {"speakers": np.hstack([direction, -nuisance]).T.copy(), "offsets": offsets}

    def _space_of(self, models: Sequence[Arrays]) -> Arrays:
        centres = np.array([model["centre"] for model in models])
        spread = [model["cuts"] - model["cuts"].mean(0, dtype=float) for model in models[:_MOST_WHITENERS]]
        return _fit_space(centres, _covariance(np.concatenate(spread)), self.options.shrinkage)

    def score(self, probe: Probe, models: Arrays) -> Array:
        embedding, nuisance = self._split(probe.features)
        direction = _directions(embedding, models)
        scores = np.concatenate([direction, nuisance], dtype=np.float32) @ models["speakers"] - models["offsets"]
        return scores - _CLIP_NORM * _cohort_score(direction, models)

    def compare(self, first: Array, second: Array) -> Array | None:
        """Without the cohort, which takes most off the voices that it knows best. A pair has no other speakers'
        scores to undo that, and one threshold must serve every language."""
        if not (space := self.background):
            return None
        return _directions(unit(first), space) @ _directions(unit(second), space).T


def _covariance(deviations: Array) -> Array:
    rows = deviations.reshape(-1, deviations.shape[-1]).astype(float)
    return rows.T @ rows / len(rows)


def _fit_space(centres: Array, within: Array, shrinkage: float, unwanted: Array | float = 0) -> Arrays:
    """From the centres of speakers, the covariance about them, and any other that is to be played down."""
    scale = within.diagonal().mean() + 1e-12
    variances, axes = np.linalg.eigh(((1 - shrinkage) * within + unwanted) / scale)
    shrunk = variances + shrinkage
    # The mean of a few voices is nearly a voice itself, so only part of it is taken for what all share.
    return {"origin": centres.sum(0) / (len(centres) + 4), "whitening": (axes / np.sqrt(shrunk)).astype(np.float32)}


def _placed(centre: Array, space: Arrays) -> Arrays:
    direction = _directions(centre, space).astype(np.float32)
    return {"direction": direction, "cohort_score": np.array(_cohort_score(direction, space), np.float32)}


def _directions(embeddings: Array, space: Arrays) -> Array:
    return unit((embeddings - space["origin"]) @ space["whitening"])


def _cohort_score(direction: Array, space: Arrays) -> float:
    """Adaptive score normalisation: a match with a common voice, or through a common channel, says less.

    Dividing by the deviation of these cosines too, as AS-norm does, loses on our calibration speakers.
    """
    if "cohort" not in space:
        return 0.0
    cosines = space["cohort"].dot(direction)
    nearest = 1 + int(_NEAREST_SHARE * len(cosines))
    cosines.partition(-nearest)
    return sum(cosines[-nearest:].tolist()) / nearest
