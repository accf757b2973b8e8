"""Corrections, and learning from answers."""

import numpy as np
import pytest
import soundfile
from conftest import NAMES, recording, speech

from earmark import Classifier, Clip, EarmarkWarning, Gallery, GalleryError
from earmark.audio.places import Place
from earmark.fitting.corrections import shares
from earmark.fitting.people import LaterClip
from earmark.gallery import editing, learning, storage
from earmark.plugins.classifiers.cosine import Cosine

RATE = 16000
PLACE = Place.telephone(np.random.default_rng(1))


def clips(name, part="other", place=PLACE):
    samples = place(speech(name, part))
    return [samples[start : start + 2 * RATE] for start in range(0, len(samples) - 2 * RATE + 1, 2 * RATE)]


def scores(gallery, samples):
    return gallery.identifier().observe(Clip(samples)).scores


def test_corrections_count_for_their_channel_and_for_nobody_else(gallery):
    *told, probe = clips("john")
    before = scores(gallery, probe)
    for clip in told:
        assert gallery.enroll("john", clip, RATE, force=True).correction
    gained = (scores(gallery, probe) - before)[before.any(1)]
    assert (gained[:, 1] > 0).all() and not gained[:, [0, 2]].any()
    assert {each.kind for each in gallery.recordings("john")[1:]} == {"correction"}
    assert gallery.identify(clips("cori")[0], RATE).speaker != "john"
    assert not gallery.enroll("john", recording("john", "probe")).correction


def test_any_history_gives_the_models_that_the_audio_gives(gallery):
    watcher = Gallery.open(gallery.path)
    gallery.remove("ljspeech")
    *told, probe = clips("john")
    answers = [watcher.identify(probe, RATE)]
    for change in (
        lambda: gallery.enroll("john", told[:2], RATE, force=True),
        lambda: gallery.learn(speech("john", "enrol")[:-1], RATE),
        lambda: gallery.enroll("john", recording("john", "probe")),
        lambda: gallery.remove("john", recording=4),
        lambda: gallery.enroll("john", told[2], RATE, force=True),
    ):
        change()
        answers.append(watcher.identify(probe, RATE))
        assert gallery.identify(probe, RATE) == answers[-1] != answers[-2]
    gallery.rebuild()
    assert Gallery.open(gallery.path).identify(probe, RATE) == answers[-1]


def test_a_classifier_that_cannot_adapt_enrols_again_and_learns_nothing(gallery, monkeypatch):
    monkeypatch.setattr(Cosine, "adapt", Classifier.adapt)
    clip = clips("john")[0]
    before = scores(gallery, clip)
    gallery.enroll("john", clip, RATE, force=True)
    after = scores(gallery, clip)
    assert after[0, 1] > before[0, 1]
    gallery.rebuild()
    np.testing.assert_array_equal(scores(gallery, clip), after)
    with pytest.raises(GalleryError, match="can learn"):
        gallery.learn(recording("john", "probe"))


def test_a_correction_reads_no_stored_audio_and_nobody_elses_models(gallery, monkeypatch):
    first, second, probe = clips("john")[:3]
    gallery.enroll("john", first, RATE, force=True)
    gallery.identifier()
    asked, cached = [], gallery.database.cached
    monkeypatch.setattr(gallery.database, "cached", lambda *query: asked.extend(rows := cached(*query)) or rows)
    monkeypatch.setattr(storage, "samples_of", lambda *_: pytest.fail("audio was read"))
    gallery.enroll("john", second, RATE, force=True)
    gallery.identify(probe, RATE)
    assert {speaker for speaker, _, _ in asked} == {gallery.database.get("john").id}


def test_shares_grow_with_seconds_and_never_crowd_out_the_enrolment():
    rng = np.random.default_rng(0)
    later = [LaterClip("", rng.uniform(0.3, 10), bool(rng.integers(2)), list) for _ in range(200)]
    totals = [shares(later[:count]).sum() for count in range(1, 200)]
    assert totals[0] > 0 and totals == sorted(totals) and totals[-1] < 0.7
    corrections = [LaterClip("", 2, False, list)] * 3
    assert shares(corrections + [LaterClip("", 5, True, list)] * 20)[:3].sum() > 1 / 3


