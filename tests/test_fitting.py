"""Rules, options and added members change the answers as they should, and trained bundles are found or missed aloud."""

import shutil
import tomllib
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import NAMES, speech

import earmark
from earmark.audio.acoustics import mix, white_noise
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.fitting.pairs import pair_scorer
from earmark.fuzzy.fitting import starting_rules
from earmark.fuzzy.inference import surface_key
from earmark.fuzzy.writing import to_toml
from earmark.plugin.registry import default_registry
from earmark.plugins.features.voice import NoisyVoiceEmbedding, VoiceEmbedding
from earmark.scoring.decision import log_ratio_threshold

RATE = 16_000
TRAINED = Path(__file__).parents[1] / "plugins/trained"


@pytest.fixture(scope="module")
def clips():
    """(name, a second of their other words in noise)."""
    rng = np.random.default_rng(0)
    cuts = [(name, speech(name, "other")[start * RATE :][:RATE]) for name in NAMES for start in range(6)]
    return [(name, mix(cut, white_noise(RATE, rng), rng.uniform(0, 20))) for name, cut in cuts]


def ratios(gallery, clips):
    identifier = gallery.identifier()
    return np.array([identifier.weigh(identifier.observe(earmark.Clip(clip))).log_ratios for _, clip in clips])


def named(gallery, clips):
    return sum(gallery.identify(clip, RATE).speaker == name for name, clip in clips)


def extended(gallery, text):
    (config := gallery.path.with_suffix(".toml")).write_text(f'extends = "default"\n{text}')
    gallery.rebuild(config)
    return gallery


def under_rules(gallery, weights, caution=None):
    text = to_toml(starting_rules(weights))
    if caution:
        text = text.replace(" }", ', caution = "it" }').replace("[rules]", f"[caution]\nit = {caution}\n[rules]")
    (folder := gallery.path.with_name("rules")).mkdir(exist_ok=True)
    (folder / "any.toml").write_text(text)
    return earmark.Gallery.open(gallery.path, folder)


class Useless(earmark.Feature):
    name, output = "useless", "vector"

    def extract(self, clip):
        return np.random.default_rng(clip.samples[:8].view(np.uint32)).standard_normal(16)


def test_extreme_rules_change_who_is_named_and_a_member_without_weight_is_not_run(gallery, clips, monkeypatch):
    assert named(under_rules(gallery, {"voice": 0, "noisy": 0, "gfcc": 1}), clips) < named(gallery, clips) - 3
    alone = under_rules(gallery, {"voice": 1, "noisy": 0, "gfcc": 0})
    alone.identifier()
    monkeypatch.setattr(NoisyVoiceEmbedding, "extract", None)
    votes = alone.identify(speech("john", "probe"), RATE).votes
    assert (votes["voice"].best, votes["noisy"]) == ("john", earmark.Vote(None, 0))


def test_caution_is_taken_off_every_log_ratio(gallery, clips):
    plain = ratios(under_rules(gallery, {"voice": 1}), clips)
    assert plain - ratios(under_rules(gallery, {"voice": 1}, caution=[1, 2, 3]), clips) == pytest.approx(2, abs=1e-3)


def test_the_ranking_follows_the_score_that_decides(gallery, clips):
    identifier = gallery.identifier()
    for _, clip in clips:
        verdict = identifier.weigh(identifier.observe(earmark.Clip(clip)))
        assert verdict.ranking.order.tolist() == np.argsort(-verdict.log_ratios).tolist()


@pytest.mark.parametrize(
    "member",
    [
        '{ feature = "useless", classifier = "cosine" }',
        '{ feature = "voice", classifier = { name = "cosine", shrinkage = 0.9 } }',
    ],
    ids=["useless", "doubled"],
)
def test_a_member_that_adds_nothing_changes_nothing(gallery, clips, member):
    before, gallery = ratios(gallery, clips), earmark.Gallery.open(gallery.path, registry=earmark.Registry())
    gallery.registry.register(Useless)
    change = ratios(extended(gallery, f"members.new = {member}"), clips) - before
    assert np.mean(change**2) < 0.01 * before.var()  # three people's trials leave it a little weight by chance


def test_an_option_of_effort_keeps_the_bundle(gallery, clips):
    before = ratios(gallery, clips)
    with warnings.catch_warnings(action="error"):
        extended(gallery, 'members.voice.classifier = { name = "cosine", shrinkage = 0.9, cuts = 95 }')
    assert gallery.ensemble().members[0].bundle.name == "default"
    assert np.abs(ratios(gallery, clips) - before).mean() < 0.4


