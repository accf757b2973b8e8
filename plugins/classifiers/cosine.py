"""Cosine scoring of embeddings, after whitening away what noise and wording do to them."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from earmark import Classifier, Options, Probe, Voice
from earmark.arrays import Array, Arrays, unit


class Cosine(Classifier):
    """Enrols from degraded short cuts. With no background model, the gallery's own cuts give the whitening."""

    name = "cosine"
    accepts = ("vector",)
    needs_background = False

    class Options(Options):
        cuts: int = Field(120, ge=4, le=2000, description="degraded one-second cuts in each enrolment")
        shrinkage: float = Field(0.5, gt=0, le=1, description="1 leaves the embeddings unwhitened")

    def _embeddings(self, voice: Voice, count: int) -> Array:
        cuts = voice.cuts(count=count, degraded=True) + voice.cuts(seconds=2, count=count // 8)
        return unit(np.array([self.feature(cut) for cut in cuts]))

    def _whitening(self, embeddings: Sequence[Array]) -> Array:
        spread = np.concatenate([each - each.mean(0) for each in embeddings]).astype(float)
        variances, axes = np.linalg.eigh(spread.T @ spread / len(spread))
        shrunk = (1 - self.options.shrinkage) * variances / (variances.mean() + 1e-12) + self.options.shrinkage
        return (axes / np.sqrt(shrunk)).astype(np.float32)

    def train(self, voices: Sequence[Voice]) -> Arrays:
        embeddings = []
        for voice in voices:
            embeddings.append(self._embeddings(voice, 16))
            voice.forget_cuts()
        return {"whitening": self._whitening(embeddings)}

    def enroll(self, voice: Voice) -> Arrays:
        embeddings = self._embeddings(voice, self.options.cuts)
        return {"centre": embeddings.mean(0)} | ({} if self.background else {"cuts": embeddings.astype(np.float16)})

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        whitening = (
            self.background["whitening"]
            if self.background
            else self._whitening([m["cuts"].astype(np.float32) for m in models[:200]])
        )
        return {"whitening": whitening, "centres": unit(np.array([m["centre"] for m in models]) @ whitening)}

    def score(self, probe: Probe, models: Arrays) -> Array:
        return models["centres"] @ unit(probe.features @ models["whitening"])
