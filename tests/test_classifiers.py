"""The built-in classifiers, against scikit-learn where it has the same model."""

import numpy as np
import pytest
from conftest import NAMES, speech
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC

import earmark
from earmark import Clip, Probe, Voice
from earmark.arrays import unit
from earmark.audio.acoustics import mix, pink_noise
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.plugins.classifiers import gmm, svm
from earmark.plugins.classifiers.cosine import Cosine
from earmark.plugins.classifiers.mixtures import Mixtures, fit_mixtures
from earmark.plugins.classifiers.scene_gmm import SceneGMM
from earmark.plugins.classifiers.supervector_svm import SupervectorSVM
from earmark.plugins.features.cepstra import GFCC, MFCC
from earmark.plugins.features.voice import NoisyVoiceEmbedding, VoiceEmbedding
from earmark.plugins.networks.runtime import Network

GENDERS = {"cori": "female", "john": "male", "ljspeech": "female"}
seeded = settings(max_examples=10, derandomize=True, deadline=None)


def random_ubm(rng, components=6, width=3):
    means, variances = rng.normal(0, 1.5, (1, components, width)), rng.uniform(0.5, 2, (1, components, width))
    return {"weights": rng.dirichlet(np.full(components, 5), 1), "means": means, "variances": variances}


def in_sklearn(ubm, shifts=0):
    mixture, deviations = GaussianMixture(ubm["weights"].size, covariance_type="diag"), np.sqrt(ubm["variances"][0])
    mixture.weights_, mixture.means_ = ubm["weights"][0], ubm["means"][0] + shifts * deviations
    mixture.precisions_cholesky_ = 1 / deviations
    return mixture


@seeded
@given(st.integers(0, 10**6))
def test_mixture_likelihoods_match_sklearn(seed):
    rng = np.random.default_rng(seed)
    ubm, frames = random_ubm(rng), rng.normal(0, 2, (50, 3))
    ours = logsumexp(Mixtures(ubm).joint(frames, 0), 1)
    np.testing.assert_allclose(ours, in_sklearn(ubm).score_samples(frames), rtol=1e-5)


@seeded
@given(st.integers(0, 10**6), st.floats(1, 32))
def test_adaptation_is_reynolds_formula(seed, relevance):
    rng = np.random.default_rng(seed)
    ubm, frames = random_ubm(rng), rng.normal(0, 2, (200, 3))
    shares = in_sklearn(ubm).predict_proba(frames)
    counts = shares.sum(0)[:, None]
    alpha = counts / (counts + relevance)
    expected = alpha * (shares.T @ frames / counts) + (1 - alpha) * ubm["means"][0]
    np.testing.assert_allclose(in_sklearn(ubm, Mixtures(ubm).adapt(frames, 0, relevance)).means_, expected, atol=1e-4)


@pytest.mark.parametrize(("top", "tolerance"), [(6, 1e-5), (4, 0.02)])
def test_gmm_score_is_sklearns_likelihood_ratio(monkeypatch, top, tolerance):
    monkeypatch.setattr(gmm, "_GATHERED", 2000)  # so that the frames are scored in several pieces
    rng = np.random.default_rng(0)
    ubm, frames, speakers = random_ubm(rng), rng.normal(0, 2, (90, 3)), rng.normal(0, 0.3, (3, 1, 6, 3))
    classifier = gmm.GMM(MFCC(), gmm.GMM.Options(top=top))
    classifier.load(ubm)
    ours = classifier.score(Probe(frames), classifier.combine([{"shifts": shifts} for shifts in speakers]))
    expected = [in_sklearn(ubm, shifts[0]).score(frames) - in_sklearn(ubm).score(frames) for shifts in speakers]
    np.testing.assert_allclose(ours, expected, atol=tolerance)


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_fitting_recovers_a_mixture_in_any_units(scale):
    rng = np.random.default_rng(0)
    frames = np.concatenate([rng.normal(-3, 1, (150, 2)), rng.normal(4, 0.5, (350, 2))]) * scale
    fitted = {key: array[0] for key, array in fit_mixtures([frames], 2).items()}
    order = fitted["means"][:, 0].argsort()
    np.testing.assert_allclose(fitted["weights"][order], [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(fitted["means"][order] / scale, [[-3, -3], [4, 4]], atol=0.2)
    np.testing.assert_allclose(np.sqrt(fitted["variances"][order]) / scale, [[1, 1], [0.5, 0.5]], rtol=0.15)


def test_little_speech_gets_fewer_components():
    assert fit_mixtures([np.random.default_rng(0).normal(size=(100, 2))], 256)["weights"].size < 10


def test_the_likeliest_bank_is_the_one_that_made_the_frames():
    rng = np.random.default_rng(0)
    banks = Mixtures(fit_mixtures([rng.normal(centre, 1, (200, 2)) for centre in (0, 3, 6)], 2))
    assert [banks.likeliest(rng.normal(centre, 1, (80, 2))) for centre in (6, 0, 3)] == [2, 0, 1]


@pytest.mark.parametrize("classes", [2, 4])
def test_stored_machines_are_sklearns_svms_on_a_scale_of_log_odds(monkeypatch, classes):
    monkeypatch.setattr(svm, "_COSTS", (3.0,))
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), 60)
    examples, tests = 2.5 * np.eye(4)[labels] + rng.normal(size=(2, len(labels), 4))
    machines = svm.fit_machines(examples, labels)
    ours = np.array([svm.log_odds(test, machines) for test in tests])
    for label in range(classes):
        margins = SVC(C=3, gamma=float(machines["gamma"])).fit(examples, labels == label).decision_function(tests)
        line = np.polyfit(margins, ours[:, label], 1)
        assert line[0] > 0
        np.testing.assert_allclose(ours[:, label], np.polyval(line, margins), atol=1e-2)
    probabilities, truth = 1 / (1 + np.exp(-ours)), labels[:, None] == np.arange(classes)
    assert probabilities.max(1).mean() == pytest.approx(truth[np.arange(len(ours)), ours.argmax(1)].mean(), abs=0.1)


