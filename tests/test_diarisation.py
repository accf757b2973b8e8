"""Naming the turns of a recording, from Python and from the command line."""

import subprocess
import sys
import tracemalloc
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import speech
from hypothesis import given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm

import earmark
from earmark import Candidate, Reason, Result
from earmark.diarisation import DiarisationError, Turn, format_rttm, name_speakers, read_rttm, speech_by_speaker
from earmark.diarisation.assignment import Claim, decide_jointly
from earmark.diarisation.excerpts import excerpts
from earmark.diarisation.turns import Span, clearest_spans, rivals

RATE = 16_000
TURNS = [Turn(0, 3, "A"), Turn(3, 6, "B"), Turn(6, 9, "C"), Turn(9, 12, "A")]
NAMED = ["ljspeech", "john", "cori", "ljspeech"]

seeded = settings(derandomize=True, max_examples=100, deadline=None)
random_turns = st.lists(
    st.builds(
        lambda start, length, speaker: Turn(start / 4, (start + length) / 4, speaker),
        *(st.integers(0, 40), st.integers(0, 12), st.sampled_from("ABCD")),
    ),
    max_size=10,
)


@pytest.fixture(scope="module")
def meeting():
    """What `TURNS` describes."""
    first, john, cori = (speech(name, "other") for name in NAMED[:3])
    return np.concatenate([first[: 3 * RATE], john[: 3 * RATE], cori[: 3 * RATE], first[3 * RATE : 6 * RATE]])


@pytest.fixture
def files(meeting, tmp_path):
    """Saves the meeting, and these turns or this text: (audio, RTTM)."""

    def save(turns):
        soundfile.write(audio := tmp_path / "talk.wav", meeting, RATE)
        (rttm := tmp_path / "talk.rttm").write_bytes(
            (turns if isinstance(turns, str) else format_rttm(turns, "talk")).encode()
        )
        return audio, rttm

    return save


def annotation(turns):
    made = Annotation("talk")
    for track, turn in enumerate(turns):
        made[Segment(turn.start, turn.end), track] = turn.speaker
    return made


def speakers(turns):
    return [turn.speaker for turn in turns]


def renamed(names):
    return [replace(turn, speaker=name) for turn, name in zip(TURNS, names, strict=True)]


def test_an_annotation_comes_back_with_names_and_the_same_times(gallery, meeting):
    given = annotation(TURNS)
    naming = name_speakers(gallery, meeting, given, RATE)
    assert list(naming.diarisation.itertracks(True)) == list(annotation(renamed(NAMED)).itertracks(True))
    assert naming.diarisation.uri == "talk" and given.labels() == ["A", "B", "C"]
    assert naming.results["B"].confidence == naming.turns[1].confidence > 0.5
    assert naming.results["A"].conditions.seconds > 4, "both turns are pooled"


def test_a_diariser_that_is_no_plugin_is_refused(gallery, meeting):
    with pytest.raises(earmark.ArgumentError, match="not a dict"):
        earmark.diarisation.label_recording(gallery, meeting, RATE, diariser={})


def test_a_stranger_keeps_their_label(gallery, meeting):
    gallery.remove("john")
    naming = name_speakers(gallery, meeting, renamed([0, 1, 2, 0]), RATE)
    assert speakers(naming.diarisation) == ["ljspeech", 1, "cori", "ljspeech"]
    assert naming.results[1].reason is Reason.UNKNOWN and naming.turns[1].confidence is None


@pytest.mark.parametrize("label", ["cori", "Cori"])
def test_a_stranger_labelled_with_someone_elses_name_is_not_merged_with_them(gallery, meeting, label):
    gallery.remove("john")
    naming = name_speakers(gallery, meeting, renamed(["A", label, "C", "A"]), RATE)
    assert speakers(naming.turns) == ["ljspeech", f"{label}?", "cori", "ljspeech"]


@pytest.mark.parametrize(("second_start", "times_named"), [(4, 2), (3.98, 2), (3.9, 2), (3.5, 1)])
def test_two_clusters_share_a_name_unless_they_talk_at_once(gallery, second_start, times_named):
    turns = [Turn(0, 4, "A"), Turn(second_start, 7, "B")]
    found = speakers(name_speakers(gallery, speech("john", "other"), turns, RATE).turns)
    assert found.count("john") == times_named


def test_overlapped_speech_is_left_out_where_there_is_enough_without_it(gallery):
    quiet, loud = speech("cori", "other")[: 2 * RATE], 20 * speech("john", "enrol")[: 15 * RATE]
    naming = name_speakers(gallery, np.append(quiet, loud), [Turn(0, 17, "A"), Turn(2, 17, "B")], RATE)
    assert speakers(naming.turns) == ["cori", "john"]
    assert naming.results["A"].conditions.seconds <= 2


