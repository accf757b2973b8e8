"""Comparing two voices directly, with no gallery and no enrolment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, Arrays, unit
from earmark.audio.clip import Clip
from earmark.plugin.contracts import Calibration, Classifier, ConditionEstimator, Quality

USUAL_SNR_DB = 20.0


def pair_quality(
    first_seconds: Array, second_seconds: Array, snr_db: Array | float, bandwidth: Array | float
) -> Quality:
    """The longer of two clips stands for the enrolment."""
    shorter, longer = np.minimum(first_seconds, second_seconds), np.maximum(first_seconds, second_seconds)
    return Quality(shorter, snr_db, bandwidth, longer)


@dataclass(frozen=True)
class PairScorer:
    estimator: ConditionEstimator
    classifier: Classifier
    calibration: Calibration
    parameters: Arrays
    parameters_across: Arrays
    """For scores from which the nuisance has been taken."""
    version: str
    """Names the embedding. Vectors of two versions cannot be compared."""

    def embed(self, clips: Sequence[Clip]) -> Array:
        """(clips, width) unit vectors of clips that hold only speech."""
        return self.describe(clips)[0]

    def describe(self, clips: Sequence[Clip]) -> tuple[Array, Array]:
        """The same, and each clip's nuisance."""
        feature = self.classifier.feature
        embeddings, nuisance = feature.split(np.array(feature.batch(clips)))
        return unit(embeddings), nuisance

    def novelty(self, clips: Sequence[Clip]) -> float:
        return self.classifier.feature.novelty(clips)

    def log_ratios(
        self,
        first: Array,
        second: Array,
        first_seconds: Array,
        second_seconds: Array,
        *,
        snr_db: float = USUAL_SNR_DB,
        bandwidth: float = 1.0,
        nuisance: float | None = None,
    ) -> Array:
        """(n, m) log-likelihood ratios of "one speaker" against "two, perhaps in the same room".

        `first` and `second` are (n, width) and (m, width) embeddings, or means of them, of so many seconds of speech.
        `snr_db` and `bandwidth` are those of the worse side. `nuisance` is the dot product of the two sides' own.
        Within one recording it says little, and is left out.
        """
        scores = np.asarray(self.classifier.compare(first, second))[..., None]  # each is a gallery of one
        seconds = np.asarray(first_seconds)[:, None, None], np.asarray(second_seconds)[:, None]
        scores, parameters = (
            (scores, self.parameters) if nuisance is None else (scores - nuisance, self.parameters_across)
        )
        return self.calibration.log_ratios(scores, pair_quality(*seconds, snr_db, bandwidth), parameters)[..., 0]
