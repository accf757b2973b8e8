"""From a recording alone to names: the built-in diariser, split clusters, and `earmark label` with no RTTM."""

import io
import json
import subprocess
import sys
import tracemalloc
from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from conftest import speech
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.identification import IdentificationErrorRate

import earmark
from earmark.diarisation import Turn, format_rttm, label_recording, name_speakers
from earmark.plugins.diarisers import clustering
from earmark.plugins.diarisers.cells import Cells
from earmark.plugins.diarisers.resegmentation import best_path
from earmark.plugins.diarisers.section import Section

RATE = 16_000
SCRIPT = (("john", 0), ("cori", 0), ("ljspeech", 0), ("john", 1), ("ljspeech", 1), ("cori", 1))
TURNS = [Turn(3.5 * number, 3.5 * (number + 1), name) for number, (name, _) in enumerate(SCRIPT)]


@cache
def meeting():
    """`TURNS`, with no pause between them."""
    parts = [speech(name, "other")[: 7 * RATE].reshape(2, -1)[half] for name, half in SCRIPT]
    return np.concatenate([0.05 * part / part.std() for part in parts])


@pytest.fixture
def wav(tmp_path):
    soundfile.write(path := tmp_path / "talk.wav", meeting(), RATE)
    return path


def error_rate(truth, found, **renamed):
    reference, hypothesis = Annotation(), Annotation()
    for annotation, turns in (reference, truth), (hypothesis, found):
        for turn in turns:
            annotation[Segment(turn.start, turn.end)] = renamed.get(turn.speaker, turn.speaker)
    return IdentificationErrorRate()(reference, hypothesis, uem=Timeline([Segment(0, truth[-1].end)]))


def test_members_are_named_and_the_rest_become_guests_in_order(gallery):
    assert error_rate(TURNS, label_recording(gallery, meeting(), RATE).turns) < 0.15
    gallery.remove("john")
    gallery.remove("ljspeech")
    naming = label_recording(gallery, meeting(), RATE)
    assert error_rate(TURNS, naming.turns, john="guest-1", ljspeech="guest-2") < 0.15
    assert set(naming.strangers) == {"guest-1", "guest-2"} and naming.seconds == pytest.approx(21)


def test_a_guest_never_gets_a_label_that_someone_is_enrolled_under(gallery):
    gallery.remove("john")
    gallery.rename("cori", "guest-1")
    turns = label_recording(gallery, meeting(), RATE).turns
    assert error_rate(TURNS, turns, john="guest-2", cori="guest-1") < 0.15


def test_a_stream_that_can_be_read_only_once(gallery, wav):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    assert label_recording(gallery, Pipe(wav.read_bytes())).turns == label_recording(gallery, wav).turns


def test_speakers_keep_their_labels_from_section_to_section(gallery, monkeypatch):
    monkeypatch.setattr(clustering, "_SECTION_SECONDS", 20)
    gallery.remove("john")
    order = [(name, part) for part in range(3) for name in ("john", "cori", "ljspeech")]
    audio = np.concatenate([speech(name, "enrol")[: 21 * RATE].reshape(3, -1)[part] for name, part in order[::-1]])
    truth = [Turn(7 * number, 7 * (number + 1), name) for number, (name, _) in enumerate(order[::-1])]
    assert error_rate(truth, label_recording(gallery, audio, RATE).turns, john="guest-1") < 0.15


def test_memory_does_not_grow_with_the_recording(gallery, monkeypatch):
    monkeypatch.setattr(clustering, "_SECTION_SECONDS", 20)
    label_recording(gallery, meeting()[: 3 * RATE], RATE)

    def peak(laps):
        audio = np.tile(np.pad(meeting()[: 3 * RATE], (0, 17 * RATE)), laps)
        tracemalloc.start()
        label_recording(gallery, audio, RATE)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) < peak(8) + 5e6, "the 240 s between them are 15 MB"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 10_000), st.integers(1, 6), st.integers(1, 3))
def test_resegmentation_finds_the_best_of_all_paths(seed, cells, clusters):
    rng = np.random.default_rng(seed)
    scores, price = rng.normal(size=(cells, clusters)), rng.exponential()

    def worth(path):
        return scores[range(cells), path].sum() - price * np.count_nonzero(np.diff(path))

    assert worth(best_path(scores, price)) == pytest.approx(max(map(worth, product(range(clusters), repeat=cells))))


@pytest.mark.parametrize("shared", [0, 1, 5])
@pytest.mark.parametrize("speakers", [1, 4])
def test_voices_are_told_apart_whatever_they_all_share(speakers, shared):
    """Made-up embeddings: turns of 4 s, in which a voice is half as strong as the noise of a window."""
    rng, truth = np.random.default_rng(0), np.tile(np.arange(speakers).repeat(10), 5)
    room, voices, noise = (rng.standard_normal((rows, 64)) for rows in (1, speakers, len(truth)))
    starts = np.arange(len(truth)) * 6400
    cells = Cells(starts, starts + 6400, shared * room + 0.5 * voices[truth] + noise, np.ones(len(truth)))
    all_alike = SimpleNamespace(log_ratios=lambda first, second, *_: np.full((len(first), len(second)), 5))
    section = Section(earmark.Conversation(iter(()), all_alike), np.zeros(cells.ends[-1]), cells, 64, [])
    found = sorted((turn[0], number) for number, each in enumerate(section.clustered(0)) for turn in each.turns)
    assert len({number for _, number in found}) == speakers
    assert [start for start, _ in found] == pytest.approx(range(0, 80, 4) if speakers > 1 else [0], abs=0.5)