def test_each_turn_can_be_named_by_itself(gallery, meeting):
    naming = name_speakers(gallery, meeting, renamed("AAAA"), RATE, each_turn=True)
    assert speakers(naming.turns) == [naming.results[index].speaker for index in range(4)] == NAMED


@dataclass
class Output:
    """The fields of pyannote's `DiarizeOutput`; test_pyannote.py has the real one."""

    speaker_diarization: Annotation
    exclusive_speaker_diarization: Annotation
    speaker_embeddings: np.ndarray


@pytest.mark.parametrize("each_turn", [False, True])
def test_all_parts_of_a_pipelines_output_follow_the_names(gallery, meeting, each_turn):
    turns = renamed("ABCD")
    exclusive = [replace(turn, start=turn.start + 1) for turn in turns]
    given = Output(annotation(turns), annotation(exclusive), np.eye(4))
    named = name_speakers(gallery, meeting, given, RATE, each_turn=each_turn).diarisation
    expected = annotation([replace(turn, speaker=name) for turn, name in zip(exclusive, NAMED, strict=True)])
    assert named.exclusive_speaker_diarization == expected
    assert named.speaker_diarization.labels() == ["cori", "john", "ljspeech"]
    assert named.speaker_embeddings.tolist() == [[0, 0, 1, 0], [0, 1, 0, 0], [0.5, 0, 0, 0.5]]
    assert given.speaker_diarization.labels() == list("ABCD")


def test_nothing_to_name_gives_an_empty_result_of_the_same_type(gallery, meeting):
    empty = Output(Annotation(), Annotation(), np.zeros((0, 4)))
    assert name_speakers(gallery, meeting, empty, RATE).diarisation.speaker_embeddings.shape == (0, 4)
    with pytest.raises(DiarisationError, match=r"str is not a diarisation.*read_rttm"):
        name_speakers(gallery, meeting, "talk.rttm", RATE)


def test_memory_does_not_grow_with_the_recording(gallery):
    audio = np.tile(speech("john", "enrol"), 10)
    gallery.identify(audio[:RATE], RATE)

    def peak(seconds):
        turns = [Turn(start, start + 0.1, start % 3) for start in range(0, seconds, 5)]
        tracemalloc.start()
        name_speakers(gallery, audio[: seconds * RATE], turns, RATE)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(220) < peak(80) + 3e6, "the 140 s between them are 9 MB"


@seeded
@given(random_turns)
def test_solo_speech_and_rivals_agree_with_pyannote(turns):
    theirs = annotation(turns)
    spans, found = clearest_spans(turns, speakers(turns), 0), rivals(turns, speakers(turns))
    for label in theirs.labels():
        own, others = theirs.label_timeline(label).support(), theirs.subset([label], invert=True)
        ours = Timeline([Segment(start, end) for start, end, owner in spans if owner == label])
        assert ours.support() == own.extrude(others.get_timeline()).support()
        assert found[label] == set(others.crop(own).labels())


@seeded
@given(random_turns, st.integers(1000, 200_000))
def test_excerpts_hold_exactly_the_samples_of_the_turns_whatever_the_blocks(turns, block):
    audio = np.arange(11 * RATE)
    spans = clearest_spans(turns, speakers(turns), np.inf)
    found = dict(excerpts(np.split(audio, range(block, len(audio), block)), spans))
    for speaker in set(speakers(turns)):
        wanted = np.zeros(len(audio), bool)
        for turn in turns:
            wanted[int(turn.start * RATE) : int(turn.end * RATE)] |= turn.speaker == speaker
        np.testing.assert_array_equal(found.get(speaker, []), audio[wanted])


def test_a_long_turn_comes_in_pieces():
    pieces = [len(samples) for _, samples in excerpts([np.zeros(10 * RATE)] * 5, [Span(0, 50, "A")])]
    assert pieces == [20 * RATE, 20 * RATE, 10 * RATE]


def claim(presence=1.0, **odds):
    """Odds are against a stranger."""
    total = (1 + sum(odds.values())) / presence
    ranked = sorted((Candidate(name, each / total) for name, each in odds.items()), key=lambda each: -each.probability)
    speaker = ranked[0].name if ranked[0].probability > 0.5 else None
    return Claim(Result(speaker, None if speaker else Reason.UNKNOWN, ranked[0].probability, ranked), presence)


