"""A gender gate that costs one dot product, on an embedding that a member needs anyway."""

from collections.abc import Sequence

import numpy as np

from earmark import Gate, Voice
from earmark.arrays import Array, Arrays, sigmoid
from earmark.plugins.gates.examples import gate_examples


class LinearGate(Gate):
    """Logistic regression on a vector."""

    name = "linear"
    accepts = ("vector",)

    def train(self, voices: Sequence[Voice]) -> Arrays:
        from sklearn.linear_model import LogisticRegression

        features, labels, standard = gate_examples(self, voices)
        weights = np.full(len(labels), 0.01)  # the same as C=0.01, which scikit-learn 1.10 deprecates
        fit = LogisticRegression(class_weight="balanced").fit(features, labels, weights)
        slopes = fit.coef_[0] / standard["scale"]
        return {"slopes": slopes, "offset": fit.intercept_[0] - slopes @ standard["centre"]}

    def probabilities(self, features: Array) -> Array:
        second = float(sigmoid(float(features @ self.background["slopes"]) + float(self.background["offset"])))
        return np.array([1 - second, second])
