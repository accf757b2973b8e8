"""Measures a gallery on labelled clips, and reports what it finds."""

from earmark.evaluation.measuring import evaluate
from earmark.evaluation.outputs import Evaluation

__all__ = ["Evaluation", "evaluate"]
