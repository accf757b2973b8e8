"""scikit-learn classifiers as members, and an ensemble as a scikit-learn classifier."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import NAMES, recording, speech
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import earmark
from earmark.plugin.contracts import Probe
from earmark.plugins.features.cepstra import MFCC
from earmark.sklearn_adapter import SklearnAdapter
from earmark.sklearn_estimator import SpeakerClassifier
from earmark.testing import conformance

FEW = {"cuts": 8, "examples": 200}
FOREST = make_pipeline(StandardScaler(), RandomForestClassifier(25))

test_with_probabilities = conformance(SklearnAdapter.of(GaussianNB(), "bayes"), FEW)
test_with_margins = conformance(SklearnAdapter.of(LinearSVC(), "margins"), FEW)
test_with_labels_only = conformance(
    SklearnAdapter.of(OutputCodeClassifier(KNeighborsClassifier(), code_size=9), "codes"), FEW
)
test_with_an_unseeded_pipeline = conformance(SklearnAdapter.of(FOREST, "forest"), FEW)


test_with_margins_between_pairs = conformance(
    SklearnAdapter.of(make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")), "pairs"), FEW
)


@pytest.mark.parametrize("people", [2, 3, 5])
def test_margins_between_pairs_are_read_for_each_person(people):
    centres = 10 * np.eye(people)
    models = [{"examples": centre + np.random.default_rng(0).standard_normal((20, people))} for centre in centres]
    member = SklearnAdapter.of(SVC(decision_function_shape="ovo"), "pairs")(MFCC())
    fitted = member.combine(models)
    assert [member.score(Probe(centre), fitted).argmax() for centre in centres] == list(range(people))


def gallery_with(estimator, folder, names):
    registry = earmark.Registry()
    registry.register(SklearnAdapter.of(estimator, "mine"))
    config = folder / "mine.toml"
    config.write_text('extends = "default"\nmembers.mine = { feature = "voice", classifier = "mine" }')
    gallery = earmark.Gallery.create(folder / "mine.earmark", config, registry=registry)
    for name in names:
        gallery.enroll(name, recording(name, "other"))
    return gallery


@pytest.mark.parametrize(("estimator", "count"), [(FOREST, 3), (LinearSVC(), 2), (LogisticRegression(), 1)])
def test_a_member_is_refitted_on_opening_and_answers_alike(tmp_path, estimator, count):
    with gallery_with(estimator, tmp_path, NAMES[:count]) as gallery:
        results = [gallery.identify(recording(name, "probe")) for name in gallery.speakers]
    assert [result.votes["mine"].best for result in results] == list(NAMES[:count])
    assert b"sklearn" not in gallery.path.read_bytes()  # a pickle would name its module
    assert not hasattr(estimator, "classes_")
    with earmark.Gallery.open(gallery.path, registry=gallery.registry) as reopened:
        assert [reopened.identify(recording(name, "probe")) for name in reopened.speakers] == results


def test_an_estimator_that_cannot_be_fitted_is_named(tmp_path):
    with (
        gallery_with(LogisticRegression(C=-1), tmp_path, NAMES[:2]) as gallery,
        pytest.raises(earmark.PluginError, match=r"classifier 'mine' failed with .*'C' parameter"),
    ):
        gallery.identify(recording("john", "probe"))


@pytest.mark.parametrize("given", [LinearSVC, "svc"])
def test_only_an_estimator_can_be_adapted(given):
    with pytest.raises(earmark.PluginError, match="not a scikit-learn estimator"):
        SklearnAdapter.of(given, "mine")


def test_identifying_with_a_preset_does_not_import_sklearn(enrolled):
    program = """
