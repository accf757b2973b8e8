"""Names, recordings and merging, and galleries of format 1."""

import contextlib
import io
import json
import shutil
import sqlite3
import stat
import sys
import types
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import DATA, NAMES, recording, speech

from earmark import EarmarkWarning, Gallery, GalleryError, NotEnrolledError, Reason
from earmark.audio.manifest import read_manifest
from earmark.batch import identify_files
from earmark.gallery.database import Database
from earmark.names import name_key
from earmark.plugin.registry import default_registry

RATE = 16000
pytestmark = pytest.mark.filterwarnings("error::earmark.EarmarkWarning")


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
def old(tmp_path):
    return shutil.copy(DATA / "format-1.earmark", tmp_path / "old.earmark")


@pytest.mark.parametrize(
    "spellings",
    [
        ["Anna", "anna", "ANNA\u00a0", " \ufeffAnna\u200e", "\uff21nna"],
        ["Zoë Li", "zoe\u0308\u00a0li", "ZOË \u3000 LI"],
        ["Weiß", "WEISS"],
    ],
)
def test_spellings_of_one_name(gallery, spellings):
    gallery.rename("john", spellings[0])
    assert {gallery.database.get(spelling).name for spelling in spellings} == {spellings[0]}


def test_accents_and_word_breaks_tell_people_apart():
    assert len(set(map(name_key, ["Zoe", "Zoë", "Jo Ann", "Joann"]))) == 4


def test_another_spelling_means_the_existing_person(gallery):
    assert gallery.enroll("JOHN\u00a0", recording("john", "other")).name == "john"
    with pytest.raises(GalleryError, match="'cori' is already enrolled"):
        gallery.rename("john", "Cori")
    gallery.rename("john", "John")
    assert gallery.speakers == ["cori", "John", "ljspeech"]


def test_namesakes_from_format_1_stay_two_people(old):
    query(old, "UPDATE speakers SET name = 'JOHN' WHERE name != 'john'")
    gallery = Gallery.open(old)
    for _ in ("as it was", "upgraded"):
        assert gallery.recordings("JOHN")[0].id != gallery.recordings("john")[0].id
        with pytest.raises(GalleryError, match="could be any of 'JOHN', 'john'"):
            gallery.remove("John")
        gallery.unignore("john")
    gallery.merge("JOHN", into="john")
    assert len(gallery.recordings("John")) == 2


def test_namesakes_stay_two_people_in_an_export(old, tmp_path):
    query(old, "UPDATE speakers SET name = 'JOHN' WHERE name != 'john'")
    with pytest.warns(EarmarkWarning, match=r"'john' is exported as 'john \(2\)'"):
        Gallery.open(old).export(tmp_path / "out")
    assert [speaker.name for speaker in read_manifest(tmp_path / "out")] == ["JOHN", "john (2)"]


def test_format_1_is_upgraded_by_its_first_change_and_not_before(old, tmp_path):
    gallery, watcher = Gallery.open(old), Gallery.open(old)
    audio = query(old, "SELECT id, flac FROM recordings")
    assert watcher.identify(recording("john", "probe")).speaker == "john"
    assert [(each.added, each.source, each.kind) for each in gallery.recordings("zoë")] == [(None, None, "enrolment")]
    with pytest.raises(NotEnrolledError):
        gallery.remove("nobody")
    assert query(old, "PRAGMA user_version") == [(1,)]
    gallery.rename("john", "John")
    assert query(old, "PRAGMA user_version") == [(2,)]
    assert query(old, "SELECT id, flac FROM recordings") == audio
    assert watcher.identify(recording("john", "probe")).speaker == "John"
    columns = "SELECT m.name, c.name FROM sqlite_master m LEFT JOIN pragma_table_info(m.name) c ORDER BY 1, 2"
    assert query(old, columns) == query(Database(tmp_path / "new", {}).path, columns)


def test_recordings_are_listed_fetched_and_removed(gallery):
    before = gallery.identify(recording("john", "probe"))
    pcm = (speech("john", "other") / np.abs(speech("john", "other")).max() * 30_000).astype(np.int16)
    (added,) = gallery.enroll("john", pcm, RATE, source="Quillfeather's phone").recordings
    first, second = gallery.recordings("john")
    assert (first.source, second.source, second.id) == (str(recording("john", "enrol")), "Quillfeather's phone", added)
    assert first.added <= second.added > datetime.now(UTC) - timedelta(hours=1)
    flac = gallery.audio("john", added)
    np.testing.assert_array_equal(soundfile.read(io.BytesIO(flac), dtype="int16")[0], pcm)
    assert gallery.identify(recording("john", "probe")) != before
    gallery.remove("john", recording=added)
    assert gallery.identify(recording("john", "probe")) == before
    traces = [b"Quillfeather", second.digest.encode(), flac[20_000:20_032], flac[30_000:30_032]]
    assert not [trace for trace in traces if trace in gallery.path.read_bytes()]


@pytest.mark.parametrize("wrong", [1, 99, 2**70, True, "2", [2, 99]])
def test_only_a_persons_own_recording_can_be_removed(gallery, wrong):
    with pytest.raises(NotEnrolledError, match="the ids are 2"):
        gallery.remove("john", recording=wrong)


