"""Accuracy and the stranger rate on real speech in measured rooms. The other tests' voices are synthetic.

Each bound lies well outside what these few trials vary by, so only a change that does clear harm fails.
"""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import earmark
from earmark.audio.entrance import read

SHARED = Path(__file__).parents[2] / "shared"

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not SHARED.is_dir(), reason="the corpora are not beside the clone")]


def measured(*arguments):
    printed = subprocess.check_output([sys.executable, SHARED / "referee.py", *arguments], text=True)
    return json.loads(printed.splitlines()[-1])


def test_members_are_named_and_strangers_are_not_in_homes():
    figures = measured("home", "readers", "family", "office", "--every", "3")
    assert figures["named"] > 64
    assert figures["named: other room"] > 50
    assert figures["strangers"] < 4
    assert figures["misnamed"] < 1


def test_short_noisy_clips_rank_their_speaker_first():
    figures = measured("accuracy", "office", "--every", "3")
    assert figures["all"] > 80
    assert figures["hard"] > 62


def test_a_strong_embedding_gets_its_weight_with_no_corpus(tmp_path):
    """It was taught to ignore speed, so made-up impostors must not count against it."""
    model = runpy.run_path(str(SHARED / "peer.py"))["model"]()
    feature = f'{{ name = "onnx-embedding", model = "{model}", window = "povey" }}'
    (config := tmp_path / "neural.toml").write_text(f'extends = "neural"\nmembers.pretrained.feature = {feature}')
    with earmark.Gallery.create(tmp_path / "g", config) as gallery:
        for folder in sorted((SHARED / "data/sets/readers/enrol").iterdir())[:4]:
            gallery.enroll(folder.name, files := sorted(folder.iterdir()))
        votes = gallery.identify(read(files[0])[:48_000], 16_000).votes
    assert votes["pretrained"].weight > 0.3 * votes["voice"].weight


def test_crickets_are_not_speech(gallery):
    cases = SHARED / "cases"
    assert gallery.identify(cases / "crickets-3s-in-20s.opus").conditions.seconds == pytest.approx(3, abs=0.5)
    gallery.enroll("outdoors", read(cases / "crickets-enrol.opus"), 16_000)
    assert gallery.identify(cases / "crickets-alone.opus").reason == earmark.Reason.NO_SPEECH