def test_the_voice_with_no_other_choice_takes_the_name_and_its_rival_the_next():
    claims = {"A": claim(ann=100, bea=90), "B": claim(ann=50, bea=0.1)}
    results = decide_jointly(claims, {"A": {"B"}, "B": {"A"}}, lambda confidence: confidence > 0.5)
    assert (results["A"].speaker, results["B"].speaker) == ("bea", "ann")
    assert results["A"].confidence == pytest.approx(90 / 91)


def test_a_rival_whose_next_choice_is_ignored_gets_no_name():
    claims = {"A": claim(ann=100, robot=90), "B": claim(ann=50, robot=0.1)}
    result = decide_jointly(claims, {"A": {"B"}, "B": {"A"}}, lambda confidence: confidence > 0.5, {"robot"})["A"]
    assert (result.speaker, result.reason) == (None, Reason.IGNORED)


def test_the_likeness_of_the_voice_settles_a_dispute_and_not_its_clearness():
    claims = {"double": claim(1.0, ann=1e3), "ann": claim(0.99, ann=1e8)}
    results = decide_jointly(claims, {"double": {"ann"}, "ann": {"double"}}, lambda confidence: confidence > 0.5)
    assert (results["ann"].speaker, results["double"].reason) == ("ann", Reason.UNKNOWN)


@seeded
@given(random_turns, st.integers(0, 1000))
def test_rivals_never_share_a_name_and_the_others_keep_theirs(turns, seed):
    rng, at_once = np.random.default_rng(seed), rivals(turns, range(len(turns)))
    claims = {owner: claim(**dict(zip("xyz", np.exp(rng.normal(2, 6, 3)), strict=True))) for owner in at_once}
    results = decide_jointly(claims, at_once, lambda confidence: confidence > 0.5)
    for owner, result in results.items():
        taken = {results[rival].speaker for rival in at_once[owner]} - {None}
        assert result.speaker not in taken
        assert claims[owner].result.speaker in {result.speaker, None, *taken}


def test_label_prints_rttm_with_names_and_leaves_the_rest_alone(gallery, files, run, tmp_path):
    gallery.rename("cori", "Zoë Li")
    turns = [TURNS[3], Turn(4, 4, "B"), Turn(5, 5, "Z", channel="2"), Turn(0.0001, 3, "A"), *TURNS[1:3]]
    audio, rttm = files(turns)
    status, out, err = run("label", gallery.path, audio, "--rttm", rttm)
    assert status == 0 and "C: Zoë Li (" in err and "Z: (too short)" in err
    assert [line.split()[:7] for line in out.splitlines()] == [
        line.split()[:7] for line in rttm.read_text().splitlines()
    ]
    (named := tmp_path / "named.rttm").write_bytes(out.encode())
    assert speakers(read_rttm(named)["talk"]) == ["ljspeech", "john", "Z", "ljspeech", "john", "Zoë Li"]
    assert load_rttm(named)["talk"].labels() == ["Zoë%20Li", "john", "ljspeech"]


@pytest.mark.parametrize(
    ("last", "status", "message"),
    [
        (Turn(9, 12.9, "A"), 0, None),
        (Turn(9, 40, "A"), 0, r"line 4: a turn lasts until 40.00 s"),
        (Turn(40, 41, "A"), 1, r"line 4: a turn starts at 40.00 s"),
    ],
)
def test_turns_past_the_end_of_the_audio(enrolled, files, run, last, status, message):
    audio, rttm = files([*TURNS[:3], last])
    code, out, err = run("label", enrolled, audio, "--rttm", rttm)
    assert (code, out.count("ljspeech")) == (status, 0 if status else 2)
    assert message in err if message else "line" not in err


def test_an_empty_rttm_labels_nothing_and_enrols_nobody(enrolled, files, run, tmp_path):
    audio, rttm = files(";; silence\n")
    assert run("label", enrolled, audio, "--rttm", rttm) == (0, "", f"{rttm}: there are no turns to name\n")
    status, _, err = run("enroll", new := tmp_path / "new.earmark", "--rttm", rttm, audio)
    assert status == 1 and "nobody was enrolled" in err and not new.exists()


def test_enroll_takes_names_from_turns_and_skips_who_says_too_little(files, run, tmp_path):
    audio, rttm = files([Turn(0, 3, "Zoë Li"), Turn(3, 4.5, "john"), Turn(9, 12, "Zoë Li")])
    status, out, err = run("enroll", new := tmp_path / "new.earmark", "--rttm", rttm, audio)
    assert status == 0 and out.startswith("Zoë Li: ") and "skipped john" in err
    with earmark.Gallery.open(new) as gallery:
        assert gallery.speakers == ["Zoë Li"]
        assert gallery.identify(speech("ljspeech", "probe"), RATE).speaker == "Zoë Li"


