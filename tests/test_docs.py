"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import NAMES, recording, speech

import earmark
from earmark.audio.acoustics import street_noise
from earmark.plugin.registry import default_registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def fenced(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture
def readers_folder(gallery, tmp_path, monkeypatch):
    """What the examples take for granted: home.earmark, clip.wav, noise.wav, clips/ and more-clips/."""
    soundfile.write(tmp_path / "clip.wav", speech("john", "other"), 16000)
    soundfile.write(tmp_path / "noise.wav", street_noise(160_000, np.random.default_rng(0)) / 20, 16000)
    for name in NAMES:
        (tmp_path / "clips" / name).mkdir(parents=True)
        for part in ("other", "probe"):
            shutil.copy(recording(name, part), tmp_path / "clips" / name)
    shutil.copytree(tmp_path / "clips", tmp_path / "more-clips")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(default_registry(), "entries", list(default_registry().entries))


@pytest.mark.parametrize("page", [page for page in PAGES if fenced(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, readers_folder, capsys):
    exec(compile("\n".join(fenced(page, "python")), page.name, "exec"), {"__name__": "example"})
    assert capsys.readouterr().out


def test_the_deployment_commands_run(readers_folder, run):
    for line in fenced(ROOT / "docs/deployment.md", "sh")[0].splitlines():
        assert run(*shlex.split(line)[1:])[0] == 0


def test_the_example_config_loads(tmp_path):
    shutil.copytree(ROOT / "rules/default", tmp_path / "rules/kitchen")
    (tmp_path / "mine.toml").write_text(fenced(ROOT / "docs/config.md", "toml")[0])
    members = earmark.Gallery.create(tmp_path / "g", tmp_path / "mine.toml").ensemble().members
    assert [member.id for member in members] == ["voice", "noisy", "gfcc", "mfcc"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
