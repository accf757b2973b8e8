import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import NAMES, recording

from earmark import ConfigError, EarmarkWarning, Gallery, PluginError, Registry
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.errors import collected_warnings
from earmark.plugin.registry import default_registry
from earmark.plugins.calibrations.logistic import Logistic
from earmark.plugins.classifiers.cosine import Cosine
from earmark.plugins.conditions.scene import SceneEstimator

MINIMAL = 'fusion = "sum"\n[members.a]\nfeature = "mfcc"\nclassifier = "gmm"\n'


def load(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    return Ensemble(Setup.load(tmp_path / "mine.toml", default_registry()), default_registry())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fuson = 1\n" + MINIMAL, "fuson: unknown key; the valid keys are .*fusion"),
        (MINIMAL.replace("sum", "add"), "fusion: no fusion plugin 'add'.*borda.*sum"),
        (MINIMAL.replace("mfcc", "mfc"), "members.a.feature: no feature plugin 'mfc'.*gfcc, mfcc"),
        (MINIMAL.replace('"gmm"', '{name = "gmm", n_mixtrues = 3}'), "members.a.classifier.n_mixtrues: .*components"),
        (MINIMAL.replace('"gmm"', '{name = "gmm", components = 0}'), "members.a.classifier.components: .*equal to 1"),
        (MINIMAL.replace('"gmm"', '"cosine"'), "members.a.classifier: .*cannot read the frames.*gmm, scene-gmm"),
        (MINIMAL.replace('"mfcc"', '{name = "mfcc", bands = 200}'), "members.a.feature.*cover no FFT bin"),
        (MINIMAL.replace('classifier = "gmm"', ""), "members.a.classifier: this key is missing"),
        (MINIMAL + "[gate]\nrules = false", r"gate.rules: .*above the first \[table\]"),
        (MINIMAL + "stranger_rate = 0.1", r"members.a.stranger_rate: .*above the first \[table\]"),
        (MINIMAL + "weight = 0", "members: every weight is 0"),
        ('fusion = "sum"', "members: this key is missing"),
        ("stranger_rate = 5\n" + MINIMAL, "stranger_rate: .*equal to 1"),
        ("format = 2\n" + MINIMAL, "format: "),
        ('rules = "nowhere"\n' + MINIMAL, "rules: .*default, fixed-microphone, paper"),
        ('background = "nowhere"\n' + MINIMAL, "background: no models"),
        ('extends = "papre"', "extends: .*default, neural, paper"),
        ('extends = "paper"\nnoise = "rain"', "noise: .*pink, street, white"),
        ('extends = "paper"\ngate = {feature = "prosody", classifier = "gmm"}', "gate.classifier: .*linear, svm"),
        ("fusion = sum", "line 1: `fusion = sum`: not valid TOML"),
        ("a = 1\r\nb = [\r\n\r\n", r"line 2: `b = \[`: not valid TOML"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ('extends = "default"\nmembers.voice.weight = 0.5\n' + "a." * 600 + "b = 1", "a: unknown key"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_names_the_file_the_key_and_the_choices(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"mine\.toml.*{message}"):
        load(tmp_path, text)


def test_a_config_as_people_type_it(tmp_path):
    typed = '\ufeffFusion = "Sum"\r\n\r\n[Members.a]\r\nFeature = " MFCC"\r\nclassifier = { Name = "GMM" }\r\n'
    assert load(tmp_path, typed).members[0].recipe == load(tmp_path, MINIMAL).members[0].recipe


def test_an_inherited_member_can_be_changed_or_dropped(tmp_path):
    assert load(tmp_path, 'extends = "default"\nmembers.gfcc.weight = 0.6').weights["gfcc"] == 0.6
    assert list(load(tmp_path, 'extends = "default"\nmembers.gfcc = false').weights) == ["voice", "noisy"]


@pytest.mark.parametrize("base", ["default", "base.toml"])
def test_dropping_a_misspelt_member_is_noticed(tmp_path, base):
    (tmp_path / "base.toml").write_text('extends = "default"')
    with pytest.warns(EarmarkWarning, match=r"members\.gfc: no such member .* try gfcc, noisy, voice"):
        assert "gfcc" in load(tmp_path, f'extends = "{base}"\nmembers.gfc = false').weights


def test_an_inherited_gate_can_be_made_hard(tmp_path):
    gate = load(tmp_path, 'extends = "default"\ngate.hard = true').gate
    assert (gate.hard, gate.plugin.name) == (True, "linear")


@pytest.mark.parametrize(("name", "is_own"), [("calls", True), ("paper", False)])
@pytest.mark.parametrize("inherited", [False, True])
def test_a_new_set_of_rules_displaces_no_folder_of_its_name(tmp_path, name, is_own, inherited):
    (folder := tmp_path / ("site" if inherited else "") / name).mkdir(parents=True)
    shutil.copy(default_registry().data("rules")["default"] / "pink.toml", folder / "kitchen.toml")
    (folder.parent / "base.toml").write_text(text := f'extends = "default"\nrules = "{name}"')
    assert ("kitchen" in load(tmp_path, 'extends = "site/base.toml"' if inherited else text).rule_files) == is_own


def test_a_bundle_for_an_older_version_is_not_said_to_have_other_options(tmp_path, monkeypatch):
    monkeypatch.setattr(Cosine, "version", "next")
    with pytest.warns(EarmarkWarning, match="A bundle fits another version of it; run `earmark train`"):
        Gallery.create(tmp_path / "g").close()


def test_a_background_without_its_calibration_is_not_said_to_be_missing(tmp_path):
    (config := tmp_path / "mine.toml").write_text('extends = "default"\ncalibration = { name = "logistic", ridge = 1 }')
    with pytest.warns(EarmarkWarning, match="its background is trained, but not with calibration 'logistic'"):
        Gallery.create(tmp_path / "g", config).close()


def test_an_estimator_that_the_rules_cannot_read_is_refused_at_once(tmp_path):
    class Terse(SceneEstimator):
        name = "terse"

        def estimate(self, clip, pause=None):
            return replace(super().estimate(clip), signature=np.zeros(3))

    (registry := Registry()).register(Terse)
    (tmp_path / "mine.toml").write_text('extends = "default"\nconditions = "terse"')
    with pytest.raises(ConfigError, match=r"mine\.toml: conditions: .*'terse'.*3 numbers"):
        Gallery.create(tmp_path / "g", tmp_path / "mine.toml", registry=registry)


def test_members_share_a_feature(tmp_path):
    features = {member.plugin.feature for member in load(tmp_path, 'extends = "paper"').members}
    assert sorted(feature.name for feature in features) == ["gfcc", "mfcc"]


@pytest.mark.parametrize("preset", ["default", "paper", "telephone"])
def test_a_printed_preset_works_from_any_folder(run, tmp_path, preset):
    mine, shipped = load(tmp_path, run("config", preset)[1]), Ensemble(Setup(preset), default_registry())
    assert [member.recipe for member in mine.members] == [member.recipe for member in shipped.members]
    assert mine.rule_files == shipped.rule_files


def test_a_gallery_carries_its_config_and_rules(gallery, tmp_path):
    folder = tmp_path / "setup"
    (folder / "mine").mkdir(parents=True)
    shutil.copy(default_registry().data("rules")["default"] / "pink.toml", folder / "mine" / "Ward.toml")
    (folder / "robot.toml").write_text('extends = "default"\nrules = "mine"')
    gallery.rebuild(folder / "robot.toml")
    shutil.rmtree(folder)
    result = Gallery.open(gallery.path).identify(recording("john", "probe"))
    assert (result.speaker, result.conditions.noise) == ("john", "ward")


def test_a_gallery_writes_out_its_config_with_its_rules(gallery, run, tmp_path):
    (folder := tmp_path / "setup/mine").mkdir(parents=True)
    rules = shutil.copy(default_registry().data("rules")["default"] / "pink.toml", folder / "Ward.toml").read_text()
    (folder.parent / "robot.toml").write_text('extends = "default"\nrules = "mine"\nstranger_rate = 0.05')
    gallery.rebuild(folder.parent / "robot.toml")
    shutil.rmtree(folder.parent)
    before = gallery.identify(recording("john", "probe"))
    assert run(*(command := ("config", gallery.path, "--out", tmp_path / "out")))[0] == 0
    assert "--out FOLDER" in run("config", gallery.path)[2]
    assert "neither a gallery's file nor a preset" in run("config", tmp_path / "mistyped")[2]
    assert "nothing is overwritten" in run(*command)[2]
    assert (tmp_path / "out/rules/Ward.toml").read_text() == rules
    gallery.rebuild(tmp_path / "out/config.toml")
    assert gallery.identify(recording("john", "probe")) == before
    assert gallery.identifier().stranger_rate == 0.05


def test_a_config_may_fix_the_noise(gallery, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "default"\nnoise = "Street"')
    gallery.rebuild(tmp_path / "mine.toml")
    assert gallery.identify(recording("john", "probe")).conditions.noise == "street"


def test_members_that_know_no_strangers_rank_but_vouch_for_nobody(gallery, tmp_path):
    (tmp_path / "mine.toml").write_text(MINIMAL.replace('"gmm"', '{name = "supervector-svm", components = 8}'))
    gallery.rebuild(tmp_path / "mine.toml")
    results = [gallery.identify(recording(name, "other")) for name in NAMES]
    assert [(result.speaker, result.candidates[0].name) for result in results] == [(None, name) for name in NAMES]
    assert Gallery.open(gallery.path, stranger_rate=1).identify(recording("john", "other")).speaker == "john"


def test_a_config_and_a_rule_file_are_told_apart(gallery, tmp_path):
    with pytest.raises(ConfigError, match="may be a rule file"):
        gallery.rebuild(default_registry().data("rules")["default"] / "pink.toml")
    (config := tmp_path / "mine.toml").write_text('extends = "default"')
    with pytest.raises(ConfigError, match="may be a config"):
        Gallery.open(gallery.path, config)


def registry_with(**folders):
    registry = Registry()
    registry._folders += [(kind, folder) for kind, theirs in folders.items() for folder in theirs]
    return registry


def test_a_packages_preset_is_found_in_any_case_and_its_rules_must_be_installed(tmp_path):
    (tmp_path / "README.md").touch()
    (tmp_path / "Kitchen.toml").write_text('extends = "default"\nrules = "nonesuch"')
    registry = registry_with(presets=[tmp_path])
    assert "readme" not in registry.data("presets")
    with pytest.raises(ConfigError, match="rules: no set 'nonesuch' is installed"):
        Ensemble(Setup.load("Kitchen", registry), registry)


def test_a_preset_is_told_how_to_bring_its_bundle(tmp_path):
    (tmp_path / "kitchen.toml").write_text('extends = "default"\nbackground = "models"')
    with pytest.warns(EarmarkWarning, match='`background` is not read; register the bundle as "trained"'):
        Setup.load("kitchen", registry_with(presets=[tmp_path]))


def test_two_packages_may_each_register_a_bundle(tmp_path):
    shipped = default_registry().folders("trained")[0] / "default"
    registry = registry_with(trained=[shipped.copy(tmp_path / name) for name in "ab"])
    assert not registry.problems()
    assert [bundle.name for bundle in Ensemble(Setup("default"), registry).bundles[-2:]] == ["a", "b"]


def test_a_calibration_that_is_defined_again_is_fitted_again(gallery, tmp_path):
    (config := tmp_path / "mine.toml").write_text('extends = "default"\ncalibration = "mine"')
    registry, fitted = Registry(), []

    def fit(self, trials):
        fitted.append(type(self).__name__)
        return Logistic.fit(self, trials)

    for name in "First", "Second":
        registry.register(type(name, (Logistic,), {"name": "mine", "fit": fit}))
        opened = Gallery.open(gallery.path, registry=registry)
        if not fitted:
            with pytest.warns(EarmarkWarning, match="on the gallery alone"):
                opened.rebuild(config)
        opened.identifier()
    assert set(fitted) == {"First", "Second"}


def test_speech_in_percent_is_refused(gallery, monkeypatch):
    def in_percent(hearing):
        return replace(hearing, speech=100 * hearing.speech)

    estimate = SceneEstimator.estimate
    monkeypatch.setattr(SceneEstimator, "estimate", lambda *given: in_percent(estimate(*given)))
    with pytest.raises(PluginError, match="from 0 to 1"):
        gallery.identify(recording("john", "probe"))


@pytest.mark.parametrize("through_a_file", [False, True])
def test_inherited_keys_may_be_spelt_in_any_way(tmp_path, through_a_file):
    text = 'extends = "default"\nStranger-Rate = 0.01\nmembers.NOISY = false\n[members.GFCC]\nWeight = 0.5\n'
    text += "Feature = { Coefficients = 20 }\n"
    (tmp_path / "base.toml").write_text(text)
    with collected_warnings() as doubts:
        ensemble = load(tmp_path, 'extends = "base.toml"\n"stranger rate" = 0.01' if through_a_file else text)
    assert (ensemble.config.stranger_rate, ensemble.weights, doubts) == (0.01, {"voice": 0.85, "gfcc": 0.5}, [])
    options = ensemble.members[1].plugin.feature.options
    assert (options.coefficients, options.root) == (20, 4)


def test_a_key_that_is_given_twice_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"(?i)weight, weight: one key is given twice"):
        load(tmp_path, 'extends = "default"\n[members.gfcc]\nWeight = 0.5\nWEIGHT = 0.2')


def test_rules_that_were_in_the_folder_do_not_join_a_written_config(tmp_path):
    registry = default_registry()
    shutil.copytree(registry.data("rules")["calls"], tmp_path / "ours")
    shutil.copytree(registry.data("rules")["default"], tmp_path / "out/rules")
    setup = load(tmp_path, 'extends = "default"\nrules = "ours"').setup
    with pytest.warns(EarmarkWarning, match="not among the config's rules"):
        written = setup.write(tmp_path / "out", registry)
    assert list(Ensemble(Setup.load(written, registry), registry).rule_files) == ["telephone"]
    assert (tmp_path / "out/rules/street.toml.old").is_file()