def test_enroll_refuses_a_name_that_cannot_be_one_before_anyone_is_enrolled(files, run, tmp_path):
    audio, rttm = files(renamed(["A", "B\x1b[2J", "C", "A"]))
    status, _, err = run("enroll", new := tmp_path / "new.earmark", "--rttm", rttm, audio)
    assert status == 1 and "line 2: the name" in err and "\x1b" not in err and not new.exists()


def test_enrolment_speech_holds_no_overlap():
    audio = np.arange(5 * RATE, dtype=np.float32)
    found = speech_by_speaker(audio, [Turn(0, 4, "A"), Turn(1, 3, "B")], RATE)
    np.testing.assert_array_equal(found["A"], np.append(audio[:RATE], audio[3 * RATE : 4 * RATE]))
    assert not len(found["B"])


def talked_over(seconds_of_john, seconds_of_cori):
    """Each alone; then three times a second together: john 20 dB louder, cori 20 dB louder, and neither."""
    john, cori = (speech(name, "enrol") / speech(name, "enrol").std() for name in ("john", "cori"))
    his, hers = john[-5 * RATE :], cori[-5 * RATE :]
    together = [his[:RATE] + hers[:RATE] / 10, his[RATE : 2 * RATE] / 10 + hers[RATE : 2 * RATE], np.zeros(RATE)]
    start = seconds_of_john + seconds_of_cori
    turns = [Turn(0, seconds_of_john, "john"), Turn(seconds_of_john, start, "cori")]
    turns += [Turn(start + at, start + at + 1, name) for at in range(3) for name in ("john", "cori")]
    audio = np.concatenate([john[: int(seconds_of_john * RATE)], cori[: int(seconds_of_cori * RATE)], *together])
    return speech_by_speaker(audio, turns, RATE), together


def test_who_says_little_alone_gains_the_overlaps_in_which_their_voice_prevails():
    found, together = talked_over(4, 4)
    for name, piece in zip(("john", "cori"), together, strict=False):
        np.testing.assert_array_equal(found[name][4 * RATE :], piece)


@pytest.mark.parametrize(
    ("alone", "enrolled"),
    [((16, 4), [16, 5]), ((4, 2), [5, 2]), ((4, 0.5), [4, 0.5])],
    ids=["not who has plenty", "not who has too little", "not beside a voice that is unknown"],
)
def test_who_gains_no_overlap(alone, enrolled):
    assert [len(samples) / RATE for samples in talked_over(*alone)[0].values()] == enrolled


@pytest.mark.parametrize(
    "arguments",
    ["enroll g.earmark Ann a.wav --rttm t.rttm", "enroll g.earmark --rttm t.rttm", "label g a --rttm t --speakers 2"],
)
def test_options_that_do_not_go_together_are_wrong_usage(run, arguments):
    assert run(*arguments.split())[0] == 2


def test_without_pyannote_and_torch_only_its_pipeline_is_refused(enrolled, files):
    audio, rttm = files(TURNS)
    script = "import sys, earmark.cli; sys.modules.update(torch=None, pyannote=None); earmark.cli.main()"
    command = [sys.executable, "-c", script, "label", enrolled, audio]
    assert subprocess.check_output([*command, "--rttm", rttm], text=True).split()[7::10] == NAMED
    assert set(subprocess.check_output(command, text=True).split()[7::10]) == set(NAMED)
    refused = subprocess.run([*command, "--diariser", "pyannote"], capture_output=True, text=True)
    assert refused.returncode == 1 and refused.stderr.endswith("install earmark[pyannote]\n")


def test_the_meeting_example_runs():
    example = Path(__file__).parents[1] / "examples/name_a_meeting.py"
    lines = subprocess.check_output([sys.executable, example], text=True).splitlines()
    assert [line.partition(":")[0] for line in lines if line.startswith("[")] == ["[guest-1]", "[Zoë Li]", "[Cori]"]


def test_a_label_with_a_space_keeps_its_number_in_a_line_of_nine_fields(tmp_path):
    labels = "Speaker 1", "Speaker 2", "Ann 1"
    (rttm := tmp_path / "a.rttm").write_text("".join(f"SPEAKER a 1 0 1 <NA> <NA> {each} <NA>\n" for each in labels))
    assert speakers(read_rttm(rttm)["a"]) == ["Speaker 1", "Speaker 2", "Ann"]
