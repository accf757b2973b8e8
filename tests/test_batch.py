import json

import pytest
from conftest import NAMES, recording

from earmark import AudioError
from earmark.batch import identify_files

FILES = [*(recording(name, "probe") for name in NAMES), "missing.wav"] * 20
EXPECTED = [*NAMES, "error"] * 20


def test_two_jobs_give_what_one_gives(gallery):
    alone, shared = (list(identify_files(gallery, FILES, jobs=jobs)) for jobs in (1, 2))
    assert ["error" if isinstance(each, AudioError) else each.speaker for each in shared] == EXPECTED
    assert shared[0].confidence == pytest.approx(alone[0].confidence)
    gallery.remove("cori")
    assert next(iter(list(identify_files(gallery, FILES[:1], jobs=2)))).speaker is None


def test_a_dask_cluster(gallery, run):
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster, set_as_default=False) as client:
        status, out, _ = run("identify", gallery.path, *FILES, "--json", "--scheduler", cluster.scheduler_address)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert status == 1
    assert [json.loads(line).get("speaker", "error") for line in out.splitlines()] == EXPECTED
    assert sum(executed.values()) >= 3
