"""Picks the checks that apply to a plugin, and makes a pytest case of each."""

from collections.abc import Callable, Mapping
from typing import Any

from earmark.errors import PluginError, choices
from earmark.plugin.contracts import Calibration, Classifier, ConditionEstimator, Feature, Fusion, Gate, Plugin
from earmark.plugin.diariser import Diariser
from earmark.plugin.registry import vetted
from earmark.testing import calibrations, classifiers, common, conditions, diarisers, features, fusions, gates
from earmark.testing.subject import Subject

Check = Callable[[Subject[Any]], None]

_MODULES = {
    Feature: features,
    Classifier: classifiers,
    Fusion: fusions,
    Gate: gates,
    ConditionEstimator: conditions,
    Calibration: calibrations,
    Diariser: diarisers,
}


def checks_for(plugin: type[Plugin]) -> dict[str, Check]:
    """The checks of this kind of plugin, by name. Each raises AssertionError or PluginError at a fault."""
    modules = [common, *(module for kind, module in _MODULES.items() if issubclass(vetted(plugin), kind))]
    found = {name: check for module in modules for name, check in vars(module).items()}
    return {name.removeprefix("check_"): check for name, check in found.items() if name.startswith("check_")}


def conformance(
    plugin: type[Plugin],
    options: Mapping[str, object] | None = None,
    *,
    feature: Feature | None = None,
    expected_failures: Mapping[str, str] | None = None,
) -> Callable[..., None]:
    """A pytest test with a case for each check. Assign it to a name that starts with `test_`.

    `options` are as in a config. `feature` is what a classifier or gate reads, if a plain spectral one will not do.
    `expected_failures` gives the reason for each check, by name, that the plugin is known to fail.
    """
    import pytest

    checks, excused = checks_for(plugin), expected_failures or {}
    if unknown := excused.keys() - checks.keys():
        raise PluginError(f"expected_failures: there is no check {min(unknown)!r}; choose from {choices(checks)}")
    marks = {name: [pytest.mark.xfail(reason=reason, strict=True)] for name, reason in excused.items()}
    subject = Subject(plugin, options, feature)

    def test(check: Check) -> None:
        check(subject)

    cases = [pytest.param(check, id=name, marks=marks.get(name, [])) for name, check in checks.items()]
    return pytest.mark.parametrize("check", cases)(test)
