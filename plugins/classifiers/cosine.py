"""Cosine scoring of embeddings, with within-class covariance normalisation (WCCN) and a cohort."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

import earmark
from earmark import Classifier, Probe, Voice
from earmark.arrays import Array, Arrays, unit

_CLEAN_SECONDS = 2.0
_DEGRADED_SHARE = 0.4  # of a speaker's centre, however many cuts there are
_TRAINING_CUTS = 6
_MOST_WHITENERS = 200  # people of a gallery
_NEAREST_SHARE = 0.06  # of the cohort


class Cosine(Classifier):
    """Scores the cosine between a clip and the centre of a speaker's clean and degraded cuts, in a space from which
    noise and wording have been whitened away. The space is a corpus's, or else the gallery's own."""

    name = "cosine"
    version = "2"
    accepts = ("vector",)
    needs_background = False
    effort_options = ("cuts",)

    class Options(earmark.Options):
        cuts: int = Field(32, ge=8, le=2000, description="degraded one-second cuts in each enrolment")
        shrinkage: float = Field(0.5, gt=0, le=1, description="of the whitening; 1 leaves the embeddings as they are")
        cohort: bool = Field(True, description="take off each side's mean cosine to the nearest voices of a corpus")

    def train(self, voices: Sequence[Voice]) -> Arrays:
        embeddings = []
        for voice in voices:
            cuts = voice.cuts(seconds=_CLEAN_SECONDS, count=_TRAINING_CUTS, degraded=True)
            embeddings.append(unit(np.array(self.feature.batch(cuts))))
            voice.forget_cuts()
        centres = np.array([each.mean(0) for each in embeddings])
        space = _fit_space(centres, embeddings, self.options.shrinkage)
        return space | {"cohort": _directions(centres, space)} if self.options.cohort else space

    def enroll(self, voice: Voice) -> Arrays:
        clean_cuts = voice.cuts(seconds=_CLEAN_SECONDS, count=math.ceil(voice.clip.seconds / _CLEAN_SECONDS))
        degraded_cuts = voice.cuts(count=self.options.cuts, degraded=True)
        clean, degraded = (unit(np.array(self.feature.batch(cuts))) for cuts in (clean_cuts, degraded_cuts))
        model = self._model((1 - _DEGRADED_SHARE) * clean.mean(0) + _DEGRADED_SHARE * degraded.mean(0))
        return model if self.background else model | {"cuts": np.vstack([clean, degraded]).astype(np.float16)}

    def adapt(self, model: Arrays, features: Sequence[Array], shares: Array) -> Arrays:
        centre = (1 - shares.sum()) * model["centre"] + shares @ unit(np.array(features))
        return model | self._model(centre.astype(np.float32))

    def _model(self, centre: Array) -> Arrays:
        """In a corpus's space, each speaker is placed once, and not again whenever another one changes."""
        return {"centre": centre} | (_placed(centre, self.background) if self.background else {})

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        if space := self.background:
            return space | {key: np.array([model[key] for model in models]) for key in ("directions", "cohort_scores")}
        centres = np.array([model["centre"] for model in models])
        space = _fit_space(centres, [model["cuts"] for model in models[:_MOST_WHITENERS]], self.options.shrinkage)
        return space | _placed(centres, space)

    def score(self, probe: Probe, models: Arrays) -> Array:
        direction = _directions(unit(probe.features), models)
        return models["directions"] @ direction - 0.5 * (models["cohort_scores"] + _cohort_scores(direction, models))

    def compare(self, first: Array, second: Array) -> Array | None:
        if not (space := self.background):
            return None
        first, second = _directions(unit(first), space), _directions(unit(second), space)
        return first @ second.T - 0.5 * (_cohort_scores(first, space)[:, None] + _cohort_scores(second, space))


def _fit_space(centres: Array, embeddings: Sequence[Array], shrinkage: float) -> Arrays:
    """From the centres of speakers, and the embeddings of each."""
    spread = np.concatenate([each - each.mean(0, dtype=float) for each in embeddings])
    variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
    shrunk = (1 - shrinkage) * variances / (variances.mean() + 1e-12) + shrinkage
    # The mean of a few voices is nearly a voice itself, so only part of it is taken for what all share.
    return {"origin": centres.sum(0) / (len(centres) + 4), "whitening": (axes / np.sqrt(shrunk)).astype(np.float32)}


def _placed(centres: Array, space: Arrays) -> Arrays:
    directions = _directions(centres, space)
    return {"directions": directions, "cohort_scores": np.asarray(_cohort_scores(directions, space))}


def _directions(embeddings: Array, space: Arrays) -> Array:
    return unit((embeddings - space["origin"]) @ space["whitening"])


def _cohort_scores(directions: Array, space: Arrays) -> Array:
    """Adaptive score normalisation: a match with a common voice, or through a common channel, says less.

    Dividing by the deviation of these cosines too, as AS-norm does, loses on our calibration speakers.
    """
    if "cohort" not in space:
        return np.zeros(directions.shape[:-1], np.float32)
    cosines = directions @ space["cohort"].T
    nearest = 1 + int(_NEAREST_SHARE * cosines.shape[-1])
    cosines.partition(-nearest)
    return cosines[..., -nearest:].sum(-1) / nearest