def test_learning_is_capped_listed_apart_and_undone_whole(gallery, run, monkeypatch):
    for module in (editing, learning):
        monkeypatch.setattr(module, "MOST_LEARNT", 2)
    before = gallery.identify(recording("cori", "probe"))
    assert len(gallery.recordings("cori")) == 1  # answering keeps nothing
    kept = [gallery.learn(speech("cori", "enrol")[at * RATE :], RATE) for at in (1, 5, 10)]
    assert gallery.recordings("cori")[1:] == kept[1:]
    assert gallery.learn(speech("cori", "enrol")[10 * RATE :], RATE) is None
    assert "not learnt" in run("learn", gallery.path, recording("john", "enrol"))[1]  # which he has already
    assert "learnt as john" in run("learn", gallery.path, recording("john", "other"))[1]
    assert "2 learnt" in run("speakers", gallery.path)[1]
    assert gallery.identify(recording("cori", "probe")) != before
    trace = gallery.audio("cori", kept[-1].id)[20_000:20_032]
    assert run("unlearn", gallery.path)[::2] == (0, "Learnt clips erased: 3.\n")
    assert gallery.identify(recording("cori", "probe")) == before
    assert trace not in gallery.path.read_bytes()


def test_nothing_is_learnt_from_strangers_noise_or_silence(gallery):
    gallery.remove("john")
    lenient, cori = Gallery.open(gallery.path, stranger_rate=1), speech("cori", "other")
    noisy = cori + cori.std() * np.random.default_rng(0).standard_normal(len(cori))
    offered = [speech("john", "other"), noisy, cori[: RATE // 2], np.zeros(RATE), np.zeros(0)]
    assert [lenient.learn(clip, RATE) for clip in offered] == [None] * 5


def test_what_was_learnt_has_no_say_in_what_is_learnt(gallery):
    judged = gallery._resident.identifier(learnt=False).identify(recording("cori", "probe"))
    assert gallery.learn(speech("cori", "enrol")[:-1], RATE)
    assert gallery._resident.identifier(learnt=False).identify(recording("cori", "probe")) == judged
    assert gallery.identify(recording("cori", "probe")) != judged


@pytest.mark.filterwarnings("ignore:.*moved from")
@pytest.mark.parametrize("name", ["cori", "john"])
def test_a_correction_takes_the_place_of_the_same_clip_as_learnt(gallery, name):
    clip = speech("cori", "enrol")[: 4 * RATE]
    assert gallery.learn(clip, RATE)
    gallery.enroll(name, clip, RATE, force=True)
    later = {each: [kept.kind for kept in gallery.recordings(each)[1:]] for each in NAMES}
    assert later == {each: [] for each in NAMES} | {name: ["correction"]}


def test_the_right_correction_undoes_a_wrong_one_but_no_enrolment(gallery):
    clip = clips("john")[0]
    before = scores(gallery, clip)
    gallery.enroll("cori", clip, RATE, force=True)
    with pytest.warns(EarmarkWarning, match="moved from 'cori'"):
        gallery.enroll("john", clip, RATE, force=True)
    np.testing.assert_allclose(scores(gallery, clip)[:, 0], before[:, 0], atol=1e-6)
    with pytest.warns(EarmarkWarning, match="already enrolled as 'cori'.* their recording 1"):
        gallery.enroll("john", recording("cori", "enrol"), force=True)
    assert [each.id for each in gallery.recordings("cori")] == [1]


@pytest.mark.parametrize("step", [1, -1], ids=["after", "before"])
def test_nobody_who_cuts_in_is_learnt(gallery, step):
    gallery.remove("ljspeech")
    own, visitor = speech("cori", "enrol")[: 15 * RATE // 4], speech("ljspeech", "probe")[RATE // 2 : 7 * RATE // 4]
    both = np.concatenate([own, visitor][::step])
    assert Gallery.open(gallery.path, stranger_rate=0.005).identify(both, RATE).speaker == "cori"
    assert gallery.learn(both, RATE) is None
    assert gallery.learn(own, RATE)


def test_an_export_restores_corrections_and_learnt_clips_as_they_were(gallery, tmp_path, run):
    first, second = NAMES[:2]
    gallery.enroll(first, speech(NAMES[2], "probe"), RATE, force=True)  # which screening would refuse
    assert gallery.learn(speech(second, "other")[: 4 * RATE], RATE)
    gallery.export(tmp_path / "backup")
    for _ in range(2):
        assert run("enroll", tmp_path / "new.earmark", "--from", tmp_path / "backup")[0] == 0
    with Gallery.open(tmp_path / "new.earmark") as restored:
        for name in NAMES:
            assert [each.kind for each in restored.recordings(name)] == [each.kind for each in gallery.recordings(name)]
            found, expected = (each.identify(speech(name, "probe"), RATE) for each in (restored, gallery))
            assert dict(found.candidates) == pytest.approx(dict(expected.candidates), abs=1e-4)


def test_a_long_recording_is_no_correction_whatever_its_name(gallery, tmp_path):
    soundfile.write(misnamed := tmp_path / "000001-correction.flac", speech(NAMES[1], "enrol"), RATE)
    with pytest.warns(EarmarkWarning, match="not the short clip that its name says"):
        done = gallery.enroll(NAMES[0], [recording(NAMES[0], "other"), misnamed])
    assert (done.left_out, len(done.recordings)) == ((str(misnamed),), 1)