def test_an_option_that_alters_the_fit_says_so(gallery, clips):
    before = named(gallery, clips)
    with pytest.warns(
        earmark.EarmarkWarning, match=r"members\.voice: .*shrinkage = 0\.8.*shrinkage = 0\.9.*earmark train"
    ):
        extended(gallery, 'members.voice.classifier = { name = "cosine", shrinkage = 0.8 }')
    assert named(gallery, clips) >= before - 4


@pytest.mark.parametrize(
    ("preset", "rules"),
    [("default", None), ("default", "fixed-microphone"), ("default", "calls"), ("paper", None), ("telephone", None)],
)
def test_all_that_a_preset_needs_is_in_its_bundle(preset, rules):
    """If this fails, run `python -m recipes.refit`."""
    ensemble = Ensemble(Setup(preset), default_registry(), rules)
    for part in filter(None, (ensemble.gate, *ensemble.members)):
        assert (part.bundle.name, part.independent) == (preset, True)
    assert all(member.trained(ensemble.calibration_role) for member in ensemble.members)
    assert all(ensemble.trained(surface_key(file)) for file in ensemble.rule_files.values())


def test_every_trained_file_is_in_a_manifest():
    for folder in (path for path in TRAINED.iterdir() if not path.name.startswith("_")):
        listed = tomllib.loads((folder / "manifest.toml").read_text(encoding="utf-8"))["files"]
        assert {path.stem for path in folder.iterdir()} == {"manifest", *listed}
    assert sum(path.stat().st_size for path in TRAINED.glob("*/*")) < 10e6


def test_a_background_folder_without_a_manifest_is_read_by_its_file_names(tmp_path):
    """As 0.1.0 wrote them. The name is that of its own background for this member."""
    (tmp_path / "background").mkdir()
    old_name = "background.mfcc-gmm.07ce96bc49e8.safetensors"
    shutil.copy(TRAINED / "telephone/mfcc.background.safetensors", tmp_path / "background" / old_name)
    (tmp_path / "old.toml").write_text('extends = "telephone"\nbackground = "background"')
    ensemble = Ensemble(Setup.load(tmp_path / "old.toml", default_registry()), default_registry())
    assert [member.bundle.name for member in ensemble.members] == ["background", "telephone"]


def test_a_config_extends_a_file_whose_paths_count_from_its_own_folder(tmp_path):
    shutil.copytree(default_registry().data("rules")["calls"], tmp_path / "base/mine")
    (tmp_path / "base/base.toml").write_text('extends = "default"\nrules = "mine"\nmembers.noisy.weight = 0.2')
    (tmp_path / "child.toml").write_text('extends = "base/base.toml"\nstranger_rate = 0.1\nmembers.gfcc.weight = 0.1')
    gallery = earmark.Gallery.create(tmp_path / "g", tmp_path / "child.toml")
    shutil.rmtree(tmp_path / "base")
    ensemble = gallery.ensemble()
    assert ensemble.weights == {"voice": 0.85, "noisy": 0.2, "gfcc": 0.1}
    assert (list(ensemble.rule_files), ensemble.config.stranger_rate) == (["telephone"], 0.1)


def test_files_that_extend_each_other_are_refused(tmp_path):
    for name, other in ("ab", "ba"):
        (tmp_path / f"{name}.toml").write_text(f'extends = "{other}.toml"')
    with pytest.raises(earmark.ConfigError, match="go round"):
        earmark.Gallery.create(tmp_path / "g", tmp_path / "a.toml")


def test_a_batch_gives_what_each_clip_gives_alone():
    cuts = [speech("cori", "other")[:length] for length in (8000, 100_000, 8000, 16_000, 8001)]
    batched = VoiceEmbedding().batch([earmark.Clip(cut) for cut in cuts])
    np.testing.assert_allclose(batched, [VoiceEmbedding()(earmark.Clip(cut)) for cut in cuts], atol=1e-5)


def test_pairs_of_one_voice_pass_and_pairs_of_two_do_not():
    scorer = pair_scorer(default_registry())
    first, second = (scorer.embed([earmark.Clip(speech(name, part)) for name in NAMES]) for part in ("other", "probe"))
    found = scorer.log_ratios(first, second, np.full(3, 7), np.full(3, 2))
    assert (found > log_ratio_threshold(0.01)).tolist() == np.eye(3, dtype=bool).tolist()
    assert scorer.log_ratios(second, first, np.full(3, 2), np.full(3, 7)) == pytest.approx(found.T, abs=1e-4)
