import json
import pickle
import shutil

import numpy as np
import pytest
from conftest import NAMES, recording, speech
from media import encoded

from earmark import AudioError, ConfigError, EarmarkWarning, Gallery, Registry, batch
from earmark.batch import identify_files
from earmark.plugins.fusion.ranks import Borda

FILES = [*(recording(name, "probe") for name in NAMES), "missing.wav"] * 20
EXPECTED = [*NAMES, "error"] * 20
CLUSTER = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}


def test_two_jobs_give_what_one_gives(gallery):
    alone, shared = (list(identify_files(gallery, FILES, jobs=jobs)) for jobs in (1, 2))
    assert ["error" if isinstance(each, AudioError) else each.speaker for each in shared] == EXPECTED
    assert shared[0].confidence == pytest.approx(alone[0].confidence)
    gallery.remove("cori")
    assert next(iter(list(identify_files(gallery, FILES[:1], jobs=2)))).speaker is None


def test_files_of_any_length_get_the_very_answers_that_they_get_alone(gallery):
    short, long = speech("john", "probe"), np.tile(speech("cori", "enrol"), 3)
    spoilt = np.append(long, np.full(100, np.nan, np.float32))  # it fails after blocks of it have been scored
    recordings = [short, long, short[:1000], spoilt, 0 * short, long[: 20 * 16000], short]
    files = [encoded("wav", "pcm_f32le", samples) for samples in recordings]
    outcomes = list(identify_files(gallery, files))
    assert "NaN" in str(outcomes.pop(3))
    assert [each.to_dict() for each in outcomes] == [gallery.identify(each).to_dict() for each in files[:3] + files[4:]]


def test_an_iterator_is_not_asked_for_more_before_its_last_is_answered(gallery):
    files = iter(FILES[:3])
    assert next(identify_files(gallery, files)).speaker == NAMES[0]
    assert list(files) == FILES[1:3]


def test_workers_take_uploads_and_pass_on_their_warnings(gallery):
    cut = encoded("wav", "pcm_s16le", speech("john", "probe"))[:-1000]
    with recording("cori", "probe").open("rb") as file, pytest.warns(EarmarkWarning, match="its end is missing"):
        cori, john, other = identify_files(gallery, [file, cut, (each for each in ())], jobs=2)
    assert (cori.speaker, john.speaker) == ("cori", "john")
    assert "generator cannot be sent to workers" in str(other)


def test_a_gallery_is_pickled_as_its_path(gallery):
    with Gallery.open(gallery.path, stranger_rate=0.1) as ours, pickle.loads(pickle.dumps(ours)) as theirs:
        assert (theirs.speakers, theirs.stranger_rate) == (list(NAMES), 0.1)


def test_rules_travel_by_their_name_or_their_whole_path(gallery, tmp_path, monkeypatch):
    shutil.copytree(gallery.registry.data("rules")["calls"], tmp_path / "site")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for given, sent in (("calls", "calls"), ("site", tmp_path / "site"), ("~/site", tmp_path / "site")):
        assert pickle.loads(pickle.dumps(Gallery.open(gallery.path, given))).rules == sent


def test_a_plugin_that_workers_lack(gallery, tmp_path):
    (registry := Registry()).register(type("Mine", (Borda,), {"name": "mine"}))
    (tmp_path / "mine.toml").write_text('extends = "default"\nfusion = "mine"')
    with Gallery.open(gallery.path, registry=registry) as ours:
        ours.rebuild(tmp_path / "mine.toml")
        with pytest.raises(ConfigError, match=r"'mine'.*in a worker.*jobs=1"):
            list(identify_files(ours, FILES[:1], jobs=2))


def test_a_dask_cluster_without_workers(gallery, monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(batch, "_PATIENCE_SECONDS", 1)
    with LocalCluster(n_workers=0, **CLUSTER) as cluster, Client(cluster, set_as_default=False) as client:
        for scheduler in (client, cluster.scheduler_address):
            with pytest.raises(ConfigError, match="has no workers; start one with `dask worker tcp://127"):
                list(identify_files(gallery, FILES, scheduler=scheduler))


def test_a_dask_cluster(gallery, run):
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, **CLUSTER) as cluster, Client(cluster, set_as_default=False) as client:
        status, out, _ = run("identify", gallery.path, *FILES, "--json", "--scheduler", cluster.scheduler_address)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert status == 1
    assert [json.loads(line).get("speaker", "error") for line in out.splitlines()] == EXPECTED
    assert sum(executed.values()) >= 3


def test_workers_take_up_rules_that_were_edited_between_batches(gallery, tmp_path):
    rules = tmp_path / "any.toml"
    for noise in ("pink", "white"):
        shutil.copy(gallery.registry.data("rules")["default"] / f"{noise}.toml", rules)
        with Gallery.open(gallery.path, rules) as opened:
            here, there = (next(identify_files(opened, FILES[:1], jobs=jobs)) for jobs in (1, 2))
        assert there.votes == here.votes
