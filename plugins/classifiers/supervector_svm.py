"""GMM mean supervectors, reduced by PCA and classified by one-vs-all RBF SVMs."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from earmark import Probe, Voice
from earmark.arrays import Array, Arrays, prefixed, under, unit
from earmark.plugins.classifiers.gmm import UBMClassifier, UBMOptions
from earmark.plugins.classifiers.svm import fit_machines, log_odds

_EXAMPLES = 24
_RULED_OUT = -20.0


class SupervectorSVM(UBMClassifier):
    """Tells the enrolled speakers of one gender apart. It is fitted on the whole gallery, and knows no strangers."""

    name = "supervector-svm"
    open_set = False
    fits_gallery = True

    class Options(UBMOptions):
        dimensions: int = Field(400, ge=1, description="principal components kept")
        relevance: float = Field(4, gt=0, description="the frames that it takes to move a mean halfway")

    def _supervector(self, frames: Array, bank: int) -> Array:
        # Weighted as in Campbell, Sturim and Reynolds (2006); of length one, so that a clip's length matters less.
        shifts = self.ubms.adapt(frames, bank, self.options.relevance)
        return unit((shifts * np.sqrt(self.ubms.weights[bank])[:, None]).ravel())

    def enroll(self, voice: Voice) -> Arrays:
        bank = self.bank(self.feature(voice.clip), voice.group)
        cuts = voice.cuts(seconds=1.5, count=_EXAMPLES)
        examples = np.array([self._supervector(self.feature(cut), bank) for cut in cuts], np.float16)
        return {"bank": np.array(bank), "examples": examples}

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        from sklearn.decomposition import PCA

        banks = np.array([model["bank"] for model in models])
        joined = {"banks": banks}
        for bank in np.flatnonzero(np.bincount(banks) > 1):
            examples = np.concatenate([m["examples"] for m in models if m["bank"] == bank], dtype=np.float32)
            pca = PCA(min(self.options.dimensions, *examples.shape), random_state=0).fit(examples)
            machines = fit_machines(unit(pca.transform(examples)), np.arange(len(examples)) // _EXAMPLES)
            joined |= prefixed(f"{bank}.", machines | {"centre": pca.mean_, "axes": pca.components_})
        return joined

    def score(self, probe: Probe, models: Arrays) -> Array:
        banks, bank = models["banks"], self.bank(probe.features, probe.group)
        if bank not in banks:
            bank = int(banks[0])
        fitted = under(f"{bank}.", models)
        scores = np.where(banks == bank, 0.0, _RULED_OUT)
        if fitted:  # one speaker alone needs no machine
            reduced = unit(fitted["axes"] @ (self._supervector(probe.features, bank) - fitted["centre"]))
            scores[banks == bank] = log_odds(reduced, fitted).clip(_RULED_OUT + 1)
        return scores
