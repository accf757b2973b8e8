"""From raw scores to log-likelihood ratios, and from those to a confidence and its threshold."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from earmark import limits
from earmark.arrays import Array, Arrays, sigmoid, softmax

_SIZES = (1, 2, 4, 8, 16, 32)
_RATES = np.geomspace(0.002, 1, 28)
_LIKE_HOUSEHOLDS = 0.75
_LIKE_SHARE = 0.25  # of all voices, that count as like one
_LIFT = 0.4  # in deviations of the evidence


def quality(snr_db: float, seconds: float) -> Array:
    """The terms in which calibration allows for noise and length. Past these bounds, more tells no more."""
    clarity = (min(max(snr_db, -8), 30) - 10) / 15
    length = math.log(min(max(seconds, 0.25), 4))
    return np.array([1, clarity, length, clarity * length])


def brevity(seconds: Array) -> Array:
    """How little speech each person enrolled with: 0 from the recommended amount up, and 1 at the least allowed."""
    ample = limits.RECOMMENDED_SECONDS[0]
    return np.log(ample / seconds.clip(limits.MINIMUM_SECONDS, ample)) / math.log(ample / limits.MINIMUM_SECONDS)


def _minimise(cost: Callable[[Array], tuple[float, Array]], start: Array) -> Array:
    from scipy.optimize import minimize

    return minimize(cost, start, jac=True, method="L-BFGS-B").x


def _cross_entropy(truth: Array, speakers: int) -> Callable[[Array], tuple[float, Array]]:
    """The loss of (probes, speakers) ratios, in which right and wrong speakers count half each, and its gradient."""
    is_target = truth[:, None] == np.arange(speakers)
    balance = np.where(is_target, 0.5 / max(1, is_target.sum()), 0.5 / max(1, (~is_target).sum()))

    def loss_of(ratios: Array) -> tuple[float, Array]:
        loss = (balance * np.logaddexp(0, np.where(is_target, -ratios, ratios))).sum()
        return float(loss), balance * (sigmoid(ratios) - is_target)

    return loss_of


def fit_member(scores: Array, truth: Array, qualities: Array) -> Array:
    """A logistic regression whose slope and offset follow the quality: (3, 4), for `log_ratios`.

    `scores` is (probes, speakers); `truth` holds each probe's column, or -1 for a stranger. The slope
    is an exponential, so that calibration never changes a member's ranking.
    """
    loss_of = _cross_entropy(truth, scores.shape[1])
    centre, spread = float(scores.mean()), float(scores.std()) or 1.0
    standard, ridge = (scores - centre) / spread, np.array([0.1, 1, 1, 1] * 2) / len(scores)

    def cost(flat: Array) -> tuple[float, Array]:
        scaled = np.exp((qualities @ flat[:4]).clip(-20, 20))[:, None] * standard
        loss, errors = loss_of(scaled + (qualities @ flat[4:])[:, None])
        gradient = np.concatenate([(errors * scaled).sum(1) @ qualities, errors.sum(1) @ qualities])
        return loss + 0.5 * ridge @ flat**2, gradient + ridge * flat

    slope, offset = _minimise(cost, np.zeros(8)).reshape(2, 4)
    return np.array([slope - [math.log(spread), 0, 0, 0], offset, [centre, 0, 0, 0]])


def fit_allowance(calibration: Array, scores: Array, truth: Array, qualities: Array) -> Array:
    """What to add to a member's ratios, by quality, for people whose `brevity` is 1. `scores` are against such people.

    A model of a few seconds fits its owner less well than a full one does, so the same score says more.
    """
    loss_of = _cross_entropy(truth, scores.shape[1])
    ratios = np.concatenate(
        [log_ratios(row[None], calibration[None], q) for row, q in zip(scores, qualities, strict=True)]
    )

    def cost(allowance: Array) -> tuple[float, Array]:
        loss, errors = loss_of(ratios + (qualities @ allowance)[:, None])
        ridge = allowance / len(scores)
        return loss + 0.5 * float(ridge @ allowance), errors.sum(1) @ qualities + ridge

    return _minimise(cost, np.zeros(4))


def log_ratios(scores: Array, calibrations: Array, clip_quality: Array) -> Array:
    """(members, speakers) raw scores, with each member's result of `fit_member`, as log-likelihood ratios."""
    log_slope, offset, centre = (calibrations @ clip_quality).T[..., None]
    return np.exp(log_slope) * (scores - centre) + offset


def _terms(evidence: Array) -> Array:
    """(..., speakers) -> (..., speakers, 4): each speaker's evidence, and how well the others fit.

    A microphone or a noise that the household shares raises or lowers everyone's evidence alike,
    and the mean of the others takes that out. It is trusted more as they grow in number.
    """
    others = evidence.shape[-1] - 1
    terms = np.ones((*evidence.shape, 4))
    terms[..., 0] = evidence
    terms[..., 1] = (evidence.sum(-1, keepdims=True) - evidence) / (others + 1)
    terms[..., 2] = others / (others + 1)
    return terms


