"""Mixture models for each of several simulated conditions, of which a clip picks the likeliest."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

import earmark
from earmark import Classifier, Clip, Probe, Voice
from earmark.arrays import Array, Arrays
from earmark.audio.spectrum import to_samples
from earmark.plugins.classifiers.mixtures import Mixtures, fit_mixtures

CONDITIONS = (
    *(("quiet", 0), ("room", 0), ("telephone", 0), ("narrowband", 0)),
    *((noise, snr_db) for noise in ("white", "pink") for snr_db in (-3, 6, 17)),
    *((noise, snr_db) for noise in ("street", "babble") for snr_db in (0, 12)),
)


class SceneGMM(Classifier):
    """GMM-UBM that enrols in synthetic noises, rooms and a telephone band, and scores with one matrix product."""

    name = "scene-gmm"
    accepts = ("frames",)

    class Options(earmark.Options):
        components: int = Field(32, ge=1, le=1024, description="Gaussians in each background model")
        relevance: float = Field(8, gt=0, description="the frames that it takes to move a mean halfway")

    def _in_each_condition(self, voice: Voice, most_seconds: float) -> Iterator[Array]:
        from earmark.audio.scenes import Scene

        rng, samples = voice.rng(), voice.clip.samples
        # Phrase by phrase, since each clip will be brought to one loudness by itself.
        phrases = np.array_split(samples, max(1, len(samples) // to_samples(2)))
        for name, snr_db in CONDITIONS:
            scene = Scene(name, [samples])
            chosen = rng.permutation(len(phrases))[: round(most_seconds / 2)]
            yield np.concatenate([self.feature(Clip(scene.apply(phrases[at], snr_db, rng))) for at in chosen])

    def train(self, voices: Sequence[Voice]) -> Arrays:
        by_voice = [list(self._in_each_condition(voice, max(2, 300 / len(voices)))) for voice in voices]
        return fit_mixtures([np.concatenate(each) for each in zip(*by_voice, strict=True)], self.options.components)

    def load(self, background: Arrays) -> None:
        self.ubms = Mixtures(background)

    def enroll(self, voice: Voice) -> Arrays:
        conditions = enumerate(self._in_each_condition(voice, 60))
        shifts = np.array([self.ubms.adapt(frames, bank, self.options.relevance) for bank, frames in conditions])
        # To first order the log-likelihood ratio is this row times the clip's statistics (Glembek et al., 2009).
        rows = np.hstack([shifts.reshape(len(shifts), -1), -0.5 * (shifts * shifts).sum(2)])
        return {"rows": rows.astype(np.float32)}

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        return {"rows": np.stack([model["rows"] for model in models], 1)}  # (banks, speakers, statistics)

    def score(self, probe: Probe, models: Arrays) -> Array:
        bank = self.ubms.likeliest(probe.features)
        counts, sums = self.ubms.statistics(probe.features, bank)
        return models["rows"][bank] @ np.append(sums, counts) / len(probe.features)
