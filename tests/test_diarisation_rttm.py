"""Reading and writing RTTM, against pyannote's own reader and writer."""

import io
import unicodedata
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyannote.core import Annotation, Segment
from pyannote.database.util import load_rttm

from earmark.diarisation import DiarisationError, Turn, format_rttm, read_rttm
from earmark.diarisation.rttm import turns_for

CLEAN = "SPEAKER talk 1 0.500 2.000 <NA> <NA> Zoë <NA> <NA>\nSPEAKER talk 1 3.000 1.250 <NA> <NA> B <NA> <NA>\n"
TURNS = [Turn(0.5, 2.5, "Zoë"), Turn(3, 4.25, "B")]

names = st.text(min_size=1, max_size=12) | st.text('%20 "<NA>#;.1nanul', min_size=1, max_size=8)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("rttm") / "turns.rttm"

    def save(text):
        path.write_bytes(text.encode())
        return path

    return save


@settings(derandomize=True, max_examples=150, deadline=None)
@given(name=names, recording=names, start=st.floats(0, 1e4), seconds=st.floats(0.01, 100))
@example(name="Zoë de la Cruz", recording="team meeting", start=0, seconds=1)
@example(name="Nan", recording="NA", start=0, seconds=1)
@example(name="None", recording="007", start=1e-7, seconds=1)
@example(name="<NA>", recording='"a', start=0, seconds=1)
@example(name="a%20b\nSPEAKER", recording="\x1b[2J", start=0, seconds=1)
def test_any_name_survives_a_round_trip_and_pyannote_reads_the_line(saved, name, recording, start, seconds):
    name, recording = (unicodedata.normalize("NFC", text) for text in (name, recording))
    path = saved(text := format_rttm([Turn(start, start + seconds, name, 0.9)], recording))
    fields = text.split()
    assert text[:-1].isprintable() and len(fields) == 10

    (ours,) = read_rttm(path)[recording]
    ((segment, _, label),) = load_rttm(path)[fields[1]].itertracks(yield_label=True)
    assert (ours.speaker, label) == (name, fields[7])
    assert [ours.start, ours.end, *segment] == pytest.approx([start, start + seconds] * 2, abs=1e-8)


def test_ordinary_lines_are_written_as_pyannote_writes_them():
    annotation = Annotation("talk")
    for turn in TURNS:
        annotation[Segment(turn.start, turn.end)] = turn.speaker
    annotation.write_rttm(theirs := io.StringIO())
    assert format_rttm(TURNS, "talk") == theirs.getvalue() == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\ufeff"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").rstrip(),
        CLEAN.lower().replace("zoë", "Zoë").replace(" b ", " B "),
        unicodedata.normalize("NFD", CLEAN),
        f";; made by hand\n\n# twice\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown B <NA> <NA>\n{CLEAN}\n",
        CLEAN.replace("\n", " ;; checked\n"),
        CLEAN.replace("\n", " # checked\n"),
        CLEAN.replace(" <NA>\n", "\n"),
        CLEAN.replace(" <NA> <NA>\n", "\n"),
        CLEAN.replace("<NA> <NA>\n", "1 <NA>\n"),
        CLEAN.replace("<NA> <NA>\n", "0.75\n"),
        CLEAN.replace("0.500", "5e-1").replace("Zoë", '"Zoë"'),
    ],
)
def test_files_as_people_save_them_read_alike(saved, text):
    assert read_rttm(saved(text)) == {"talk": TURNS}


@pytest.mark.parametrize("name", ["Li Ming", "Speaker 1", "Agent #2", "100%", "50%ab"])
def test_a_name_typed_into_the_file_is_read_whole(saved, name):
    assert read_rttm(saved(CLEAN.replace("Zoë", name)))["talk"][0].speaker == name


@pytest.mark.parametrize("recording", ["team meeting", "talk 2", "2024 01 05 stand up", "Call A"])
def test_an_id_with_spaces_is_read_whole(saved, recording):
    for written in (recording, f'"{recording}"'):
        assert read_rttm(saved(CLEAN.replace("talk", written))) == {recording: TURNS}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("SPEAKER talk 1 0.5 2", "not a line of RTTM"),
        ("SPEEKER talk 1 0.5 2 <NA> <NA> A <NA> <NA>", "not a line of RTTM"),
        ("SPEAKER talk 1 0.5 2.5 2 <NA> <NA> A <NA> <NA>", "not a line of RTTM"),
        ("SPEAKER talk 1 0,5 2 <NA> <NA> A <NA> <NA>", "'0,5' is not a start"),
        ("SPEAKER talk 1 nan 2 <NA> <NA> A <NA> <NA>", "'nan' is not a start"),
        ("SPEAKER talk 1 5 -2 <NA> <NA> A <NA> <NA>", "'-2' is not a duration"),
        ("SPEAKER talk 1 1e999 2 <NA> <NA> A <NA> <NA>", "times in seconds"),
        ("SPEAKER talk 1 5 2 <NA> <NA> <NA> <NA> <NA>", "speaker is missing"),
        (CLEAN.replace("\n", ""), "speaker is missing"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(saved, line, cause):
    with pytest.raises(DiarisationError, match=rf"turns\.rttm, line 4: .*{cause}"):
        read_rttm(saved(f";; comment\n{CLEAN}{line}\n"))


def test_the_recording_is_the_only_one_or_the_one_named_like_the_audio(saved):
    assert turns_for(Path("other.wav"), saved(CLEAN)) == ("talk", TURNS)
    both = saved(format_rttm(TURNS[:1], "first") + CLEAN)
    assert turns_for(Path("talk.wav"), both) == turns_for(Path("first.wav"), both, "talk") == ("talk", TURNS)
    with pytest.raises(DiarisationError, match=r"line 2: a second recording.*first, talk"):
        turns_for(Path("other.wav"), both)
    with pytest.raises(DiarisationError, match="no recording 'third'"):
        turns_for(Path("talk.wav"), both, "third")


def test_an_annotation_is_written_as_its_turns_are():
    from pyannote.core import Annotation, Segment

    (annotation := Annotation())[Segment(1, 2.5)] = "Zoë Li"
    assert format_rttm(annotation, "talk") == format_rttm(iter([Turn(1, 2.5, "Zoë Li")]), "talk") != ""
