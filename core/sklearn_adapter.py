"""Makes any scikit-learn classifier a member. Importing this module does not import scikit-learn."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from earmark.arrays import Array, Arrays
from earmark.audio.voice import Voice
from earmark.errors import PluginError
from earmark.plugin import contracts
from earmark.plugin.contracts import Classifier, Probe

_LEAST_PROBABILITY = 1e-4  # trees and neighbours give exact zeros


class SklearnAdapter(Classifier):
    """Stores each person's examples, and fits the estimator on them whenever the gallery is opened or changed."""

    open_set = False

    class Options(contracts.Options):
        cuts: int = Field(40, ge=4, le=2000, description="degraded one-second cuts in each enrolment")
        examples: int = Field(1000, ge=4, description="the most vectors or frames kept for each person")

    @abstractmethod
    def estimator(self) -> Any:
        """An unfitted classifier or pipeline. Import scikit-learn in here, so that other configs need not."""

    @staticmethod
    def of(estimator: Any, name: str) -> type[SklearnAdapter]:
        """The plugin class for an estimator that already exists, as in a notebook."""
        if isinstance(estimator, type) or not all(hasattr(estimator, each) for each in ("fit", "get_params")):
            raise PluginError(f"{name}: {estimator!r} is not a scikit-learn estimator; pass one such as SVC()")
        from sklearn.base import is_classifier

        if not is_classifier(estimator):
            raise PluginError(f"{name}: {estimator!r} is not a classifier; pass one such as SVC()")
        title = type(estimator).__name__
        body = {"name": name, "estimator": lambda _: estimator, "__module__": __name__, "__doc__": title}
        return type(SklearnAdapter.__name__, (SklearnAdapter,), body)

    def enroll(self, voice: Voice) -> Arrays:
        cuts = voice.cuts(count=self.options.cuts, degraded=True) + voice.cuts(count=self.options.cuts // 4)
        examples = np.vstack([self.feature(cut) for cut in cuts])
        return {"examples": voice.rng().permutation(examples)[: self.options.examples]}

    def combine(self, models: Sequence[Arrays]) -> dict[str, Any]:
        if len(models) == 1:  # no classifier can be fitted on one class
            return {}
        from sklearn.base import clone

        estimator = clone(self.estimator())
        # Seeded, or the same gallery would answer differently each time that it was opened.
        settings = estimator.get_params()
        estimator.set_params(**{key: 0 for key, seed in settings.items() if key.endswith("random_state") and not seed})
        # "ovo" gives a column for each pair of people. The model is the same either way.
        estimator.set_params(**{key: "ovr" for key in settings if key.endswith("decision_function_shape")})
        examples = [model["examples"] for model in models]
        estimator.fit(np.vstack(examples), np.repeat(np.arange(len(models)), [len(each) for each in examples]))
        return {"estimator": estimator}

    def score(self, probe: Probe, models: dict[str, Any]) -> Array:
        return _evidence(models["estimator"], np.atleast_2d(probe.features)).mean(0) if models else np.zeros(1)


def _evidence(estimator: Any, examples: Array) -> Array:
    """(examples, classes), from the most graded output that the estimator has."""
    if hasattr(estimator, "predict_proba"):
        return np.log(estimator.predict_proba(examples) + _LEAST_PROBABILITY)
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(examples)
        return margins if margins.ndim == 2 else np.column_stack([-margins, margins])
    return estimator.predict(examples)[:, None] == estimator.classes_
