"""Every built-in passes the conformance checks, and each check catches a plugin that has its fault."""

import itertools
import uuid
from dataclasses import replace

import numpy as np
import pydantic
import pytest

import earmark
from earmark.config.parts import GatePart
from earmark.plugin.registry import KINDS
from earmark.plugins.calibrations.logistic import Logistic
from earmark.plugins.conditions.scene import SceneEstimator
from earmark.plugins.features.cepstra import MFCC
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.plugins.fusion.scores import WeightedScore
from earmark.plugins.gates.linear import LinearGate
from earmark.scoring.voice_activity import gather_speech
from earmark.testing import Subject, SyntheticSpeaker, checks_for, conformance

# Plugins that need a model are checked where their model is made.
BUILT_INS = [
    entry.plugin
    for entry in earmark.Registry().entries
    if entry.package == "earmark" and not {"model", "pipeline"} & set(entry.plugin.Options.model_fields)
]
SMALL = {"components": 8, "cuts": 24}


def small(plugin):
    return Subject(plugin, {key: value for key, value in SMALL.items() if key in plugin.Options.model_fields})


@pytest.mark.parametrize(
    ("subject", "check"),
    [
        pytest.param(subject, check, id=f"{subject.plugin.name}-{name}")
        for subject in map(small, BUILT_INS)
        for name, check in checks_for(subject.plugin).items()
    ],
)
def test_built_in_conforms(subject, check):
    check(subject)


class Centroid(earmark.Classifier):
    name = "centroid"

    def enroll(self, voice):
        return {"mean": self.feature(voice.clip).mean(0)}

    def score(self, probe, models):
        return -np.abs(models["mean"] - probe.features.mean(0)).sum(1)


test_centroid_conforms = conformance(Centroid)


def altered(base, method, change):
    """`base`, with `change(output, *arguments)` applied to what one method returns."""

    def faulty(self, *arguments):
        return change(getattr(base, method)(self, *arguments), *arguments)

    return type("Altered", (base,), {method: faulty})


def racy(base, method):
    """`base`, keeping one method's result on `self` while other threads run."""

    def faulty(self, *arguments):
        self.latest = getattr(base, method)(self, *arguments)
        return self.latest

    return type("Racy", (base,), {method: faulty})


class Lenient(MFCC):
    class Options(MFCC.Options):
        model_config = pydantic.ConfigDict(extra="ignore")


class NeedsItsBackground(Centroid):
    needs_background = False

    def train(self, voices):
        return {"scale": np.ones(1)}

    def score(self, probe, models):
        return self.background["scale"] * super().score(probe, models)


class Remembers(Centroid):
    """Keeps on `self` what should be in the models."""

    def enroll(self, voice):
        self.scale = 2
        return super().enroll(voice)

    def score(self, probe, models):
        return self.scale * super().score(probe, models)


def with_hearing(**fields):
    def change(hearing, *_):
        return replace(hearing, **{key: make(getattr(hearing, key)) for key, make in fields.items()})

    return altered(SceneEstimator, "estimate", change)


def finding(turns):
    return type("Deaf", (earmark.Diariser,), {"name": "deaf", "diarise": lambda self, conversation: turns()})