def test_a_person_keeps_an_enrolment_or_goes(gallery):
    gallery.enroll("john", recording("john", "probe"), force=True)
    enrolled, corrected = gallery.recordings("john")
    with pytest.raises(GalleryError, match="enrol more first"):
        gallery.remove("john", recording=enrolled.id)
    gallery.remove("john", recording=corrected.id)
    gallery.remove("john", recording=enrolled.id)
    assert gallery.speakers == ["cori", "ljspeech"]


def test_merging_is_like_having_enrolled_one_person(gallery, tmp_path):
    one = Gallery.open(shutil.copy(gallery.path, tmp_path / "one"))
    one.enroll("john", recording("john", "other"), gender="male")
    with pytest.warns(EarmarkWarning, match="already enrolled as 'john'"):
        gallery.enroll("Johnny", [recording("john", "other"), recording("john", "enrol")], gender="male")
    shared = gallery.identify(recording("john", "probe")).confidence
    gallery.merge("johnny", into="john")
    assert gallery.speakers == list(NAMES)
    assert gallery.identify(recording("john", "probe")) == one.identify(recording("john", "probe"))
    assert gallery.identify(recording("john", "probe")).confidence > shared
    assert b"Johnny" not in gallery.path.read_bytes()
    with pytest.raises(GalleryError, match="already one person"):
        gallery.merge("john", into="JOHN")


def test_an_ignored_voice_is_recognised_and_not_named(gallery, run, tmp_path):
    gallery.remove("john")
    gallery.ignore("robot", recording("john", "enrol"))
    heard = gallery.identify(recording("john", "other"))
    assert (heard.speaker, heard.reason, heard.candidates[0].name) == (None, Reason.IGNORED, "robot")
    assert (gallery.speakers, gallery.ignored) == (["cori", "ljspeech"], ["robot"])
    assert gallery.learn(recording("john", "other")) is None
    gallery.export(tmp_path / "out")
    assert run("enroll", tmp_path / "copy", "--from", tmp_path / "out")[0] == 0
    assert Gallery.open(tmp_path / "copy").ignored == ["robot"]
    assert run("ignore", gallery.path, "robot", "--undo")[0] == 0
    assert gallery.identify(recording("john", "other")).speaker == "robot"


def test_someone_without_recordings_is_listed(gallery, run):
    query(gallery.path, "DELETE FROM recordings WHERE id = 1")
    assert [each["recordings"] for each in json.loads(run("speakers", gallery.path, "--json")[1])] == [0, 1, 1]
    assert run("speakers", gallery.path)[0] == 0


def test_the_commands(gallery, run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(recording("john", "other").read_bytes())))
    assert run("enroll", gallery.path, "Johnny", "-")[0] == 0
    assert run("merge", gallery.path, "Johnny", "john")[0] == 0
    listed = json.loads(run("speakers", gallery.path, "--recordings", "--json")[1])[1]["audio"]
    assert [each["id"] for each in listed] == [2, 4]
    assert "john-enrol.opus" in run("speakers", gallery.path, "--recordings")[1]
    assert [run("play", gallery.path, "john", 4, "--out", tmp_path / "4.flac")[0] for _ in range(2)] == [0, 1]
    assert (tmp_path / "4.flac").read_bytes() == gallery.audio("john", 4)
    assert stat.S_IMODE((tmp_path / "4.flac").stat().st_mode) == 0o600
    played = []
    card = types.SimpleNamespace(
        query_devices=lambda kind: {"default_samplerate": 48_000.0},
        play=lambda samples, rate, blocking: played.append(len(samples) / rate),
    )
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    assert run("play", gallery.path, "john", 4)[0] == 0
    assert played == [pytest.approx(len(speech("john", "other")) / RATE, abs=0.01)]
    assert run("remove", gallery.path, "john", "--recording", 4)[0] == 0
    assert [each.id for each in gallery.recordings("john")] == [2]


@pytest.mark.parametrize(("talks", "status"), [(True, 0), (False, 1)])
def test_the_microphone_stops_when_there_is_enough_or_nothing(run, tmp_path, monkeypatch, talks, status):
    def microphone(rate, channels, device):
        pcm = (speech("cori", "enrol") * 10_000 * talks).astype(np.int16)
        while True:
            yield from (chunk.tobytes() for chunk in np.array_split(pcm, 400))

    monkeypatch.setattr("earmark.live.sources.microphone", microphone)
    assert run("enroll", tmp_path / "g", "cori", "--microphone", "--seconds", 6)[0] == status
    if talks:
        (kept,) = Gallery.open(tmp_path / "g").recordings("cori")
        assert (kept.source, kept.seconds) == ("the microphone", pytest.approx(6.3, abs=0.4))
    else:
        assert not (tmp_path / "g").exists()


@pytest.mark.parametrize("pair", [("cori", "john"), ("john", "cori")])
def test_nobody_is_merged_with_an_ignored_voice_unawares(gallery, pair):
    gallery.ignore("john")
    with pytest.raises(GalleryError, match="'john' is ignored and 'cori' is not"):
        gallery.merge(*pair)
    assert (gallery.speakers, gallery.ignored) == (["cori", "ljspeech"], ["john"])


