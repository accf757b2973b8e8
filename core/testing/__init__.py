"""Conformance checks for plugins, and synthetic voices to test with.

from earmark.testing import conformance
test_conformance = conformance(MyFeature)
"""

from earmark.testing.subject import Subject
from earmark.testing.suite import checks_for, conformance
from earmark.testing.voices import SyntheticSpeaker

__all__ = ["Subject", "SyntheticSpeaker", "checks_for", "conformance"]
