"""Shared fixtures. All speech here is synthetic: the three voices of the demo."""

import shutil
from functools import cache
from pathlib import Path

import pytest

import earmark
from earmark.audio.entrance import read
from earmark.cli import main
from earmark.cli.demo import NAMES, VOICES

DATA = Path(__file__).parent / "data"


def recording(name, part):
    """`part` is "enrol" (25 s), "other" (8 s) or "probe" (2 s); each has its own words."""
    return (DATA if part == "other" else VOICES) / f"{name}-{part}.opus"


@cache
def speech(name, part):
    samples = read(recording(name, part))
    samples.flags.writeable = False
    return samples


@pytest.fixture(scope="session")
def enrolled(tmp_path_factory):
    """The path of a `default` gallery of all three voices. Do not change it: `gallery` is a copy."""
    with earmark.Gallery.create(tmp_path_factory.mktemp("enrolled") / "three.earmark") as gallery:
        for name in NAMES:
            gallery.enroll(name, recording(name, "enrol"))
        gallery.identifier()
    return gallery.path


@pytest.fixture
def gallery(enrolled, tmp_path):
    with earmark.Gallery.open(shutil.copy(enrolled, tmp_path / "home.earmark")) as copy:
        yield copy


@pytest.fixture
def run(capsys):
    """Runs the command line in this process: (exit status, standard output, standard error)."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run