def test_the_command_removes_every_recording_that_it_is_given(gallery, run):
    added = gallery.enroll("john", [recording("john", "other"), recording("john", "probe")]).recordings
    assert run("remove", gallery.path, "john", *(f"--recording={each}" for each in added))[0] == 0
    assert [each.id for each in gallery.recordings("john")] == [2]


posix_only = pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")


def answers(gallery):
    return [gallery.identify(speech(name, "probe"), RATE).speaker for name in NAMES]


@posix_only
@pytest.mark.parametrize("put_back", [shutil.move, shutil.copyfile])
def test_an_open_gallery_follows_a_copy_that_is_put_back(gallery, tmp_path, put_back):
    backup = shutil.copy(gallery.path, tmp_path / "backup")
    gallery.remove(NAMES[0])
    gallery.rename(NAMES[1], "renamed")
    assert answers(gallery) == [None, "renamed", NAMES[2]]
    put_back(backup, gallery.path)
    assert answers(gallery) == gallery.speakers == list(NAMES)
    gallery.remove(NAMES[2])
    with Gallery.open(gallery.path) as anew:
        assert anew.speakers == list(NAMES[:2])


@posix_only
def test_an_open_gallery_follows_a_copy_that_had_as_many_other_changes(gallery, tmp_path):
    with Gallery.open(shutil.copy(gallery.path, tmp_path / "other")) as other:
        other.rename(NAMES[0], "there")
    gallery.rename(NAMES[0], "here")
    assert answers(gallery)[0] == "here"
    other.path.replace(gallery.path)
    assert answers(gallery)[0] == "there"


@posix_only
def test_an_open_gallery_answers_nothing_from_a_file_that_something_else_replaced(gallery, tmp_path):
    backup = shutil.copy(gallery.path, tmp_path / "backup")
    query(newer := shutil.copy(gallery.path, tmp_path / "newer"), "PRAGMA user_version = 99")
    answers(gallery)
    newer.replace(gallery.path)
    for _ in range(2):
        with pytest.raises(GalleryError, match="a newer earmark wrote it"):
            answers(gallery)
    backup.replace(gallery.path)
    assert answers(gallery) == list(NAMES)
    gallery.path.unlink()
    assert answers(gallery) == list(NAMES)


def test_a_long_clip_that_was_learnt_is_known_again_by_its_start(gallery):
    clip = np.concatenate([speech("john", part) for part in ("other", "probe", "other")])
    assert len(clip) > 5 * RATE and gallery.learn(clip, RATE, source=Path("hall"))
    with pytest.warns(EarmarkWarning, match="moved from 'john'"):
        gallery.enroll("cori", clip, RATE, force=True)
    assert len(gallery.recordings("john")) == 1 and gallery.learn(clip, RATE) is None


def test_a_wrong_correction_is_mended_by_someone_who_has_the_clip_already(gallery):
    gallery.enroll("john", clip := recording("john", "other"))
    for name, notes in ("cori", "already enrolled as 'john'"), ("john", "given twice|moved from 'cori'"):
        with pytest.warns(EarmarkWarning, match=notes):
            gallery.enroll(name, clip, force=True)
    assert [len(gallery.recordings(name)) for name in ("john", "cori")] == [2, 1]


def test_recordings_are_removed_all_together_or_not_at_all(gallery, run):
    ids = [gallery.enroll("john", recording("john", part), force=True).recordings[0] for part in ("other", "probe")]
    assert run("remove", gallery.path, "john", "--recording", ids[0], "--recording", 999)[0] == 1
    assert len(gallery.recordings("john")) == 3
    gallery.remove("john", tuple(ids))
    assert len(gallery.recordings("john")) == 1


def test_voiceprints_outlast_a_rebuild(gallery):
    gallery.rebuild()
    assert query(gallery.path, "SELECT count(*) FROM cache WHERE key LIKE 'voiceprint.%'") == [(3,)]


def test_an_offset_is_not_taken_for_clipping(gallery):
    sound = speech("john", "other")
    assert not gallery.enroll("john", (2048 + 300 * sound / np.abs(sound).max()).astype(np.int16), RATE).warnings


@pytest.mark.parametrize("command", [["enroll", "g", "Sam", ""], ["enroll", "g", "--from", ""], ["evaluate", "g", ""]])
def test_an_empty_path_does_not_stand_for_the_current_folder(run, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    recording("john", "enrol").copy_into(tmp_path)
    status, _, err = run(*command)
    assert (status, "it is empty" in err, (tmp_path / "g").exists()) == (2, True, False)


def test_a_gallery_keeps_its_place_and_rules_when_the_working_folder_changes(gallery, tmp_path, monkeypatch):
    monkeypatch.chdir(gallery.path.parent)
    default_registry().data("rules")["calls"].copy("~rules")
    opened = Gallery.open(gallery.path.copy("~home.earmark"), "~rules")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    clip = recording("john", "other")
    assert list(identify_files(opened, [clip], jobs=2)) == [opened.identify(clip)]