def voices():
    return [Voice(speech(name, "enrol")[: 16000 * 12], GENDERS[name]) for name in NAMES]


def prepared(kind, feature, **options):
    classifier, people = kind(feature, kind.Options(**options)), voices()
    classifier.load(classifier.train(people) if classifier.needs_background else {})
    return classifier, classifier.combine([classifier.enroll(voice) for voice in people])


def accuracy(classifier, models, snr_db):
    rng, right = np.random.default_rng(0), []
    for speaker, name in enumerate(NAMES):
        for cut in Voice(speech(name, "other")).cuts(seconds=1.5, count=8):
            clip = Clip(cut.samples + rng.normal(0, 10 ** (-snr_db / 20), len(cut.samples)))
            probe = Probe(classifier.feature(clip), snr_db, GENDERS[name])
            right.append(classifier.score(probe, models).argmax() == speaker)
    return np.mean(right)


@pytest.mark.parametrize(
    ("kind", "feature", "options", "snr_db"),
    [
        (gmm.GMM, MFCC, {"components": 16}, 60),
        (gmm.GMM, GFCC, {"components": 16, "per_gender": True}, 60),
        (SupervectorSVM, MFCC, {"components": 16}, 60),
        (SceneGMM, GFCC, {"components": 16}, 10),
        (Cosine, VoiceEmbedding, {}, 10),
    ],
)
def test_classifier_names_unheard_words(kind, feature, options, snr_db):
    assert accuracy(*prepared(kind, feature(), **options), snr_db) >= 0.8


def test_a_centre_from_cuts_in_noise_is_nearer_to_other_speech_in_noise():
    feature, rng = NoisyVoiceEmbedding(), np.random.default_rng(0)
    classifiers = [Cosine(feature, {"in_noise": share}) for share in (0, 0.5)]
    for classifier in classifiers:
        classifier.load({})
    for name in NAMES:
        cuts = [cut.samples for cut in Voice(speech(name, "other")).cuts(count=12)]
        heard = np.mean([feature(Clip(mix(cut, pink_noise(len(cut), rng), 0))) for cut in cuts], 0)
        models = (classifier.enroll(Voice(speech(name, "enrol"))) for classifier in classifiers)
        plain, matched = (unit(model["centre"]) @ heard for model in models)
        assert matched > plain


def test_a_numbered_place_is_the_same_for_everyone():
    hisses = [Voice(np.random.default_rng(seed).standard_normal(40_000 + seed)) for seed in (0, 1)]
    first, second = (np.log([cut.spectrum.mean(0) for cut in hiss.cuts_in(range(6))]) for hiss in hisses)
    assert (first[:, None] - second).std(2).argmin(1).tolist() == list(range(6))


def test_what_a_place_does_to_everyone_is_whitened_away(monkeypatch):
    """Made-up embeddings, which places move along the first two of their axes."""
    rng = np.random.default_rng(0)

    def heard(people, places):
        shifts = np.pad(rng.normal(0, 3, (places, 2)), ((0, 0), (0, 46)))
        return unit(rng.normal(0, 1, (people, 1, 48)) + shifts + rng.normal(0, 1, (people, places, 48)))

    def likeness_of_strangers_in_one_place(compensation):
        cosine = Cosine(VoiceEmbedding(), {"shrinkage": 1, "cohort": False, "compensation": compensation})
        cosine.load(cosine.train(range(320)))
        return np.mean([cosine.compare(*np.split(place, 2)) for place in heard(20, 30).swapaxes(0, 1)])

    monkeypatch.setattr(Cosine, "_visits", lambda _, party, number: heard(len(party), 8))
    assert likeness_of_strangers_in_one_place(1) < likeness_of_strangers_in_one_place(0) / 3


def test_the_two_embeddings_of_a_clip_take_one_run_and_are_the_same_in_a_batch(monkeypatch):
    features, lengths = (VoiceEmbedding(), NoisyVoiceEmbedding()), (8000, 8000, 90_000)
    alone, together = ([Clip(speech("john", "enrol")[:length]) for length in lengths] for _ in range(2))
    first = [features[0](clip) for clip in alone], features[0].batch(together)
    monkeypatch.setattr(Network, "session", None)
    second = [features[1](clip) for clip in alone], features[1].batch(together)
    for one_by_one, batched in first, second:
        assert np.vecdot(one_by_one, batched) == pytest.approx(1, abs=1e-3)
    assert np.vecdot(first[0], second[0]).max() < 0.99


def test_gendered_svm_puts_the_other_gender_last():
    classifier, models = prepared(SupervectorSVM, MFCC(), components=8, per_gender=True)
    man = classifier.feature(Clip(speech("john", "probe")))
    assert classifier.score(Probe(man, group="male"), models).argmax() == NAMES.index("john")
    assert classifier.score(Probe(man, group="female"), models).argmin() == NAMES.index("john")


def test_a_gate_cannot_learn_without_both_genders():
    with pytest.raises(earmark.ConfigError, match=r"no speaker is stated to be male.*gate = false"):
        Ensemble(Setup("default"), earmark.Registry()).gate.train(voices()[:1])
