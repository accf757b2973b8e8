"""Third parties' plugins: how they are found, what happens when they are faulty, and how they work without a corpus."""

import importlib
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import NAMES, recording, speech

import earmark
from earmark import ConfigError, PluginError, Registry
from earmark.plugin.guard import checked_arrays
from earmark.plugin.registry import KINDS, default_registry
from earmark.scoring.weighting import JointModel, Weighting

MODULE = '''
import earmark, numpy, pydantic

class Bands(earmark.Feature):
    """Coarse log powers."""
    name = "bands"
    clips = 0

    class Options(earmark.Options):
        width: int = pydantic.Field(8, description="bins in a band")

    def extract(self, clip):
        Bands.clips += 1
        return numpy.log(clip.spectrum[:, :128].reshape(len(clip.spectrum), -1, self.options.width).sum(2) + 1e-3)

@earmark.hookimpl
def register_plugins(register):
    register(Bands)
'''
DATA_HOOK = """
@earmark.hookimpl
def register_data(register):
    register({kind!r}, __file__.removesuffix(".py") + "_data")
"""
MEMBER = 'members.new = { feature = "bands", classifier = { name = "gmm", components = 8 } }\n'
JOINED, ALONE = 'extends = "default"\n' + MEMBER, 'fusion = "weighted-score"\n' + MEMBER


@pytest.fixture(autouse=True)
def fresh_default_registry():
    default_registry.cache_clear()
    yield
    default_registry.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package on the path as pip would, with an entry point called `mine`."""
    site, installed = tmp_path / "site", set()
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(package, source=MODULE, version="1.0"):
        (site / f"{package}.py").write_text(source)
        (metadata := site / f"{package}.dist-info").mkdir(exist_ok=True)
        (metadata / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
        (metadata / "entry_points.txt").write_text(f"[earmark]\nmine = {package}\n")
        installed.add(package)
        sys.modules.pop(package, None)
        importlib.invalidate_caches()
        default_registry.cache_clear()
        return site

    yield install
    for package in installed:
        sys.modules.pop(package, None)


@pytest.fixture
def create(tmp_path):
    def create(config, names=NAMES[:2], part="other"):
        (tmp_path / "mine.toml").write_text(config)
        with earmark.Gallery.create(tmp_path / "mine.earmark", tmp_path / "mine.toml") as gallery:
            for name in names:
                gallery.enroll(name, recording(name, part))
        return gallery.path

    return create


def identify(path, name="john"):
    with earmark.Gallery.open(path) as gallery:
        return gallery.identify(recording(name, "probe"))


def test_an_entry_point_is_found_with_its_package(install):
    install("acme", version="2.5")
    entry = Registry().find("feature", "Bands")
    assert (entry.plugin.name, entry.package, entry.release) == ("bands", "acme", "2.5")


def test_a_registry_can_be_restricted():
    with pytest.raises(ConfigError, match="no feature plugin 'mfcc'"):
        Registry([]).find("feature", "mfcc")


def test_an_unknown_name_lists_the_choices_of_its_kind():
    with pytest.raises(ConfigError, match=r"no fusion plugin 'mfcc'.*borda, .*weighted-score"):
        Registry().find("fusion", "mfcc")


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("import a_missing_module", "No module named 'a_missing_module'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('two\\nlines')", "SystemExit: two lines"),
        (MODULE.replace("register_plugins", "register_plugin"), "'register_plugin'.*hooks are register_plugins"),
        (MODULE.replace("@earmark.hookimpl", ""), "no function marked with @earmark.hookimpl"),
        (MODULE.replace("register(Bands)", "register(Bands())"), "not a subclass"),
        (MODULE.replace('name = "bands"', ""), "Bands has no usable name"),
        (MODULE.replace('name = "bands"', 'name = ""'), "Bands has no usable name"),
        (MODULE.replace("def extract", "def extrakt"), "Bands must define extract"),
        (MODULE.replace("Options(earmark.Options)", "Options"), "derive it from earmark.Options"),
        (MODULE.replace("clips = 0", "output = 'matrix'"), "output must be one of frames, vector"),
        (MODULE + DATA_HOOK.format(kind="presets"), "presets folder .* is missing"),
        (MODULE + DATA_HOOK.format(kind="preset"), "choose from presets, rules, trained"),
    ],
    ids=lambda text: "" if "\n" in text else text,
)
def test_a_broken_package_is_explained_and_stops_no_other(install, source, why):
    install("broken", source)
    registry = Registry()
    assert registry.find("feature", "mfcc").package == "earmark"
    assert "default" in registry.data("presets")
    with pytest.raises(ConfigError, match=rf"no feature plugin 'bands'.*mine \(broken\) failed to load: .*{why}"):
        registry.find("feature", "bands")


@pytest.mark.parametrize(
    ("annotation", "why"),
    [("Sequence[int]", "'Sequence' is not defined.*TYPE_CHECKING"), ("earmark.Clip", "Clip.*types that TOML has")],
)
def test_options_that_cannot_be_built_are_the_plugins_fault(install, annotation, why):
    options = "class Options(earmark.Options):"
    install("acme", MODULE.replace(options, f"{options}\n        skip: {annotation} = ()"))
    registry = Registry()
    with pytest.raises(PluginError, match=f"feature 'bands': Options: .*{why}") as fault:
        registry.find("feature", "bands")
    assert registry.problems() == [str(fault.value)]


def test_two_entry_points_may_share_a_name(install):
    install("acme")
    install("other", MODULE.replace('"bands"', '"stripes"'))
    assert [Registry().find("feature", name).package for name in ("bands", "stripes")] == ["acme", "other"]


def test_a_clash_of_plugins_names_both(install):
    install("acme", MODULE.replace('"bands"', '"PFS"'))
    with pytest.raises(PluginError, match="each claim the feature name 'pfs'") as clash:
        Registry().find("feature", "pfs")
    assert "acme.Bands (acme)" in str(clash.value) and "PFS (earmark)" in str(clash.value)
    assert Registry().problems() == [str(clash.value)]


def test_a_package_may_bring_presets_but_not_replace_one(install):
    folder = install("acme", MODULE + DATA_HOOK.format(kind="presets")) / "acme_data"
    folder.mkdir()
    (folder / "banded.toml").write_text(JOINED)
    assert Registry().data("presets")["banded"].read_text() == JOINED
    (folder / "default.toml").write_text(ALONE)
    with pytest.raises(PluginError, match=r"acme_data.*each claim the presets name 'default'"):
        Registry().data("presets")


def run_cell(source):
    """Defines the class and registers it, as a notebook's cell would."""
    cell = {"__name__": "__main__"}
    exec(source.partition("@earmark.hookimpl")[0], cell)
    return earmark.register(cell["Bands"])


