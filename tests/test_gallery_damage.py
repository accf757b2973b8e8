"""Bad pages: what heals, and what `export` rescues."""

import contextlib
import sqlite3

import numpy as np
import pytest
from conftest import NAMES, recording
from safetensors.numpy import load

from earmark import EarmarkWarning, Gallery
from earmark.audio.entrance import read
from earmark.gallery.export import rescue
from earmark.gallery.sealing import seal, unseal

PAGE = 4096


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def spoil(path, start, length=PAGE):
    content = bytearray(path.read_bytes())
    content[start : start + length] = b"\xee" * length
    path.write_bytes(content)


def spoil_root(path, table):
    spoil(path, (query(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")[0][0] - 1) * PAGE)


def spoil_within(path, blob, *, whole_page):
    """A page's edge may cut through any one stretch of the blob."""
    content, middle = path.read_bytes(), len(blob) // 2
    at = max(content.find(blob[start : start + 32]) for start in (middle, middle + 32))
    spoil(path, at - at % PAGE) if whole_page else spoil(path, at, 8)


def model(path):
    return query(path, "SELECT arrays FROM cache WHERE speaker = 2 AND key LIKE 'model%'")[0][0]


CACHE_DAMAGE = {
    "table": lambda path: spoil_root(path, "cache"),
    "index": lambda path: spoil_root(path, "cache_by_key"),
    "other index": lambda path: spoil_root(path, "cache_of_everyone"),
    "page of a model": lambda path: spoil_within(path, model(path), whole_page=True),
    "numbers of a model": lambda path: spoil_within(path, model(path), whole_page=False),
}


@pytest.mark.parametrize("damage", CACHE_DAMAGE)
@pytest.mark.parametrize("asked_first", [True, False])
def test_damaged_models_heal_and_removal_still_leaves_nothing(gallery, damage, asked_first):
    before, trace = gallery.identify(recording("john", "probe")), model(gallery.path)[-200:-168]
    CACHE_DAMAGE[damage](gallery.path)
    damaged = Gallery.open(gallery.path)
    if asked_first:
        assert damaged.identify(recording("john", "probe")) == before
    damaged.remove("john")
    assert trace not in gallery.path.read_bytes()
    assert damaged.identify(recording("cori", "probe")).speaker == "cori"
    assert query(gallery.path, "PRAGMA integrity_check") == [("ok",)]


def exported(folder):
    return {path.parent.name: path.read_bytes() for path in folder.glob("*/*.flac")}


@pytest.fixture
def audio(gallery):
    return {name: gallery.audio(name, number) for number, name in enumerate(NAMES, 1)}


@pytest.mark.parametrize("whole_page", [True, False])
def test_export_lists_a_damaged_recording_and_rescues_the_rest(gallery, audio, run, tmp_path, whole_page):
    spoil_within(gallery.path, audio.pop("john"), whole_page=whole_page)
    status, _, said = run("export", gallery.path, tmp_path / "out")
    assert status == 1 and "recording 2 of 'john' is damaged" in said
    assert exported(tmp_path / "out") == audio


@pytest.mark.parametrize("table", ["state", "setup", "origins", "cache", "recordings_by_speaker", "speakers_by_name"])
def test_export_needs_only_names_and_audio(gallery, audio, tmp_path, table):
    spoil_root(gallery.path, table)
    assert Gallery.open(gallery.path).export(tmp_path / "out") == []
    assert exported(tmp_path / "out") == audio


def test_export_rescues_audio_whose_names_are_lost(gallery, audio, tmp_path):
    spoil_root(gallery.path, "speakers")
    with pytest.warns(EarmarkWarning, match="a name is damaged"):
        Gallery.open(gallery.path).export(tmp_path / "out")
    assert exported(tmp_path / "out") == {f"speaker {n}": flac for n, flac in enumerate(audio.values(), 1)}


@pytest.mark.parametrize("table", ["recordings", "sqlite_master"])
def test_export_finds_audio_that_no_table_leads_to(gallery, audio, tmp_path, table):
    spoil(gallery.path, 100, PAGE - 100) if table == "sqlite_master" else spoil_root(gallery.path, table)
    with pytest.warns(EarmarkWarning):
        Gallery.open(gallery.path).export(tmp_path / "out")
    found = {read(path).tobytes() for path in (tmp_path / "out").glob("unnamed-*.flac")}
    assert found == {read(flac).tobytes() for flac in audio.values()}


def test_export_rescues_a_file_that_was_cut_short(gallery, audio, tmp_path):
    content, last = gallery.path.read_bytes(), audio.pop("ljspeech")
    halfway = max(content.find(last[len(last) // 2 + at :][:32]) for at in (0, 64))  # one may straddle two pages
    gallery.path.write_bytes(content[:halfway])
    with pytest.warns(EarmarkWarning):
        losses = Gallery.open(gallery.path).export(tmp_path / "out")
    assert any("recording 3 of 'ljspeech'" in loss for loss in losses)
    found = {read(path).tobytes() for path in (tmp_path / "out").rglob("*.flac")}
    assert found == {read(flac).tobytes() for flac in audio.values()}


def test_sealed_arrays_come_back_as_safetensors_reads_them_or_not_at_all():
    rng, shapes, types = np.random.default_rng(0), [(), (0,), (3,), (2, 0), (2, 5)], ["f2", "f4", "f8", "i1", "?"]
    layouts = [
        {name: (shapes[rng.integers(5)], rng.choice(types)) for name in "abc"[:count]} for count in [0, 1, 2, 3] * 5
    ]
    models = [
        {name: np.asarray(rng.normal(0, 9, shape)).astype(kind) for name, (shape, kind) in layout.items()}
        for layout in layouts * 3
    ]
    sealed = list(map(seal, models))
    found = unseal(enumerate(sealed))
    for number, blob in enumerate(sealed):
        np.testing.assert_equal(found[number], models[number])
        facts = [{name: (a.shape, a.dtype) for name, a in each.items()} for each in (found[number], load(blob[:-4]))]
        assert facts[0] == facts[1]
        spoilt = bytearray(blob)
        spoilt[rng.integers(len(blob))] ^= 1 << rng.integers(8)
        assert not unseal(enumerate([bytes(spoilt), blob[:-1], b"", bytes(4), None, "text"]))


@pytest.mark.parametrize("lost", [100, 4096])
def test_recordings_are_rescued_from_a_file_without_its_first_page(run, enrolled, tmp_path, lost):
    (path := tmp_path / "headless.earmark").write_bytes(bytes(lost) + enrolled.read_bytes()[lost:])
    assert "rescue its audio with `earmark export`" in run("speakers", path)[2]
    status, _, err = run("export", path, tmp_path / "out")
    assert (status, "3 whole recordings were found" in err) == (1, True)
    assert len(list((tmp_path / "out").glob("unnamed-*.flac"))) == 3
    with pytest.warns(EarmarkWarning):
        assert "its first page is damaged" in rescue(str(path), tmp_path / "again")[0]
