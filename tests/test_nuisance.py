"""What two clips owe to being heard in one place, or through one fault, is not taken for one voice."""

from itertools import permutations

import numpy as np
import pytest
from conftest import NAMES, speech

import earmark
from earmark import Clip, Feature, Probe
from earmark.arrays import unit
from earmark.audio import acoustics
from earmark.audio.places import Place
from earmark.fitting.pairs import pair_scorer
from earmark.plugin.registry import default_registry
from earmark.plugins.classifiers.cosine import Cosine
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.scoring.voiceprints import Voiceprint

RATE = 16000
PLACES = [Place.room(np.random.default_rng(seed)) for seed in range(6)]


def by_place(scores):
    """The means of a (places, places) table where the two are one place, and where they are not."""
    same = np.eye(len(scores), dtype=bool)
    return scores[same].mean(), scores[~same].mean()


def described(name, part):
    return pair_scorer(default_registry()).describe([Clip(place(speech(name, part)[: 8 * RATE])) for place in PLACES])


def test_the_nuisance_is_alike_in_one_place_whoever_speaks():
    nuisance = {name: described(name, "other")[1] for name in NAMES}
    together, apart = by_place(np.mean([nuisance[a] @ nuisance[b].T for a, b in permutations(NAMES, 2)], 0))
    assert together > apart + 0.04


def test_a_voice_loses_less_by_moving_once_it_is_taken_off():
    plain, owed = [], []
    for name in NAMES:
        (first, first_nuisance), (second, second_nuisance) = described(name, "enrol"), described(name, "other")
        plain.append(pair_scorer(default_registry()).classifier.compare(first, second))
        owed.append(first_nuisance @ second_nuisance.T)
    before, after = (np.subtract(*by_place(np.mean(each, 0))) for each in (plain, np.subtract(plain, owed)))
    assert abs(after) < before / 2


FAULTS = {
    "clipping": lambda sound: np.clip(sound / sound.std(), -0.4, 0.4),
    "few bits": lambda sound: np.round(sound / sound.std()),
    "repeated samples": lambda sound: sound[::4].repeat(4),
    "hiss": lambda sound: sound / sound.std() + 0.6 * np.random.default_rng(len(sound)).standard_normal(len(sound)),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_two_voices_gain_less_by_sharing_a_fault(fault):
    scorer = pair_scorer(default_registry())

    def spoken(name, place):
        """Over a faint noise, since the dead silence between synthetic words is itself taken for a noise gate."""
        sound = place(speech(name, "other")[: 4 * RATE])
        return acoustics.mix(sound, acoustics.pink_noise(len(sound), np.random.default_rng(0)), 30)

    def likeness(recorder):
        """Of two people in one place: their mean cosine, and that less the nuisance."""
        heard = [scorer.describe([Clip(recorder(spoken(name, place))) for place in PLACES]) for name in NAMES]
        pairs = [(scorer.classifier.compare(a, b), m @ n.T) for (a, m), (b, n) in permutations(heard, 2)]
        return np.array([by_place(each)[0] for each in np.mean([(plain, plain - owed) for plain, owed in pairs], 0)])

    plain_gain, gain = likeness(fault) - likeness(lambda sound: sound)
    assert plain_gain > 0.2 and gain < 2 / 3 * plain_gain


def test_only_those_who_ask_are_given_it():
    feature, clip = VoiceEmbedding(), Clip(speech("john", "other"))
    embedding, nuisance = feature.with_nuisance.split(feature.with_nuisance(clip))
    assert np.array_equal(embedding, feature(clip)) and embedding @ embedding == pytest.approx(1)
    assert (len(nuisance), feature.split(embedding)[1].size) == (26, 0)
    assert len(earmark.embed(clip.samples, RATE)) == len(embedding)
    assert feature.with_nuisance.edition() != feature.edition()


class Placed(Feature):
    name, output, nuisance_width = "placed", "vector", 2

    def extract(self, clip):
        raise NotImplementedError


def test_cosine_takes_off_the_dot_product_and_a_correction_moves_it():
    cosine = Cosine(Placed(), {"cohort": False})
    cosine.load({"origin": np.zeros(2), "whitening": np.eye(2)})
    blank = {"centre": np.zeros(2), "nuisance": np.zeros(2), "novelty": np.zeros(1)}
    enrolled = cosine.adapt(blank, [np.array([2, 0, 0.5, 0])], np.ones(1))
    corrected = cosine.adapt(enrolled, [np.array([7, 0, 0, 0.5])], np.array([0.4]))
    scores = cosine.score(Probe(np.array([3, 4, 0.2, 0.1])), cosine.combine([enrolled, corrected]))
    assert scores == pytest.approx([0.6 - 0.5 * 0.2, 0.6 - 0.3 * 0.2 - 0.2 * 0.1])


def test_a_voiceprint_pools_and_stores_it():
    pooled = Voiceprint(np.ones(3), 1, nuisance=np.array([4.0, 0])) + Voiceprint(np.ones(3), 3, nuisance=np.ones(2) * 4)
    assert Voiceprint.from_arrays(pooled.to_arrays()).nuisance == pytest.approx([4, 3])


@pytest.mark.heavy
def test_the_discriminant_is_scikit_learns():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    from recipes.networks.nuisance import discriminant

    rng = np.random.default_rng(0)
    examples = (rng.normal(0, [1.5, 0.8, 0, 0], (200, 1, 4)) + rng.normal(0, 1, (200, 6, 4))) @ (np.eye(4) + 0.2)
    theirs = LinearDiscriminantAnalysis().fit(examples.reshape(-1, 4), np.arange(1200) // 6).scalings_[:, :2]
    ours = discriminant(examples, 2)[0][:, ::-1]
    assert np.abs(np.vecdot(unit(ours.T), unit(theirs.T))) == pytest.approx(1, abs=0.01)


@pytest.mark.heavy
def test_the_regression_of_faults_finds_a_planted_one_in_any_units():
    from recipes.networks.nuisance import regression

    examples = np.random.default_rng(0).normal([5, 0, -40], [1, 30, 4], (20_000, 3))
    weights, bias = regression(examples, examples @ (planted := np.array([[1, 0], [0.1, 0.2], [0, -1]])) + 2)
    assert weights == pytest.approx(planted / 1.1, abs=0.02)  # a ridge of 0.1 on unit variances
    assert (examples @ weights + bias).mean(0) == pytest.approx((examples @ planted + 2).mean(0))
