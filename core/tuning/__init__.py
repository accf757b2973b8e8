"""Learns rules and an adaptation for a site, and measures them on speech that they were not fitted to."""

from earmark.tuning.findings import Answers, Outcome, Tuning
from earmark.tuning.learning import tune

__all__ = ["Answers", "Outcome", "Tuning", "tune"]
