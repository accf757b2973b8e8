"""Cosine scoring of embeddings, after whitening away what noise and wording do to them."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

import earmark
from earmark import Classifier, Probe, Voice
from earmark.arrays import Array, Arrays, unit

_MOST_WHITENERS = 200  # people of a gallery whose cuts give the whitening
_NEAREST_SHARE = 0.06  # of the cohort, by which a voice is judged common or rare


class Cosine(Classifier):
    """Enrols from degraded short cuts, and scores by the cosine to their mean.

    A background model holds a whitening and a cohort of voices. Without one, the gallery's own
    cuts give the whitening.
    """

    name = "cosine"
    accepts = ("vector",)
    needs_background = False

    class Options(earmark.Options):
        cuts: int = Field(96, ge=8, le=2000, description="degraded one-second cuts in each enrolment")
        shrinkage: float = Field(0.5, gt=0, le=1, description="of the whitening; 1 leaves the embeddings as they are")

    def _embeddings(self, voice: Voice, count: int) -> Array:
        cuts = voice.cuts(count=count, degraded=True) + voice.cuts(seconds=1.5, count=count // 4)
        return unit(np.array([self.feature(cut) for cut in cuts]))

    def _whitening(self, embeddings: Sequence[Array]) -> Array:
        spread = np.concatenate([each - each.mean(0, dtype=float) for each in embeddings])
        variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
        shrunk = (1 - self.options.shrinkage) * variances / (variances.mean() + 1e-12) + self.options.shrinkage
        return (axes / np.sqrt(shrunk)).astype(np.float32)

    def train(self, voices: Sequence[Voice]) -> Arrays:
        embeddings = []
        for voice in voices:
            embeddings.append(self._embeddings(voice, 8))
            voice.forget_cuts()
        centres, whitening = np.array([each.mean(0) for each in embeddings]), self._whitening(embeddings)
        origin = _origin(centres)
        return {"origin": origin, "whitening": whitening, "cohort": unit((centres - origin) @ whitening)}

    def enroll(self, voice: Voice) -> Arrays:
        embeddings = self._embeddings(voice, self.options.cuts)
        if not self.background:
            return {"cuts": embeddings.astype(np.float16)}
        centre, commonness = _placed(embeddings.mean(0), self.background)
        return {"centres": centre, "commonness": np.array(commonness)}

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        if self.background:
            return super().combine(models)
        whitening = self._whitening([model["cuts"] for model in models[:_MOST_WHITENERS]])
        centres = np.array([model["cuts"].mean(0, dtype=np.float32) for model in models])
        origin = _origin(centres)
        return {"origin": origin, "whitening": whitening, "centres": unit((centres - origin) @ whitening)}

    def score(self, probe: Probe, models: Arrays) -> Array:
        if not self.background:
            return models["centres"] @ _direction(unit(probe.features), models)
        direction, commonness = _placed(unit(probe.features), self.background)
        return models["centres"] @ direction - 0.5 * (models["commonness"] + commonness)


def _origin(centres: Array) -> Array:
    """What the voices share. The mean of a few is nearly a voice itself, so only part of it is taken."""
    return centres.sum(0) / (len(centres) + 4)


def _direction(embedding: Array, space: Arrays) -> Array:
    return unit((embedding - space["origin"]) @ space["whitening"])


def _placed(embedding: Array, background: Arrays) -> tuple[Array, float]:
    """Its direction, and its mean cosine to the nearest of the cohort: a match with a common voice says less."""
    direction = _direction(embedding, background)
    cosines = background["cohort"] @ direction
    nearest = 1 + int(_NEAREST_SHARE * len(cosines))
    return direction, float(np.partition(cosines, -nearest)[-nearest:].sum() / nearest)
