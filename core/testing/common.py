"""Checks for every kind of plugin."""

from earmark.plugin.contracts import Plugin
from earmark.testing.subject import Subject


def check_refuses_unknown_options(subject: Subject[Plugin]) -> None:
    extra = subject.plugin.Options.model_config.get("extra")
    assert extra == "forbid", "a misspelt option would be ignored; derive Options from earmark.Options"


def check_fingerprint_is_stable(subject: Subject[Plugin]) -> None:
    first, second = subject.new(), subject.new()
    assert first.fingerprint() == second.fingerprint(), "the fingerprint varies, so no stored model would be reused"
