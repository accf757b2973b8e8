"""Other machines than ours: a narrow code page, and no Praat."""

import csv
import io
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from conftest import recording
from packaging.requirements import Requirement

from earmark import ConfigError, Gallery


def test_a_name_outside_the_consoles_code_page(gallery):
    def printed(*arguments):
        command = [sys.executable, "-m", "earmark", *arguments]
        return subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})

    gallery.rename("john", "Zoë 李")
    table = printed("identify", gallery.path, recording("john", "probe"), "--csv").decode("utf-8")
    assert next(csv.DictReader(io.StringIO(table)))["speaker"] == "Zoë 李"
    assert "Zoë \\u674e" in printed("speakers", gallery.path).decode("cp1252")


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.14", True),
        ("linux", "aarch64", "3.14", False),
        ("darwin", "arm64", "3.14", True),
        ("darwin", "x86_64", "3.14", True),
        ("win32", "AMD64", "3.14", True),
        ("win32", "ARM64", "3.14", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_praat_is_installed_only_where_it_has_a_wheel(system, machine, python, has_wheel):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    [praat] = [each for each in map(Requirement, project["dependencies"]) if each.name == "praat-parselmouth"]
    place = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert praat.marker.evaluate(place) == has_wheel


def test_without_praat_the_default_works_and_paper_says_what_to_install(gallery, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "parselmouth", None)
    gallery.enroll("john", recording("john", "other"))
    assert gallery.identify(recording("john", "probe")).speaker == "john"
    with pytest.raises(ConfigError, match="pip install praat-parselmouth"):
        Gallery.create(tmp_path / "paper.earmark", "paper")
    assert not (tmp_path / "paper.earmark").exists()