def clustered(**labels):
    return [Turn(turn.start, turn.end, labels[turn.speaker]) for turn in TURNS]


def test_a_cluster_of_two_people_is_split(gallery):
    turns = clustered(john="A", cori="B", ljspeech="B")
    naming = name_speakers(gallery, meeting(), turns, RATE)
    assert [turn.speaker for turn in naming.turns] == [name for name, _ in SCRIPT]
    assert set(naming.results) == {"A", "B", "B-2"}
    assert set(name_speakers(gallery, meeting(), turns, RATE, split=False).results) == {"A", "B"}


def test_a_guest_in_a_members_cluster_does_not_get_their_name_nor_anyones_label(gallery):
    gallery.remove("john")
    gallery.remove("ljspeech")
    turns = clustered(john="A-2", cori="A", ljspeech="A")[:4] + clustered(john="", cori="A", ljspeech="")[5:]
    found = [turn.speaker for turn in name_speakers(gallery, meeting(), turns, RATE).turns]
    assert found == ["A-2", "cori", "A-2-2", "A-2", "cori"]


def test_two_voices_never_share_a_name_even_if_nobody_is_taken_for_a_stranger(gallery):
    gallery.remove("ljspeech")
    gallery.remove("john")
    with earmark.Gallery.open(gallery.path, stranger_rate=1) as lenient:
        results = name_speakers(lenient, meeting(), clustered(john="A", cori="B", ljspeech="C"), RATE).results
    assert [results[cluster].speaker for cluster in "ABC"] == [None, "cori", None]


class Halves(earmark.Diariser):
    name = "halves"
    turns = ((3.5, 7, "late"), (0, 3.5, 7))

    def diarise(self, conversation):
        return self.turns


def test_a_plugins_text_labels_are_kept_and_its_numbers_become_guests(gallery):
    gallery.remove("john")
    gallery.remove("cori")
    turns = label_recording(gallery, meeting(), RATE, diariser=Halves()).turns
    assert turns == [Turn(0, 3.5, "guest-1"), Turn(3.5, 7, "late")]


@pytest.mark.parametrize("turns", [None, [(0, 1)], [(2, 1, 0)], [(0, np.nan, 0)], [(0, 1, None)], [("0", "1", 0)]])
def test_a_plugins_fault_names_it(gallery, monkeypatch, turns):
    monkeypatch.setattr(Halves, "turns", turns)
    with pytest.raises(earmark.PluginError, match="diariser 'halves'"):
        label_recording(gallery, meeting(), RATE, diariser=Halves())


def test_label_needs_nothing_but_a_recording(enrolled, wav, run):
    status, out, err = run("label", enrolled, wav)
    assert status == 0 and {line.split()[7] for line in out.splitlines()} == {"john", "cori", "ljspeech"}
    assert "john: 0:00:0" in err
    assert len({line.split()[7] for line in run("label", enrolled, wav, "--speakers", 1)[1].splitlines()}) == 1


@pytest.mark.parametrize("with_rttm", [False, True])
def test_label_prints_the_transcript_with_names(enrolled, wav, run, with_rttm):
    segments = [{"start": turn.start, "end": turn.end, "text": " Words."} for turn in TURNS]
    (transcript := wav.with_suffix(".json")).write_text(json.dumps({"segments": segments}))
    (rttm := wav.with_suffix(".rttm")).write_text(format_rttm(clustered(john="A", cori="B", ljspeech="C"), "talk"))
    status, out, _ = run("label", enrolled, wav, "--transcript", transcript, *["--rttm", rttm] * with_rttm)
    named = [segment | {"speaker": turn.speaker} for segment, turn in zip(segments, TURNS, strict=True)]
    assert (status, out) == (0, json.dumps({"segments": named}))


def test_the_transcript_of_another_recording_is_refused(enrolled, wav, run):
    (transcript := wav.with_suffix(".srt")).write_text("1\n00:01:00,000 --> 00:01:02,000\nGoodbye.\n")
    status, out, err = run("label", enrolled, wav, "--transcript", transcript)
    assert (status, out) == (1, "") and "talk.srt, line 2: a passage starts at 60.00 s" in err


def test_a_transcript_that_the_shell_has_emptied_is_a_failure(enrolled, wav):
    with (transcript := wav.with_suffix(".srt")).open("w") as out:
        command = [sys.executable, "-m", "earmark", "label", enrolled, wav, "--transcript", transcript]
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2 and "this very file" in done.stderr


def test_a_guests_label_is_not_enrolled_as_a_name(wav, run):
    turns = clustered(john="John", cori="guest-1", ljspeech="guest-2")
    (rttm := wav.with_suffix(".rttm")).write_text(format_rttm(turns, "talk"))
    assert "guest-1: that is nobody's name" in run("enroll", path := wav.with_name("g"), "--rttm", rttm, wav)[2]
    assert earmark.Gallery.open(path).speakers == ["John"]


def test_silence_has_no_turns(enrolled, wav, run):
    soundfile.write(wav, np.zeros(3 * RATE), RATE)
    assert run("label", enrolled, wav) == (0, "", f"{wav}: there are no turns to name\n")


def test_an_unknown_diariser_lists_the_choices(enrolled, wav, run):
    status, _, err = run("label", enrolled, wav, "--diariser", "best")
    assert status == 1 and "choose from clustering, pyannote" in err
