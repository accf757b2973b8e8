import contextlib
import json
import shutil
import sqlite3
import stat
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
from conftest import DATA, NAMES, recording, speech

import earmark
from earmark import ConfigError, EarmarkWarning, EnrolmentError, Gallery, GalleryError, Reason, limits
from earmark.audio.manifest import read_manifest
from earmark.audio.scenes import Scene
from earmark.batch import identify_files
from earmark.diarisation import label_recording, name_speakers
from earmark.diarisation.archive import label_folder
from earmark.evaluation import evaluate
from earmark.gallery.database import Database, Kind
from earmark.live import Listener
from earmark.tuning import tune

RATE = 16000
pytestmark = pytest.mark.filterwarnings("error::earmark.EarmarkWarning")


def names_heard(gallery):
    return tuple(gallery.identify(recording(name, "probe")).speaker for name in NAMES)


def cache_rows(gallery):
    with contextlib.closing(sqlite3.connect(gallery.path)) as connection:
        return set(connection.execute("SELECT rowid, key, speaker, shared, arrays FROM cache"))


def test_a_result(gallery):
    result = gallery.identify(recording("cori", "probe"))
    probabilities = [candidate.probability for candidate in result.candidates]
    assert (result.speaker, result.reason, result.candidates[0].name) == ("cori", None, "cori")
    assert sorted(candidate.name for candidate in result.candidates) == sorted(NAMES)
    assert probabilities == sorted(probabilities, reverse=True)
    assert 0.9 < result.confidence == probabilities[0] <= sum(probabilities) <= 1
    assert result.gate["female"] > 0.5
    assert sum(result.gate.values()) == pytest.approx(1)
    assert {vote.best for vote in result.votes.values() if vote.weight} == {"cori"}
    assert json.loads(json.dumps(result.to_dict()))["conditions"]["noise"] == "quiet"


@pytest.mark.parametrize("noise", ["white", "pink", "street", "babble"])
@pytest.mark.parametrize("snr_db", [0, 10])
def test_noise_is_measured_blind(gallery, noise, snr_db):
    scene = Scene(noise, [speech("cori", "enrol"), speech("ljspeech", "enrol")])
    result = gallery.identify(scene.apply(speech("john", "other"), snr_db, np.random.default_rng(0)), RATE)
    assert result.candidates[0].name == "john"
    assert result.conditions.snr_db == pytest.approx(snr_db, abs=5)
    assert result.conditions.noise in ({noise} if noise in ("white", "pink") else {"street", "babble"})


@pytest.mark.parametrize("preset", ["default", "paper", "telephone"])
def test_every_preset_works_with_one_person_and_with_one_gender(tmp_path, preset):
    gallery = Gallery.create(tmp_path / "g.earmark", config=preset)
    gallery.enroll("cori", recording("cori", "enrol"))
    assert gallery.identify(recording("cori", "other")).speaker == "cori"
    stranger = gallery.identify(recording("john", "other"))
    assert (stranger.speaker, stranger.reason, stranger.candidates[0].name) == (None, Reason.UNKNOWN, "cori")
    gallery.enroll("ljspeech", recording("ljspeech", "enrol"))
    assert [gallery.identify(recording(name, "other")).speaker for name in NAMES] == ["cori", None, "ljspeech"]


def test_a_soft_gate_survives_a_wrong_gender_and_a_hard_gate_obeys_it(tmp_path):
    for preset, expected in (("default", "cori"), ("paper", "ljspeech")):
        gallery = Gallery.create(tmp_path / preset, config=preset)
        gallery.enroll("cori", recording("cori", "enrol"), gender="M")
        gallery.enroll("ljspeech", recording("ljspeech", "enrol"))
        assert gallery.identify(recording("cori", "other")).candidates[0].name == expected


def test_the_stranger_rate_moves_the_threshold(gallery):
    gallery.remove("john")
    thresholds = [Gallery.open(gallery.path, stranger_rate=r).identifier().threshold for r in (0, 0.001, 0.05, 0.5, 1)]
    assert thresholds == sorted(set(thresholds), reverse=True)
    assert Gallery.open(gallery.path, stranger_rate=1).identify(recording("john", "probe")).speaker in NAMES
    assert Gallery.open(gallery.path, stranger_rate=0).identify(recording("cori", "other")).speaker is None
    with pytest.raises(ConfigError, match=r"0\.05 for 5%"):
        Gallery.open(gallery.path, stranger_rate=5)


