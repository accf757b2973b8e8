"""One-vs-all RBF support vector machines with Platt's probabilities: fitted by scikit-learn, run from arrays."""

from itertools import product

import numpy as np

from earmark.arrays import Array, Arrays

_COSTS = (1.0, 10.0)
_WIDTHS = (0.25, 1.0, 4.0)  # gamma, times the mean squared distance between examples


def _squared_distances(some: Array, others: Array) -> Array:
    return (some * some).sum(-1)[..., None] + (others * others).sum(-1) - 2 * some @ others.T


def fit_machines(examples: Array, labels: Array) -> Arrays:
    """A machine for each of the labels 0, 1, ..., with C and gamma from a three-fold search.

    The folds are not shuffled: neighbouring examples overlap, or come from one speaker.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedKFold

    distances, classes = _squared_distances(examples, examples).astype(float), int(labels.max()) + 1
    folds = list(StratifiedKFold(3).split(examples, labels))
    tried = []
    for cost, width in product(_COSTS, _WIDTHS):
        gamma = width / (distances.mean() + 1e-12)
        kernel, margins = np.exp(-gamma * distances), np.zeros((len(labels), classes))
        for fitted, held in folds:
            duals, intercepts = _one_vs_all(kernel[np.ix_(fitted, fitted)], labels[fitted], classes, cost)
            margins[held] = kernel[np.ix_(held, fitted)] @ duals + intercepts
        tried.append(((margins.argmax(1) == labels).mean(), cost, gamma, margins))
    _, cost, gamma, margins = max(tried, key=lambda attempt: attempt[0])

    duals, intercepts = _one_vs_all(np.exp(-gamma * distances), labels, classes, cost)
    weights = np.full(len(labels), 10.0)  # the same as C=10, which scikit-learn 1.10 deprecates
    platt = [LogisticRegression().fit(margins[:, [label]], labels == label, weights) for label in range(classes)]
    slopes, offsets = np.array([(fit.coef_[0, 0], fit.intercept_[0]) for fit in platt]).T
    support = duals.any(1)
    return {
        "support": examples[support].astype(np.float32),
        "duals": (duals[support] * slopes).astype(np.float32),
        "intercepts": intercepts * slopes + offsets,
        "gamma": np.array(gamma),
    }


def _one_vs_all(kernel: Array, labels: Array, classes: int, cost: float) -> tuple[Array, Array]:
    from sklearn import config_context
    from sklearn.svm import SVC

    duals, intercepts = np.zeros((len(labels), classes)), np.zeros(classes)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for label in range(classes):
            machine = SVC(C=cost, kernel="precomputed").fit(kernel, labels == label)
            duals[machine.support_, label], intercepts[label] = machine.dual_coef_[0], machine.intercept_[0]
    return duals, intercepts


def log_odds(example: Array, machines: Arrays) -> Array:
    """(classes,): the log odds that each machine gives its own class."""
    kernel = np.exp(-float(machines["gamma"]) * _squared_distances(example, machines["support"]))
    return kernel @ machines["duals"] + machines["intercepts"]
