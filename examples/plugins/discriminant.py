"""A scikit-learn classifier as a plugin."""

from typing import Any

from earmark.sklearn_adapter import SklearnAdapter


class Discriminant(SklearnAdapter):
    """Linear discriminant analysis with shrinkage."""

    name = "lda"

    def estimator(self) -> Any:
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5)
