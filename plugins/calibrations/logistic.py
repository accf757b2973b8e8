"""Calibration by logistic regression over scores and quality measures, as BOSARIS does it."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add, mul

import numpy as np
from pydantic import Field

import earmark
from earmark import Calibration, Quality, Trials
from earmark.arrays import Array, Arrays


class Logistic(Calibration):
    """A ratio is linear in the score, the other speakers' mean score, and their products with the quality measures."""

    name = "logistic"

    class Options(earmark.Options):
        target_prior: float = Field(0.04, gt=0, lt=1, description="the fit is best near this prior's threshold")
        ridge: float = Field(0.4, gt=0, description="draws the coefficients to nil, which matters with few clips")

    def fit(self, trials: Sequence[Trials]) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        everything = np.concatenate([each.scores.ravel() for each in trials])
        standard = np.array([everything.mean(), everything.std() or 1])
        rows, labels, weights, prior = [], [], [], self.options.target_prior
        for each in trials:  # a clip counts once, whatever the size of its gallery
            terms, measures = _terms(each.scores, each.quality, standard), _measures(each.quality)
            products = np.broadcast_arrays(*(term * measure for term in terms for measure in measures))
            rows.append(np.stack(products, -1)[counted := each.counted])
            labels.append(targets := each.targets[counted])
            shares = np.where(targets, prior / max(1, targets.sum()), (1 - prior) / max(1, (~targets).sum()))
            weights.append(shares * len(each.scores) / each.repeats)
        regression = LogisticRegression(solver="newton-cholesky")
        regression.fit(np.concatenate(rows), np.concatenate(labels), np.concatenate(weights) / self.options.ridge)
        coefficients = regression.coef_.reshape(len(terms), len(measures))
        coefficients[0, 0] += regression.intercept_[0] - math.log(prior / (1 - prior))
        return {"standard": standard, "coefficients": coefficients}

    def log_ratios(self, scores: Array, quality: Quality, parameters: Arrays) -> Array:
        factors = (np.array(_measures(quality)).T @ parameters["coefficients"].T).T
        terms = _terms(scores, quality, parameters["standard"])
        # For one clip the factors are plain numbers, which multiply fastest.
        rows = factors.tolist() if factors.ndim == 1 else factors
        return reduce(add, map(mul, rows, terms, strict=True))


def _measures(quality: Quality) -> list[Array | float]:
    """Each levels off, as scores do, so that the longest and cleanest clips are no leap from those of the fit."""
    shortness = 4 / (1 + quality.seconds) - 1.5
    noisiness = 4 / (1 + 10 ** (quality.snr_db / 20)) - 0.5
    nil = 0 * (interaction := shortness * noisiness) * quality.bandwidth
    return [nil + measure for measure in (1, shortness, noisiness, interaction, 1 - quality.bandwidth)]


def _terms(scores: Array, quality: Quality, standard: Array) -> list[Array | float]:
    """A room, a microphone or an accent that a household shares moves all its scores alike, and the mean of the
    others takes that out. It is trusted more as they grow in number."""
    (centre, scale), speakers = standard.tolist(), scores.shape[-1]
    scores = (scores - centre) / scale
    others = (scores.sum(-1, keepdims=True) - scores) / speakers
    brevity = 12 / (3 + quality.enrolment_seconds) - 0.6
    return [1, scores, others, (speakers - 1) / speakers, brevity, brevity * scores]