counter = itertools.count()
FAULTS = [
    ("refuses_unknown_options", Lenient),
    ("fingerprint_is_stable", altered(MFCC, "fingerprint", lambda _: uuid.uuid4().hex)),
    ("takes_any_sound", altered(MFCC, "extract", lambda frames, clip: frames + np.log(clip.spectrum.min()))),
    ("takes_any_sound", altered(MFCC, "extract", lambda frames, _: frames.T)),
    ("takes_any_sound", altered(MFCC, "extract", lambda frames, _: frames[10:])),
    ("depends_on_the_voice", altered(MFCC, "extract", lambda frames, _: 0 * frames)),
    ("is_repeatable", altered(MFCC, "extract", lambda frames, _: frames + next(counter))),
    ("batches_agree_with_single_clips", altered(MFCC, "extract_batch", lambda found, _: found[::-1])),
    ("novelty_is_a_number", altered(MFCC, "novelty", lambda *_: None)),
    ("is_thread_safe", racy(MFCC, "extract")),
    ("names_the_speaker", altered(Centroid, "score", lambda scores, *_: -scores)),
    ("names_the_speaker", altered(Centroid, "enroll", lambda model, _: model | {"object": np.array(print)})),
    ("names_the_speaker", Remembers),
    ("needs_no_corpus", NeedsItsBackground),
    ("follows_speaker_order", altered(Centroid, "combine", lambda joined, _: {"mean": np.sort(joined["mean"], 0)})),
    ("takes_a_gallery_of_one", altered(Centroid, "score", lambda scores, *_: scores.squeeze())),
    ("open_set_scores_ignore_the_others", altered(Centroid, "score", lambda scores, *_: scores - scores.mean())),
    ("takes_any_probe", altered(Centroid, "score", lambda scores, probe, _: scores * np.sqrt(probe.snr_db))),
    ("averages_over_frames", altered(Centroid, "score", lambda scores, probe, _: scores * len(probe.features))),
    ("is_repeatable", altered(Centroid, "enroll", lambda model, _: {"mean": model["mean"] + next(counter)})),
    ("is_repeatable", altered(Centroid, "score", lambda scores, *_: scores + next(counter))),
    ("adapts_towards_a_clip", type("Stuck", (Centroid,), {"adapt": lambda self, model, *_: model})),
    ("is_thread_safe", racy(Centroid, "score")),
    ("takes_any_scores", altered(WeightedScore, "combine", lambda _, scores, weights: weights @ np.exp(scores))),
    ("takes_any_scores", altered(WeightedScore, "combine", lambda fused, scores, _: scores.sort() or fused)),
    ("respects_unanimity", altered(WeightedScore, "combine", lambda fused, *_: -fused)),
    ("follows_speaker_order", altered(WeightedScore, "combine", lambda fused, *_: np.sort(fused))),
    ("ignores_member_order", altered(WeightedScore, "combine", lambda fused, scores, _: fused + scores[0])),
    ("is_thread_safe", racy(WeightedScore, "combine")),
    ("lowers_the_cost", altered(Logistic, "log_ratios", lambda found, *_: found / np.log(10) - 1)),
    ("follows_speaker_order", altered(Logistic, "log_ratios", lambda found, *_: np.sort(found))),
    ("takes_any_quality", altered(Logistic, "log_ratios", lambda found, _, q, __: found + np.log(q.bandwidth))),
    ("is_thread_safe", racy(Logistic, "log_ratios")),
    ("gives_probabilities", altered(LinearGate, "probabilities", lambda found, _: 2 * found)),
    ("tells_the_groups_apart", altered(LinearGate, "probabilities", lambda found, _: found[::-1])),
    ("tells_the_groups_apart", altered(LinearGate, "probabilities", lambda *_: np.array([0.5, 0.5]))),
    ("is_thread_safe", racy(LinearGate, "probabilities")),
    ("takes_any_sound", with_hearing(speech=lambda speech: speech[::2])),
    ("takes_any_sound", with_hearing(speech=lambda speech: 100 * speech)),
    ("tells_speech_from_noise", with_hearing(speech=np.ones_like)),
    ("tells_speech_from_noise", with_hearing(speech=np.zeros_like)),
    ("snr_falls_with_noise", with_hearing(snr_db=lambda _: 30.0)),
    ("is_thread_safe", racy(SceneEstimator, "estimate")),
    ("takes_any_sound", finding(lambda: [(0, 1, 0)])),
    ("tells_two_voices_apart", finding(lambda: [(0, 24, 0)])),
    ("tells_two_voices_apart", finding(lambda: [(start, start + 6, start) for start in range(0, 24, 6)])),
    ("finds_no_more_speakers_than_stated", finding(lambda: [(0, 6, 0), (6, 12, 1)])),
    ("is_repeatable", finding(lambda: [(0, 1, next(counter))])),
]


def test_a_gate_that_gives_log_odds_is_refused_when_it_runs():
    gate = GatePart(altered(LinearGate, "probabilities", lambda found, _: np.log(found))(VoiceEmbedding()))
    gate.load({"slopes": np.zeros(192), "offset": np.array(0.0)})
    with pytest.raises(earmark.PluginError, match="from 0 to 1"):
        gate.probabilities(earmark.Clip(SyntheticSpeaker(0).say(1)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "plugin"), FAULTS, ids=[f"{plugin.kind}-{name}" for name, plugin in FAULTS])
def test_check_catches_its_fault(name, plugin):
    with pytest.raises((AssertionError, earmark.PluginError)):
        checks_for(plugin)[name](Subject(plugin))


def test_every_check_of_every_kind_is_shown_a_fault():
    assert {plugin.kind for plugin in BUILT_INS} == {kind.kind for kind in KINDS}
    shown = {checks_for(plugin)[name] for name, plugin in FAULTS}
    assert shown == {check for plugin in BUILT_INS for check in checks_for(plugin).values()}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_failure_says_which_sound_caused_it():
    plugin = altered(MFCC, "extract", lambda frames, clip: frames / clip.level)
    with pytest.raises(earmark.PluginError, match=r"(?s)'mfcc' returned NaN.*The input was digital silence"):
        checks_for(plugin)["takes_any_sound"](Subject(plugin))


test_an_excused_check_may_fail = conformance(
    altered(WeightedScore, "combine", lambda fused, scores, _: fused + scores[0]),
    expected_failures={"ignores_member_order": "the first member counts twice"},
)


def test_an_excuse_must_name_a_check():
    with pytest.raises(earmark.PluginError, match=r"no check 'is_fast'; choose from .*is_repeatable"):
        conformance(MFCC, expected_failures={"is_fast": "it is not"})


def test_a_synthetic_voice_depends_on_seed_and_take_alone():
    said = SyntheticSpeaker(3).say(0.75)
    assert (said.shape, said.dtype) == ((12000,), np.float32)
    assert np.array_equal(said, SyntheticSpeaker(3).say(0.75))
    assert not np.allclose(said, SyntheticSpeaker(3).say(0.75, take=1))
    assert not np.allclose(said, SyntheticSpeaker(5).say(0.75))


@pytest.mark.parametrize("seed", [*range(10), 1234, 99999])
def test_the_shipped_detector_hears_a_synthetic_voice_as_speech(seed):
    assert gather_speech(SceneEstimator(), [SyntheticSpeaker(seed).say(3)])[1] > 2.5
