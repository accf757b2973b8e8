"""The example plugins conform and work in a gallery, and docs/plugins.md shows them as they are."""

import re
import runpy
from pathlib import Path

import numpy as np
from conftest import NAMES, recording

import earmark
from earmark.testing import checks_for, conformance

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")


def example(module, name):
    return runpy.run_path(str(ROOT / f"examples/plugins/{module}.py"))[name]


Gaussian = example("gaussian", "Gaussian")
ReciprocalRank = example("reciprocal_rank", "ReciprocalRank")
Discriminant = example("discriminant", "Discriminant")

test_gaussian_conforms = conformance(Gaussian)
test_reciprocal_rank_conforms = conformance(ReciprocalRank)
test_discriminant_conforms = conformance(Discriminant, {"cuts": 8})

CONFIG = """
fusion = { name = "reciprocal-rank", offset = 5 }
members.gaussian = { feature = "mfcc", classifier = "gaussian" }
members.lda = { feature = "voice", classifier = "lda" }
"""


def test_reciprocal_ranks_match_the_sum_on_paper():
    fused = ReciprocalRank().combine(np.array([[9, 5, 1], [0, 7, 3]]), np.array([1, 0.5]))
    np.testing.assert_allclose(fused, [1 + 0.5 / 3, 1 / 2 + 0.5, 1 / 3 + 0.5 / 2])


def test_the_examples_make_an_ensemble(tmp_path):
    registry = earmark.Registry()
    for plugin in (Gaussian, ReciprocalRank, Discriminant):
        registry.register(plugin)
    (tmp_path / "examples.toml").write_text(CONFIG)
    with earmark.Gallery.create(tmp_path / "g.earmark", tmp_path / "examples.toml", registry=registry) as gallery:
        for name in NAMES:
            gallery.enroll(name, recording(name, "other"))
        assert [gallery.identify(recording(name, "probe")).candidates[0].name for name in NAMES] == list(NAMES)


def test_the_page_shows_the_real_sources():
    shown = dict(re.findall(r"<!-- (examples/\S+) -->\n```\w+\n(.*?)```", PAGE, re.DOTALL))
    assert "examples/pncc/earmark_pncc.py" in shown
    assert shown == {path: (ROOT / path).read_text(encoding="utf-8") for path in shown}


def test_the_page_lists_every_check():
    checks = {name for entry in earmark.Registry().entries for name in checks_for(entry.plugin)}
    assert not {name for name in checks if f"`{name}`" not in PAGE}