def test_a_class_defined_again_replaces_itself_and_its_models(create):
    run_cell(MODULE)
    path = create(JOINED)
    assert identify(path).votes["new"].best == "john"
    edited = run_cell(MODULE.replace(":128", ":64"))  # the old models have twice this width
    assert identify(path).votes["new"].best == "john"
    assert edited.clips > 1


def test_registering_an_installed_class_changes_nothing():
    entry = default_registry().find("feature", "mfcc")
    earmark.register(entry.plugin)
    assert default_registry().find("feature", "mfcc") == entry


@pytest.mark.parametrize(
    ("change", "rebuilt"),
    [
        ({}, False),
        ({"version": "1.1"}, True),
        ({"source": MODULE.replace("clips = 0", "clips, version = 0, '2'")}, True),
    ],
    ids=["nothing", "the package's version", "the class's version"],
)
def test_a_new_version_rebuilds_the_cache(install, create, change, rebuilt):
    install("acme")
    before = identify(path := create(JOINED))
    install("acme", **change)
    assert identify(path).speaker == before.speaker
    assert (sys.modules["acme"].Bands.clips > 1) == rebuilt


def test_a_gallery_says_which_plugin_has_gone(create):
    run_cell(MODULE)
    path = create(JOINED, ["john"])
    default_registry.cache_clear()
    with pytest.raises(ConfigError, match=r"members\.new\.feature: no feature plugin 'bands' is installed"):
        identify(path)


def raises(*_):
    raise RuntimeError("out\nof order")


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (raises, "failed with RuntimeError: out of order"),
        (lambda right: right * np.nan, "returned NaN"),
        (lambda right: right[None], "returned shape"),
        (lambda right: None, "returned None"),
    ],
)
@pytest.mark.parametrize(
    ("kind", "name", "method"),
    [
        ("feature", "voice", "extract"),
        ("calibration", "logistic", "log_ratios"),
        ("classifier", "cosine", "score"),
        ("gate", "linear", "probabilities"),
        ("fusion", "weighted-score", "combine"),
    ],
)
def test_a_faulty_plugin_is_named_in_one_line(gallery, monkeypatch, kind, name, method, fault, complaint):
    gallery.identifier()
    plugin = gallery.registry.find(kind, name).plugin
    working = getattr(plugin, method)
    monkeypatch.setattr(plugin, method, lambda *arguments: fault(working(*arguments)))
    with pytest.raises(PluginError, match=rf"^{kind} '{name}' {complaint}.*; mend it or leave it out$"):
        gallery.identify(recording("john", "probe"))