def test_adding_renaming_and_removing(gallery):
    added = gallery.enroll("john", [recording("john", "other")])
    assert (added.added_seconds, added.total_seconds) == pytest.approx((9, 33), abs=2.5)
    gallery.rename("john", "Li Ming")
    gallery.remove("cori")
    for view in (gallery, Gallery.open(gallery.path)):
        assert view.speakers == ["Li Ming", "ljspeech"]
        assert names_heard(view) == (None, "Li Ming", "ljspeech")


def test_an_open_gallery_follows_another_writer(gallery):
    assert names_heard(gallery) == NAMES
    Gallery.open(gallery.path).remove("john")
    assert names_heard(gallery) == ("cori", None, "ljspeech")


def test_a_change_retrains_nobody_else(gallery):
    before = cache_rows(gallery)
    gallery.remove("john")
    others = cache_rows(gallery)
    gallery.enroll("john", recording("john", "other"))
    with_john = cache_rows(gallery)
    gallery.identifier()
    assert len(others) == len(before) * 2 / 3
    assert others == before & with_john
    assert cache_rows(gallery) == with_john


def test_a_rebuild_gives_the_same_answers(gallery):
    noisy = Scene("pink").apply(speech("cori", "probe"), -3, np.random.default_rng(0))
    before = gallery.identify(noisy, RATE)
    gallery.rebuild()
    assert gallery.identify(noisy, RATE) == before


def test_one_person_however_the_name_is_spelt(tmp_path):
    gallery = Gallery.create(tmp_path / "g")
    gallery.enroll("Zoë", speech("cori", "enrol"), RATE)
    gallery.enroll(unicodedata.normalize("NFD", " Zoë "), [speech("cori", "other"), speech("cori", "probe")], RATE)
    assert gallery.speakers == ["Zoë"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: g.enroll("new", recording("john", "probe")), "needs 3 s"),
        (lambda g: g.enroll("new", []), "no recordings were given"),
        (lambda g: g.enroll("john", np.zeros(RATE), RATE), "none was added"),
        (lambda g: g.enroll("new", [recording("john", "other"), "missing.wav"]), "missing.wav"),
        (lambda g: g.enroll(" ", recording("john", "other")), "1 to 200"),
        (lambda g: g.enroll("a\nb", recording("john", "other")), "line break"),
        (lambda g: g.enroll(7, recording("john", "other")), "must be text"),
        (lambda g: g.enroll("new", recording("john", "other"), gender="x"), "female, male"),
        (lambda g: g.rename("john", "cori"), "already enrolled"),
        (lambda g: g.rename("jon", "x"), "cori, john, ljspeech"),
        (lambda g: g.remove("jon"), "nobody called 'jon'"),
        (lambda g: g.rebuild("papre"), "default, neural, paper, telephone"),
        (lambda g: Gallery.create(g.path), "already there"),
    ],
)
def test_a_refused_change_changes_nothing(gallery, change, message):
    before = gallery.path.read_bytes()
    with pytest.raises(earmark.EarmarkError, match=message):
        change(gallery)
    assert gallery.path.read_bytes() == before


def test_the_limit_of_speakers(gallery, monkeypatch):
    monkeypatch.setattr(limits, "SPEAKERS", 3)
    with pytest.raises(GalleryError, match="limit of 3"):
        gallery.enroll("new", recording("john", "other"))


def test_an_empty_gallery(tmp_path):
    gallery = Gallery.create(tmp_path / "new" / "g.earmark")
    assert stat.S_IMODE(gallery.path.stat().st_mode) == 0o600
    with pytest.raises(GalleryError, match="enrol someone"):
        gallery.identify(recording("john", "probe"))
    with pytest.raises(EnrolmentError):
        gallery.enroll("john", recording("john", "probe"))
    assert not gallery.enroll("john", recording("john", "other")).enough


@pytest.mark.parametrize(
    ("name", "parts", "message"),
    [
        ("john", [("john", "enrol")], "given twice"),
        ("john", [("john", "other"), ("john", "other")], "given twice"),
        ("john", [("john", "other"), ("cori", "other")], "cori-other.opus: left out, as it .* like"),
        ("johnny", [("john", "other")], "sounds like 'john'"),
    ],
)
def test_doubts(gallery, name, parts, message):
    with pytest.warns(EarmarkWarning, match=message):
        enrolment = gallery.enroll(name, [recording(*part) for part in parts])
    assert len(enrolment.warnings) == 1


