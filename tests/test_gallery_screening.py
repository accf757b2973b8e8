"""Recordings that are not the named person's alone."""

import numpy as np
import pytest
import soxr
from conftest import NAMES, recording, speech

from earmark import DiarisationError, EarmarkWarning, EnrolmentError, Gallery
from earmark.audio.places import Place
from earmark.diarisation import Turn, speech_by_speaker
from earmark.errors import collected_warnings
from earmark.gallery import screening
from earmark.names import spelt_alike

RATE = 16000
pytestmark = pytest.mark.filterwarnings("error::earmark.EarmarkWarning")


def conversation(seconds=5, turns=4):
    """john and cori in turn."""
    cuts = [
        speech(name, "enrol")[at * seconds * RATE :][: seconds * RATE]
        for at in range(turns // 2)
        for name in NAMES[1::-1]
    ]
    return np.concatenate([cut / cut.std() for cut in cuts])


@pytest.mark.parametrize("enrolled_too", [True, False])
def test_another_voice_is_refused_unless_vouched_for(gallery, enrolled_too):
    if not enrolled_too:
        gallery.remove("cori")
    with pytest.raises(EnrolmentError, match=r"cori-other\.opus: left out, as it .*like .*force=True"):
        gallery.enroll("john", recording("cori", "other"))
    assert len(gallery.recordings("john")) == 1
    gallery.enroll("john", recording("cori", "other"), force=True)
    assert len(gallery.recordings("john")) == 2


def test_the_odd_one_among_a_new_persons_recordings_is_left_out(run, tmp_path):
    files = [recording("cori", "other"), recording("john", "enrol"), recording("john", "other")]
    status, _, said = run("enroll", tmp_path / "g", "john", *files)
    assert status == 1 and "cori-other.opus: left out" in said
    assert [each.source for each in Gallery.open(tmp_path / "g").recordings("john")] == list(map(str, files[1:]))


@pytest.mark.parametrize("repeats", [1, 12])
def test_two_voices_are_refused(gallery, repeats):
    with pytest.raises(EnrolmentError, match="more than one voice"):
        gallery.enroll("both", np.tile(conversation(), repeats), RATE)
    assert gallery.speakers == list(NAMES)


def test_one_person_who_repeats_two_phrases_is_not_two_voices(gallery):
    phrases = speech("john", "other")[:40_000].reshape(2, -1)
    with collected_warnings():  # it may have doubts
        assert gallery.enroll("john", np.tile(phrases.ravel(), 5), RATE).left_out == ()


@pytest.mark.parametrize("name", NAMES)
def test_the_same_person_elsewhere_and_in_short_phrases_is_accepted(gallery, name):
    rng, later = np.random.default_rng(0), speech(name, "other")
    offered = [Place.room(rng)(later), Place.telephone(rng)(later), *np.array_split(Place.room(rng)(later), 4)]
    with collected_warnings():  # it may have doubts
        assert gallery.enroll(name, offered, RATE).left_out == ()


@pytest.mark.parametrize("slip", ["jonh", "Jöhn", "jon"])
def test_a_correction_under_a_mistyped_name_makes_no_second_person(gallery, slip):
    clip = Place.room(np.random.default_rng(0))(speech("john", "other"))[: 4 * RATE]
    with pytest.raises(EnrolmentError, match="to correct 'john', spell it so"):
        gallery.enroll(slip, clip, RATE, force=True)
    assert gallery.speakers == list(NAMES)
    with pytest.warns(EarmarkWarning, match="sounds like 'john'.*merge"):
        gallery.enroll(slip, clip, RATE)


def test_another_voice_may_have_a_similar_name(gallery):
    gallery.remove("cori")
    assert gallery.enroll("joan", speech("cori", "other")[: 5 * RATE], RATE, force=True).name == "joan"


@pytest.mark.parametrize(
    ("name", "meant"),
    [("ana", "Anna"), ("ZOE", "Zoë"), ("Tim", None), ("speaker 2", None), ("speakr 1", "speaker 1"), ("?", None)],
)
def test_names_are_alike_by_their_letters_and_not_by_their_numbers(name, meant):
    assert spelt_alike([name], ["Anna", "Zoë", "Tom", "speaker 1", "!"]).get(name) == meant


def test_a_second_name_for_a_voice_is_questioned(gallery):
    gallery.rebuild()  # which leaves no voiceprints
    with pytest.warns(EarmarkWarning, match="sounds like 'cori'.*merge"):
        gallery.enroll("Corinna", recording("cori", "other"))


def test_people_who_share_a_room_are_no_twins(tmp_path):
    gallery, room = Gallery.create(tmp_path / "g"), Place.room(np.random.default_rng(0))
    assert [gallery.enroll(name, room(speech(name, "other")), RATE).warnings for name in NAMES] == [()] * 3


def test_turns_that_do_not_follow_the_voices_are_refused():
    def turns(seconds):
        return [Turn(at * seconds, (at + 1) * seconds, "AB"[at % 2]) for at in range(20 // seconds)]

    assert list(speech_by_speaker(conversation(), turns(5), RATE)) == ["A", "B"]
    with pytest.raises(DiarisationError, match="do not fit"):
        speech_by_speaker(conversation(), turns(10), RATE)
    assert list(speech_by_speaker(conversation(), turns(10), RATE, force=True)) == ["A", "B"]


@pytest.mark.parametrize("is_new", [True, False])
def test_recordings_that_pass_one_by_one_are_judged_together(tmp_path, monkeypatch, is_new):
    monkeypatch.setattr(screening, "_odd_ones", lambda *_: [])  # as for voices more alike than these
    gallery = Gallery.create(tmp_path / "g")
    own, wrong = np.array_split(speech("cori", "enrol"), 5), np.array_split(speech("john", "enrol")[: 15 * RATE], 3)
    if not is_new:
        gallery.enroll("cori", recording("cori", "other"))  # less speech than the wrong ones have
    with collected_warnings():
        left_out = gallery.enroll("cori", [*wrong, *own[: 5 if is_new else 1]], RATE).left_out
    assert left_out == ("recording 1", "recording 2", "recording 3")


@pytest.mark.parametrize("rate", [RATE, 44_100])
def test_heavy_clipping_brings_a_warning(gallery, rate):
    samples = soxr.resample(speech("john", "other"), RATE, rate)
    with pytest.warns(EarmarkWarning, match="heavily clipped"):
        gallery.enroll("john", (samples / samples.std() * 1.5).clip(-1, 1), rate, force=True)


def test_a_backup_restores_people_with_like_names_and_voices(gallery, tmp_path, run):
    short = speech("cori", "other")[: 6 * RATE]
    with pytest.raises(EnrolmentError, match="sounds like 'cori'"):
        gallery.enroll("corie", short, RATE, force=True)
    with collected_warnings():
        gallery.enroll("corie", short, RATE)
        gallery.export(backup := tmp_path / "backup")
        assert run("enroll", tmp_path / "new", "--from", backup, "--force")[0] == 0
    assert set(Gallery.open(tmp_path / "new").speakers) == {*NAMES, "corie"}
    assert {path.stat().st_mode & 0o077 for path in [backup, *backup.rglob("*")]} == {0}