@pytest.mark.parametrize("model", [[1.0], {1: [1.0]}, {"mean": [np.inf]}, {"fitted": object()}])
def test_a_model_that_cannot_be_stored_is_refused(model):
    with pytest.raises(PluginError, match=r"^classifier 'mine'.* returned"):
        checked_arrays("classifier 'mine'", model)


def test_plugins_command_lists_packages_options_and_failures(install, run):
    install("acme", version="2.5")
    install("broken", "import a_missing_module")
    status, output, _ = run("plugins")
    assert status == 0
    assert ["feature", "bands", "acme", "2.5", "width"] in [line.split() for line in output.splitlines()]
    assert "mine (broken) failed to load: ModuleNotFoundError" in output
    listing = json.loads(run("plugins", "--json")[1])
    assert {kind.kind for kind in KINDS} == {each["kind"] for each in listing["plugins"]}
    assert len(listing["problems"]) == 1


def test_plugins_command_describes_one(install, run):
    install("acme")
    lines = [" ".join(line.split()) for line in run("plugins", "Bands")[1].splitlines()]
    assert lines == ["feature bands: Coarse log powers.", "option default meaning", "width 8 bins in a band"]
    status, _, errors = run("plugins", "nothing")
    assert status == 1 and "no plugin is called 'nothing'" in errors


def test_a_member_without_a_background_learns_and_calibrates_from_the_gallery(install, create):
    install("acme")
    with earmark.Gallery.open(create(ALONE, NAMES, "enrol")) as gallery:
        results = [gallery.identify(recording(name, "other")) for name in NAMES]
    assert [result.candidates[0].name for result in results] == list(NAMES)
    assert all(result.confidence > result.candidates[1].probability for result in results)
    assert np.mean([result.confidence / result.candidates[1].probability for result in results]) > 2


def test_the_config_scales_the_fitted_weight_of_a_member_that_no_rule_names(install, create):
    """The members are taken to be independent and equally good, so that the new one earns a say."""

    def share(weight):
        with earmark.Gallery.open(create(JOINED.replace("} }", f"}}, weight = {weight} }}"))) as gallery:
            identifier = gallery.identifier()
            joint = JointModel(np.full(4, 3.0), np.eye(4))
            weighting = Weighting(identifier.ensemble.members, identifier.rules.members, joint)
            votes = replace(identifier, weighting=weighting).identify(speech("john", "probe"), 16000).votes
        gallery.path.unlink()
        return votes["new"].weight / votes["voice"].weight

    install("acme")
    assert 0 < share(0.2) == pytest.approx(share(0.8) / 4, rel=0.01)


def test_a_gallery_of_one_with_a_new_member_keeps_strangers_out(install, create):
    install("acme")
    path = create(JOINED, ["cori"], "enrol")
    assert [identify(path, name).speaker for name in ("cori", "john")] == ["cori", None]


def test_a_new_member_alone_serves_a_gallery_of_one(install, create):
    install("acme")
    result = identify(create(ALONE, ["cori"]), "cori")
    assert result.candidates[0].name == "cori" and 0 < result.confidence < 1


def test_an_edit_to_a_plugins_module_refits_its_member(install, create):
    install("mine")
    path = create(ALONE)
    identify(path)
    install("mine", MODULE.replace(":128]", ":64]"))  # the stored models are twice as wide
    assert identify(path).candidates[0].name == "john"


@pytest.mark.parametrize(
    ("fault", "message"),
    [(".T", r"feature 'bands' returned frames whose width varies"), ("[9999]", r"IndexError.* at mine.py, line 14")],
)
def test_a_features_fault_is_laid_at_its_own_door(install, create, fault, message):
    install("mine", MODULE.replace("+ 1e-3)", f"+ 1e-3){fault}"))
    with pytest.raises(PluginError, match=message):
        identify(create(ALONE))


def test_a_plugin_that_is_asked_for_in_vain_comes_with_the_packages_that_failed(install, run):
    install("mine", MODULE.replace("@earmark.hookimpl", ""))
    assert "mine has no function marked" in run("plugins", "bands")[2]
