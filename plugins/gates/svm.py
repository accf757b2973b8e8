"""The gender gate of Al-Qaderi et al."""

from collections.abc import Sequence

from earmark import Gate, Voice
from earmark.arrays import Array, Arrays, softmax
from earmark.plugins.classifiers.svm import fit_machines, log_odds
from earmark.plugins.gates.examples import gate_examples


class SVMGate(Gate):
    """An RBF support vector machine on a standardised vector, such as prosody."""

    name = "svm"
    accepts = ("vector",)

    def train(self, voices: Sequence[Voice]) -> Arrays:
        features, labels, standard = gate_examples(self, voices)
        return fit_machines(features, labels) | standard

    def probabilities(self, features: Array) -> Array:
        standard = (features - self.background["centre"]) / self.background["scale"]
        return softmax(log_odds(standard, self.background) / 2)  # the two machines mirror each other
