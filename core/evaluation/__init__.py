"""Measures a gallery on labelled clips, and reports what it finds."""

from earmark.evaluation.findings import Evaluation
from earmark.evaluation.measuring import evaluate

__all__ = ["Evaluation", "evaluate"]
