import copy
import json
import math
from itertools import product

import numpy as np
import pytest
import soxr
from conftest import NAMES, recording, speech
from sklearn.neighbors import NearestNeighbors

import earmark
from earmark.scoring.voiceprints import Voiceprint, nearest

RATE = 16000


def test_each_voice_is_most_like_itself():
    found = {
        pair: earmark.compare(recording(pair[0], "enrol"), recording(pair[1], "other"))
        for pair in product(NAMES, NAMES)
    }
    assert not any(each.same for (first, second), each in found.items() if first != second)
    assert found["cori", "cori"].same and not found["cori", "john"].probability > 0.1
    for name in NAMES:
        assert max(NAMES, key=lambda other: found[name, other].log_ratio) == name
    for each in found.values():
        assert bool(each) is each.same
        assert each.probability == pytest.approx(1 / (1 + math.exp(-each.log_ratio)))


def test_order_form_and_loudness_do_not_matter():
    first, second = speech("john", "probe"), speech("john", "other")
    ratio = earmark.compare(first, second, RATE).log_ratio
    assert earmark.compare(second / 100, recording("john", "probe").read_bytes(), RATE).log_ratio == pytest.approx(
        ratio, abs=0.1
    )


def test_the_rate_moves_only_the_decision():
    pair = recording("john", "probe"), recording("cori", "probe")
    never, always = (earmark.compare(*pair, false_accept_rate=rate) for rate in (0, 1))
    assert (never.same, always.same, never.log_ratio) == (False, True, always.log_ratio)
    for wrong in (5, True, math.nan, "0.1"):
        with pytest.raises(earmark.ConfigError, match="from 0 to 1"):
            earmark.compare(*pair, false_accept_rate=wrong)


def test_silence_is_refused_by_name():
    with pytest.raises(earmark.AudioError, match="the second audio: no speech"):
        earmark.compare(speech("john", "probe"), np.zeros(RATE), RATE)


def test_an_embedding_is_a_unit_vector_with_a_version():
    vector = earmark.embed(recording("john", "other"))
    assert (vector.ndim, vector.dtype, vector @ vector) == (1, np.float32, pytest.approx(1))
    assert isinstance(vector @ vector, np.floating) and type(vector + 1) is np.ndarray
    rebuild, arguments = vector.__reduce_ex__(4)
    assert copy.deepcopy(vector).version == rebuild(*arguments).version == vector.version != ""
    assert vector @ earmark.embed(soxr.resample(speech("john", "other"), RATE, 44_100), 44_100) > 0.98
    assert max(NAMES, key=lambda name: vector @ earmark.embed(recording(name, "probe"))) == "john"


def test_a_likeness_that_falls_short_of_the_rate_is_not_called_different(run):
    _, out, err = run("compare", recording("john", "other"), recording("john", "enrol"), "--false-accept-rate", 0)
    assert out.startswith("not shown to be the same") and "raise --false-accept-rate" in err


def test_the_commands(run):
    john, cori = recording("john", "other"), recording("cori", "other")
    assert json.loads(run("compare", john, cori, "--json")[1]) == earmark.compare(john, cori).to_dict()
    status, out, _ = run("compare", john, cori)
    assert (status, out.split()[0]) == (0, "different")
    status, out, _ = run("embed", "missing.wav", john, "--json")
    failed, entry = map(json.loads, out.splitlines())
    assert (status, list(failed), entry["version"]) == (1, ["file", "error"], earmark.embed(john).version)
    np.testing.assert_array_equal(np.float32(entry["embedding"]), earmark.embed(john))
    assert run("embed", john)[1].split("\t")[:2] == [str(john), entry["version"]]


def test_the_nearest_embeddings_are_those_of_scikit_learn():
    embeddings, queries = np.split(np.random.default_rng(0).normal(size=(103, 8)), [100])
    expected = NearestNeighbors(n_neighbors=5, metric="cosine").fit(embeddings).kneighbors(queries)[1]
    assert nearest(list(embeddings), [Voiceprint(each, 1.0) for each in queries], 5) == sorted(set(expected.flat))