import sys, discriminant, earmark
earmark.register(discriminant.Discriminant)
print(earmark.Gallery.open(sys.argv[1]).identify(sys.argv[2]).candidates[0].name, "sklearn" in sys.modules)
"""
    examples = {"PYTHONPATH": str(Path(__file__).parents[1] / "examples/plugins")}
    command = [sys.executable, "-c", program, enrolled, recording("john", "probe")]
    assert subprocess.check_output(command, env=os.environ | examples, text=True).split() == ["john", "False"]


@pytest.fixture(scope="module")
def fitted():
    return SpeakerClassifier(sample_rate=16000).fit([speech(name, "other") for name in NAMES], [30, 10, 20])


def test_columns_follow_the_sorted_classes(fitted):
    clips = [speech(name, "probe") for name in NAMES]
    probabilities = fitted.predict_proba(clips)
    assert fitted.classes_.tolist() == [10, 20, 30]
    assert probabilities.argmax(1).tolist() == [2, 0, 1]
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert fitted.predict(clips).tolist() == [30, 10, 20]


def test_files_and_rows_of_a_matrix_are_recordings_too(fitted):
    assert fitted.predict([recording("john", "probe")]).tolist() == [10]
    assert fitted.predict(np.array([speech(name, "other")[:32000] for name in NAMES])).tolist() == [30, 10, 20]


def test_silence_favours_nobody(fitted):
    np.testing.assert_allclose(fitted.predict_proba([np.zeros(16000)]), [[1 / 3] * 3])


def test_a_copy_answers_alike(fitted):
    clips = [speech("cori", "probe")]
    assert np.array_equal(copy.deepcopy(fitted).predict_proba(clips), fitted.predict_proba(clips))


def test_cross_validation():
    waveforms = [cut for name in NAMES for cut in np.split(speech(name, "enrol")[:200000], [40000, 90000, 150000])]
    scores = cross_val_score(SpeakerClassifier(sample_rate=16000), waveforms, np.repeat(NAMES, 4), cv=2)
    assert scores.mean() > 0.9


@pytest.mark.parametrize(
    ("recordings", "labels", "sample_rate", "message"),
    [
        ([np.ones(16000)], ["a", "b"], 16000, "one label for each"),
        ([], [], 16000, "one label for each"),
        (np.ones(16000), ["a"], 16000, "in a list"),
        ([np.ones(16000)], ["a"], None, "sample_rate"),
        ([np.zeros(16000)], ["a"], 16000, "no speech is found in the recordings of 'a'"),
    ],
)
def test_bad_training_data_is_refused(recordings, labels, sample_rate, message):
    with pytest.raises(earmark.EarmarkError, match=message):
        SpeakerClassifier(sample_rate=sample_rate).fit(recordings, labels)


def test_predicting_needs_fitting():
    with pytest.raises(NotFittedError):
        SpeakerClassifier().predict([recording("john", "probe")])


def test_a_pickled_estimator_holds_no_audio_and_says_when_it_would_need_some(monkeypatch):
    waveforms = [speech(name, "other") for name in NAMES]
    pickled = pickle.dumps(SpeakerClassifier(sample_rate=16000).fit(waveforms, NAMES))
    assert len(pickled) < waveforms[0].nbytes / 4
    assert pickle.loads(pickled).predict(waveforms).tolist() == list(NAMES)
    monkeypatch.setattr("earmark.plugins.classifiers.cosine.Cosine.version", "a later one")
    with pytest.raises(earmark.EnrolmentError, match="fit it again"):
        pickle.loads(pickled).predict(waveforms)


@pytest.mark.parametrize("labels", [["a", None], ["a", np.nan], [1.0, np.nan], pd.Series(["a", None], dtype="string")])
def test_a_missing_label_is_no_speaker(labels):
    with pytest.raises(earmark.EnrolmentError, match="no label for recording 1"):
        SpeakerClassifier().fit([recording(name, "other") for name in NAMES[:2]], labels)


def test_a_data_frame_is_read_by_its_rows():
    files = pd.DataFrame({"path": [recording(name, "other") for name in NAMES]})
    waveforms = pd.DataFrame([speech(name, "enrol")[:32000] for name in NAMES])
    fitted = SpeakerClassifier(sample_rate=16000).fit(files, NAMES)
    for table in files.to_numpy(), waveforms, waveforms.to_numpy():  # a ColumnTransformer passes on an array
        assert fitted.predict(table).tolist() == list(NAMES)


def test_a_regressor_is_refused():
    with pytest.raises(earmark.PluginError, match="not a classifier"):
        SklearnAdapter.of(Ridge(), "ridge")
