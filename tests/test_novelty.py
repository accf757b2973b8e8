"""Equipment that the network has never met makes all voices alike, and that is not taken for one voice."""

import numpy as np
import pytest
from conftest import NAMES, speech

import earmark
from benchmarks.ffmpeg_filters import through_ffmpeg
from earmark import Clip, Feature, Probe, Voice
from earmark.audio import acoustics
from earmark.audio.places import Place
from earmark.plugins.classifiers.cosine import Cosine
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.plugins.networks import novelty as networks

RATE = 16000
denoised = through_ffmpeg("afwtdn", "sigma=0.02:percent=100")  # by wavelets, unlike any fault of the nuisance


def in_a_room(name, part, seed=0):
    sound = Place.room(rng := np.random.default_rng(seed))(speech(name, part))
    return acoustics.mix(sound, acoustics.pink_noise(len(sound), rng), 25)


def novelty(sound):
    (cosine := Cosine(VoiceEmbedding(), {"cuts": 8})).load({})
    return cosine.enroll(Voice(sound))["novelty"].item()


@pytest.mark.parametrize("seconds", [3, 8, 24])
@pytest.mark.parametrize("name", NAMES)
def test_an_enrolment_has_novelty_only_through_unknown_equipment(name, seconds):
    dry, heard = (sound[: seconds * RATE] for sound in (speech(name, "enrol"), in_a_room(name, "enrol", seconds)))
    assert novelty(dry) == novelty(heard) == 0 < novelty(denoised(heard))


@pytest.mark.parametrize("seconds", [2, 3, 6])
@pytest.mark.parametrize("name", NAMES)
def test_speech_that_is_given_over_and_over_has_none(name, seconds):
    assert novelty(np.tile(in_a_room(name, "enrol")[: seconds * RATE], 12 // seconds)) == 0


@pytest.mark.parametrize("name", NAMES)
def test_dry_speech_that_is_given_twice_has_none(name):
    assert novelty(np.tile(speech(name, "enrol")[: 6 * RATE], 2)) == 0


@pytest.mark.parametrize("name", NAMES)
def test_an_enrolment_that_is_one_looped_recording_is_named(tmp_path, name):
    with earmark.Gallery.create(tmp_path / "one.earmark") as gallery:
        gallery.enroll(name, np.tile(speech(name, "enrol")[: 3 * RATE], 6), RATE, force=True)
        assert gallery.identify(speech(name, "other"), RATE).speaker == name


def test_novelty_is_the_mean_product_of_different_clips_unless_they_are_too_short(monkeypatch):
    monkeypatch.setattr(networks, "_projection", lambda: {"origin": 0, "scale": 1, "axes": np.eye(4)})
    apart = np.column_stack([[0.5, 1, 1], 2 * np.eye(3)])  # products of 0.5, 0.5 and 1
    assert networks.novelty(apart, np.ones(3)) == pytest.approx(1.2 * (2 / 3 - 0.2))
    assert networks.novelty(np.full((3, 4), 0.5**0.5), np.ones(3)) == pytest.approx(1.2 * (2 - 1.7))
    assert networks.novelty(apart[:1], np.ones(1)) == 0


def test_a_stranger_is_not_named_through_it(tmp_path):
    with earmark.Gallery.create(tmp_path / "one.earmark") as gallery:
        gallery.enroll("cori", denoised(in_a_room("cori", "enrol")), RATE, force=True)
        clips = np.array_split(denoised(in_a_room("ljspeech", "enrol")), 10)
        assert [gallery.identify(clip, RATE).speaker for clip in clips] == [None] * 10


def test_compare_does_not_take_it_for_one_voice():
    first, second = (np.array_split(denoised(in_a_room(name, "enrol")), 5) for name in ("cori", "ljspeech"))
    assert not any(earmark.compare(one, other, RATE) for one in first for other in second)


@pytest.mark.parametrize("seconds", [1, 2, 8])
def test_a_clip_is_the_same_as_itself(seconds):
    clip = in_a_room("john", "other")[: seconds * RATE]
    assert earmark.compare(clip, clip, RATE).probability > 0.99


class Constant(Feature):
    name, output = "constant", "vector"

    def extract(self, clip):
        return np.array([3.0, 4.0])

    def novelty(self, clips):
        return 0.25


def test_cosine_takes_a_plugins_novelty_off_even_after_a_correction():
    cosine = Cosine(Constant(), {"cohort": False})
    cosine.load({"origin": np.zeros(2), "whitening": np.eye(2)})
    enrolled = cosine.enroll(Voice(speech("john", "other")))
    corrected = cosine.adapt(enrolled, [cosine.feature(Clip(speech("john", "probe")))], np.array([0.5]))
    scores = cosine.score(Probe(np.array([1.0, 0])), cosine.combine([enrolled, corrected]))
    assert scores == pytest.approx([0.6 - 0.25] * 2)


@pytest.mark.heavy
def test_residuals_ignore_the_principal_components_of_scikit_learn():
    from sklearn.decomposition import PCA

    from recipes.networks.residuals import minor_projection

    rng = np.random.default_rng(0)
    examples = rng.normal(0, 3, (4000, 4)) @ rng.standard_normal((4, 16)) + rng.normal(7, 1, (4000, 16))
    projection = minor_projection(examples, 8)
    assert np.square(networks.residuals(examples, projection)).sum(1).mean() == pytest.approx(1, abs=0.01)
    components = PCA().fit(examples / examples.std(0)).components_
    moved = np.linalg.norm(networks.residuals(examples.mean(0) + components * examples.std(0), projection), axis=1)
    assert moved[:4].max() < 0.02 < 0.3 < moved[4:].min()