def posteriors(ratios: Array) -> Array:
    """Each speaker's probability, when a stranger is as likely beforehand as all of them together."""
    stranger = np.full((*ratios.shape[:-1], 1), math.log(ratios.shape[-1]))
    return softmax(np.concatenate([ratios, stranger], -1))[..., :-1]


@dataclass(frozen=True)
class Confidence:
    coefficients: Array
    """(terms, quality)."""
    thresholds: Array
    """(_SIZES, _RATES): the confidence that this rate of strangers exceeded, in galleries of this size."""

    def ratios(self, evidence: Array, clip_quality: Array) -> Array:
        """Each speaker's log-likelihood ratio against a stranger who is like the household."""
        return _terms(evidence) @ (self.coefficients @ clip_quality)

    def threshold(self, stranger_rate: float, speakers: int) -> float:
        if stranger_rate >= 1:
            return 0.0
        by_size = [np.interp(stranger_rate, [0, *_RATES], [1, *row]) for row in self.thresholds]
        return float(np.interp(math.log(speakers), np.log(_SIZES), by_size))

    @classmethod
    def of(cls, arrays: Arrays) -> "Confidence":
        return cls(arrays["coefficients"], arrays["thresholds"])

    def arrays(self) -> Arrays:
        return {"coefficients": self.coefficients, "thresholds": self.thresholds}


def fit_confidence(evidence: Array, truth: Array, qualities: Array) -> Confidence:
    """Fit on households drawn from (probes, speakers) evidence, each probe once as a member and once as a stranger."""
    rng = np.random.default_rng(0)
    repeats = max(1, 12_000 // len(truth))
    evidence, truth, qualities = (np.repeat(array, repeats, 0) for array in (evidence, truth, qualities))
    likeness = np.array([evidence[truth == speaker].mean(0) for speaker in range(evidence.shape[1])])
    largest = evidence.shape[1] - (truth >= 0).all()  # someone must be left to be the stranger
    draws = [_households(evidence, truth, likeness, min(size, largest), rng) for size in _SIZES]
    cases = [(_terms(seen), qualities[rows], is_member) for draw in draws for seen, rows, is_member in draw]
    start = np.zeros((4, 4))
    start[0, 0] = 1
    ridge = 2 * repeats / len(truth)

    def cost(flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(4, 4)
        loss, gradient = 0.5 * ridge * ((coefficients - start) ** 2).sum(), ridge * (coefficients - start)
        for terms, its_qualities, is_member in cases:
            found = posteriors((terms @ (its_qualities @ coefficients.T)[..., None])[..., 0])
            loss -= np.log((found[:, 0] if is_member else 1 - found.sum(1)).clip(1e-15)).mean()
            found[:, 0] -= is_member
            gradient += (found[:, None] @ terms)[:, 0].T @ its_qualities / len(found)
        return loss, gradient.ravel()

    coefficients = _minimise(cost, start.ravel()).reshape(4, 4)
    thresholds = [
        np.quantile(posteriors((terms @ (its_qualities @ coefficients.T)[..., None])[..., 0]).max(1), 1 - _RATES)
        for terms, its_qualities, is_member in cases
        if not is_member
    ]
    return Confidence(coefficients, np.array(thresholds))


def _households(
    evidence: Array, truth: Array, likeness: Array, size: int, rng: np.random.Generator
) -> list[tuple[Array, Array, bool]]:
    """(evidence, which probes, whether the speaker is the first column) for members, then for strangers.

    Most households are drawn from voices like the speaker's, as those of a family or an office are. And
    each gets a lift: people who share an accent, a room and a microphone that the models have never met
    all sound more alike to them than any people of the corpus do.
    """
    probes, speakers = evidence.shape
    ranks = (-likeness).argsort(1).argsort(1)[truth]
    unlike = (ranks > speakers * _LIKE_SHARE) & (rng.random((probes, 1)) < _LIKE_HOUSEHOLDS)
    evidence = evidence + np.abs(rng.normal(0, _LIFT * evidence.std(), (probes, 1)))
    order = (rng.random(evidence.shape) + unlike + 2 * (truth[:, None] == np.arange(speakers))).argsort(1)
    members, strangers = np.flatnonzero(truth >= 0), np.flatnonzero((truth < 0) | (size < speakers))
    with_speaker = np.column_stack([truth, order[:, : size - 1]])
    return [
        (np.take_along_axis(evidence, with_speaker, 1)[members], members, True),
        (np.take_along_axis(evidence, order[:, :size], 1)[strangers], strangers, False),
    ]