def test_a_file_without_speech_is_skipped(gallery, tmp_path):
    soundfile.write(tmp_path / "blank.wav", np.zeros(RATE), RATE)
    with pytest.warns(EarmarkWarning, match="blank.wav: no speech"):
        assert gallery.enroll("john", [tmp_path / "blank.wav", recording("john", "other")]).added_seconds > 5


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_removal_leaves_no_bytes(gallery, preset):
    gallery.rename("cori", "Quillfeather")
    gallery.rebuild(preset)
    row = gallery.database.get("Quillfeather")
    blobs = [gallery.audio("Quillfeather", kept.id) for kept in gallery.recordings("Quillfeather")]
    blobs += [arrays for _, _, speaker, shared, arrays in cache_rows(gallery) if speaker == row.id or shared]
    before = gallery.path.read_bytes()
    samples = {blob[at : at + 32] for blob in blobs for at in range(1000, len(blob) - 32, 9001)}
    unique = [sample for sample in samples if before.count(sample) == 1]
    assert len(unique) > 30
    gallery.remove("Quillfeather")
    after = gallery.path.read_bytes()
    assert not [sample for sample in [b"Quillfeather", *unique] if sample in after]
    assert list(gallery.path.parent.iterdir()) == [gallery.path]


def test_rows_that_move_between_pages_leave_no_copies(tmp_path):
    database, rng = Database(tmp_path / "g", {"preset": b"default"}), np.random.default_rng(0)
    marks = {}
    with database.change():
        for number in range(600):
            speaker = database.add_speaker(mark := f"<person {number}>")
            database.add_recording(speaker, mark, 1.0, mark.encode() * rng.integers(1, 600), Kind.ENROLMENT, mark)
            marks[speaker] = mark.encode()
    with database.change():
        for speaker in (removed := rng.permutation(list(marks))[:450].tolist()):
            database.remove_speaker(speaker)
    content = database.path.read_bytes()
    assert {speaker for speaker, mark in marks.items() if mark in content} == set(marks) - set(removed)


def test_export_and_enrol_again_under_another_config(gallery, tmp_path):
    for old, new in zip(NAMES, ("../Zoë", "=1+1", "..~zoë"), strict=True):
        gallery.rename(old, new)
    gallery.export(tmp_path / "out")
    copy = Gallery.create(tmp_path / "copy", config="telephone")
    for speaker in read_manifest(tmp_path / "out"):
        copy.enroll(speaker.name, speaker.files)
    assert copy.database.digests() == gallery.database.digests()
    assert copy.identify(recording("john", "other")).speaker == "=1+1"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "home.earmark", "out"]
    with pytest.raises(GalleryError, match="not an empty folder"):
        gallery.export(tmp_path / "out")


def test_an_export_that_is_stopped_never_passes_for_a_backup(gallery, tmp_path, monkeypatch):
    def flac(recording, read=gallery.database.flac):
        if any(out.rglob("*.flac")):
            with pytest.raises(earmark.ManifestError, match="no recordings"):  # as a killed process would leave it
                read_manifest(out)
            raise KeyboardInterrupt
        return read(recording)

    out = tmp_path / "out"
    monkeypatch.setattr(gallery.database, "flac", flac)
    with pytest.raises(KeyboardInterrupt):
        gallery.export(out)
    assert not any(out.iterdir())


def test_a_second_file_is_not_taken_for_the_sample_rate(gallery):
    with pytest.raises(earmark.ArgumentError, match="put them in a list"):
        gallery.enroll("john", recording("john", "other"), recording("john", "probe"))
    assert len(gallery.recordings("john")) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda path: list(identify_files(path, ["clip.wav"])),
        lambda path: label_recording(path, "clip.wav"),
        lambda path: name_speakers(path, "clip.wav", []),
        lambda path: label_folder(path, "in", "out"),
        lambda path: evaluate(path, "clips"),
        lambda path: tune(path, ["white"]),
        lambda path: Listener(path, RATE),
    ],
)
def test_a_path_in_place_of_a_gallery_is_refused_with_the_remedy(enrolled, call):
    with pytest.raises(earmark.ArgumentError, match=r"pass Gallery\.open\(path\)"):
        call(enrolled)


def test_threads_share_a_gallery(gallery):
    clips = [speech(name, "other")[start : start + RATE] for name in NAMES for start in range(0, 6 * RATE, RATE // 2)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda clip: gallery.identify(clip, RATE), clips))
    assert together == [gallery.identify(clip, RATE) for clip in clips]


def test_a_gallery_of_format_1_opens_whole(tmp_path):
    gallery = Gallery.open(shutil.copy(DATA / "format-1.earmark", tmp_path))
    assert [(person.name, person.gender) for person in gallery.people()] == [("Zoë", "female"), ("john", None)]
    assert list(gallery.ensemble().rule_files) == ["kitchen"]
    assert names_heard(gallery) == ("Zoë", "john", None)
