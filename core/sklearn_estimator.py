"""An ensemble as a scikit-learn classifier of recordings, for cross-validation and grid searches."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from earmark.arrays import Array
from earmark.audio.encoded import is_encoded
from earmark.audio.entrance import Audio, read
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.documents import StrPath
from earmark.errors import AudioError, EnrolmentError
from earmark.fitting.cache import Cache
from earmark.fitting.fit import fit
from earmark.fitting.people import Person
from earmark.plugin.registry import default_registry
from earmark.scoring.identifier import Identifier


class SpeakerClassifier(ClassifierMixin, BaseEstimator):
    """Enrols in memory and always names someone. `X` holds files, or waveforms of any length at `sample_rate`."""

    def __init__(self, config: StrPath = "default", sample_rate: float | None = None) -> None:
        self.config, self.sample_rate = config, sample_rate

    def fit(self, X: Sequence[Audio], y: ArrayLike) -> Self:
        X, labels = _recordings(X), np.asarray(y)
        if labels.shape != (len(X),) or not len(labels):
            raise EnrolmentError(f"X has {len(X)} recordings and y the shape {labels.shape}; give one label for each")
        if missing := [at for at, label in enumerate(np.asarray(y, object)) if _is_missing(label)]:
            raise EnrolmentError(f"y has no label for recording {missing[0]} of X; give one, or leave it out")
        classes, speakers = np.unique(labels, return_inverse=True)
        audio = [read(recording, self.sample_rate) for recording in X]
        people = []
        for number, label in enumerate(classes):
            theirs = [audio[at] for at in np.flatnonzero(speakers == number)]
            people.append(Person(number, str(label), None, theirs.copy))
        setup = Setup.load(self.config, default_registry())
        ensemble = Ensemble(setup, default_registry(), fetch=True)
        self._identifier = fit(ensemble, people, cache := Cache())
        self._people = [replace(person, recordings=_not_kept) for person in people]  # or a pickle would hold them
        self._setup, self._cache, self.classes_ = setup, cache, classes
        return self

    def predict_proba(self, X: Sequence[Audio]) -> Array:
        """(recordings, classes), given that the speaker is one of `classes_`. All are equal without speech."""
        check_is_fitted(self)
        columns = {str(label): column for column, label in enumerate(self.classes_)}
        odds = np.ones((len(X := _recordings(X)), len(columns)))
        for row, recording in zip(odds, X, strict=True):
            for rank, candidate in enumerate(self._identifier.identify(recording, self.sample_rate).candidates):
                # Candidates can be equally probable, and the fusion's order must still decide.
                row[columns[candidate.name]] = (candidate.probability + 1e-300) * (1 - 1e-9 * rank)
        return odds / odds.sum(1, keepdims=True)

    def predict(self, X: Sequence[Audio]) -> Array:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __getstate__(self) -> dict[str, Any]:
        """Networks cannot travel to joblib's workers and back; the arrays that were fitted can."""
        return {key: value for key, value in super().__getstate__().items() if key != "_identifier"}

    @cached_property
    def _identifier(self) -> Identifier:
        return fit(Ensemble(self._setup, default_registry()), self._people, self._cache)


def _not_kept() -> NoReturn:
    raise EnrolmentError("the estimator keeps no audio, and its plugins have changed since its fit; fit it again")


def _is_missing(label: object) -> bool:
    return label is None or str(label) == "<NA>" or (isinstance(label, Real) and math.isnan(label))


def _recordings(X: Sequence[Audio]) -> Sequence[Audio]:
    if hasattr(X, "columns") or getattr(X, "ndim", 0) == 2:  # a data frame iterates over their names
        table = np.asarray(X)
        return list(table[:, 0] if table.shape[1] == 1 else table)
    if is_encoded(X) or not hasattr(X, "__len__") or isinstance(next(iter(X), None), float | np.number):
        raise AudioError("X must hold several recordings; put a single file or waveform in a list")
    return X
