"""Transcripts gain their speakers and lose nothing. FFmpeg's subtitle readers are the reference."""

import html
import io
import json
import re

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.diarisation import DiarisationError, Turn
from earmark.diarisation.transcripts import read_transcript
from earmark.diarisation.transcripts.transcript import speakers_during

TURNS = [Turn(0, 2, "Ann"), Turn(2, 5, "Zoë Li")]

SRT = """1
00:00:00,100 --> 00:00:01,900
<i>Good morning,</i>
all 12 of you.

2
00:00:01,800 --> 00:00:04,000 X1:10 X2:90 Y1:5 Y2:9
{\\an8}[laughs] a --> b

3
00:01:00,000 --> 00:01:02,000
[Music]
"""
VTT = """WEBVTT - minutes
Language: en

NOTE checked at 10:30

STYLE
::cue(b) { color: red }

opening
00:00.100 --> 00:01.900 align:left
Fish &amp; chips

00:00:02.100 --> 00:00:04.000
<v.loud SPEAKER_07>No.</v>
"""
WORDS = [
    {"word": "Room", "start": 0.5, "end": 1.0, "score": 0.9},
    {"word": "101"},
    {"word": "café", "start": 2.1, "end": 4.5, "score": 0.8, "speaker": "SPEAKER_01"},
]
WHISPERX = {"segments": [{"start": 0.5, "end": 4.5, "text": " Room 101 café", "words": WORDS}], "word_segments": WORDS}


@pytest.fixture
def named(tmp_path):
    def named(text, turns=TURNS):
        (path := tmp_path / "talk.txt").write_bytes(text.encode())
        return read_transcript(path).with_speakers(turns)

    return named


def shown(text, kind):
    """(start, duration, what FFmpeg makes of the text, with its markup as ASS) for each cue."""
    with av.open(io.BytesIO(text.encode()), format=kind) as file:
        packets = [packet for packet in file.demux() if packet.size]
        return [(each.pts, each.duration, each.decode()[0].ass.decode().split(",", 8)[8]) for each in packets]


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), str.rstrip])
def test_subtitles_change_in_their_speakers_alone(named, save):
    assert named(save(SRT)) == save(SRT.replace("<i>G", "[Ann]: <i>G").replace("[laughs]", "[Zoë Li]: [laughs]"))
    assert named(save(VTT)) == save(VTT.replace("Fish", "<v Ann>Fish").replace("SPEAKER_07", "Zoë Li"))


def test_cues_that_lack_an_empty_line_or_text_are_read(named):
    text = "1\n0:00:00.1 --> 0:00:01.0\n\n2\n0:00:01.0 --> 0:00:01.9\nYes\n3\n0:00:03.0-->0:00:04.0\n12\n"
    assert named(text) == text.replace("Yes", "[Ann]: Yes").replace("12\n", "[Zoë Li]: 12\n")


@pytest.mark.parametrize("label", ["[SPEAKER_00]: ", "SPEAKER_00: ", "[Speaker 2] ", "spk_1: ", " Speaker A: "])
def test_the_labels_of_diarisers_are_replaced_where_they_stand(named, label):
    for head in "1\n00:00:00,000 --> 00:00:01,000\n", "WEBVTT\n\n00:00.000 --> 00:01.000\n":
        assert named(f"{head}{label}Hello\n") == f"{head}[Ann]: Hello\n"


def test_a_webvtt_cue_is_named_by_word_where_words_have_times(named):
    head = "WEBVTT\n\n00:00.000 --> 00:04.000\n \n"
    text = f"{head}Is<00:01.000><c> it?</c><00:00:02.100><c> Yes</c>\n"
    assert named(text) == f"{head}<v Ann>Is<00:01.000><c> it?</c></v><00:00:02.100><v Zoë Li><c> Yes</c></v>\n"
    assert named(named(text)) == named(text)


@pytest.mark.parametrize(
    "text",
    [
        "WEBVTT\n\n00:00.000 --> 00:04.000\n<v A>Is it?</v>\n<v B>Yes.</v>\n",
        "WEBVTT\n\n00:00.000 --> 00:05.000\n[Ann]: Is it?\n[Zoë Li]: Yes.\n",
        "1\r\n00:00:00,000 --> 00:00:05,000\r\n[Ann]: Is it?\r\n[Zoë Li]: Yes.\r\n",
        "1\n00:00:00,000 --> 00:00:05,000\nIs it?\nSPEAKER_01: Yes.\n",
    ],
)
def test_two_voices_in_a_cue_without_times_are_left_alone(named, text):
    assert named(text) == text


@pytest.mark.parametrize("speaker", ["Ann", "guest-1"])
@pytest.mark.parametrize("caption", ["[Laughter]: ", "[inaudible]: "])
def test_the_caption_of_a_sound_is_no_label(named, caption, speaker):
    head = "1\n00:00:00,000 --> 00:00:01,000\n"
    assert named(f"{head}{caption}Well\n", [Turn(0, 1, speaker)]) == f"{head}[{speaker}]: {caption}Well\n"


@pytest.mark.parametrize("name", ["<b>Al</b>", "a --> b", "{\\an8}Al\\N", "R&D &lt;", "Al]: [x", "A\n\n9", "\\1"])
def test_a_name_stays_text(named, name):
    turns = [Turn(0, 2, name)]
    for text, kind in (SRT, "srt"), (VTT, "webvtt"):
        before, after = shown(text, kind), shown(once := named(text, turns), kind)
        assert [cue[:2] for cue in after] == [cue[:2] for cue in before]
        assert re.findall(r"\{.*?\}|\\N", after[0][2]) == re.findall(r"\{.*?\}|\\N", before[0][2])
        assert named(once) == named(text), "a second naming replaces the first"
    assert html.unescape(re.search("<v (.*?)>Fish", named(VTT, turns))[1]) == " ".join(name.split())
    assert json.loads(named(json.dumps(WHISPERX), turns))["word_segments"][0]["speaker"] == name


def test_whisperx_is_named_by_word(named):
    found = json.loads(named(json.dumps(WHISPERX)))
    expected = [word | {"speaker": name} for word, name in zip(WORDS, ["Ann", "Ann", "Zoë Li"], strict=True)]
    assert found["word_segments"] == found["segments"][0]["words"] == expected
    assert found["segments"][0]["speaker"] == "Zoë Li"


@pytest.mark.parametrize(
    "save",
    [
        json.dumps,
        lambda document: json.dumps(document, separators=(",", ":"), ensure_ascii=False),
        lambda document: "\ufeff" + json.dumps(document, indent="\t", ensure_ascii=False).replace("\n", "\r\n") + "\n",
    ],
)
def test_whispers_json_keeps_its_layout(named, save):
    segment = {"id": 0, "start": 2.5, "end": 4, "text": " Café\n", "tokens": [50364, 7], "avg_logprob": -0.312345678}
    document = {"text": " Café", "segments": [segment], "language": "fr"}
    assert named(save(document)) == save(document | {"segments": [segment | {"speaker": "Zoë Li"}]})
    assert named(save([segment])) == save([segment | {"speaker": "Zoë Li"}])


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("transcription", {"offsets": {"from": 0, "to": 1900}}, {"offsets": {"from": 2100, "to": 4000}}),
        ("chunks", {"timestamp": [0.0, 1.9]}, {"timestamp": [1.0, None], "text": "And so on. " * 6}),
    ],
    ids=["whisper.cpp", "Transformers"],
)
def test_the_json_of_other_whispers_is_named(named, key, first, second):
    found = json.loads(named(json.dumps({key: [first, second]})))
    assert found == {key: [first | {"speaker": "Ann"}, second | {"speaker": "Zoë Li"}]}


def test_a_last_chunk_without_an_end_lasts_only_as_long_as_its_words(tmp_path):
    (path := tmp_path / "talk.json").write_text('{"chunks": [{"timestamp": [24.5, null], "text": " See you then."}]}')
    [passage] = read_transcript(path).passages
    assert 24.5 < passage.end < 26


@pytest.mark.parametrize(
    "form",
    [
        "1\n00:00:00,100 --> 00:00:01,900\n[%s]: Hello.\n",
        "WEBVTT\n\n00:00.100 --> 00:01.900\n<v %s>Hello.</v>\n",
        "WEBVTT\n\n00:00.100 --> 00:01.900\n[%s]: Hello.\n",
        "WEBVTT\n\n00:00.100 --> 00:01.900\n<v %s>Hello, <00:01.000>you.</v>\n",
        '[{"start": 0, "end": 1, "speaker": "%s"}]',
    ],
)
def test_a_name_in_the_transcript_yields_to_a_name_but_not_to_a_number(named, form):
    for own, found, written in [
        ("Peter Jones", "guest-1", "Peter Jones"),
        ("Peter Jones", "SPEAKER_01-2", "Peter Jones"),
        ("Peter Jones", "Ann", "Ann"),
        ("R2D2", "guest-1", "R2D2"),
        *((label, "guest-1", "guest-1") for label in ("SPEAKER_00", "spk_1", "Speaker A", "Speaker?", "1", "B", "?")),
    ]:
        assert named(form % own, [Turn(0, 2, found)]) == form % written


def test_a_guests_words_take_the_name_that_their_segment_has(named):
    segments = [{"start": 0, "end": 1, "speaker": "Peter", "words": [{"word": "Hi", "start": 0, "end": 1}]}]
    assert json.loads(named(json.dumps(segments), [Turn(0, 2, "guest-1")]))[0]["words"][0]["speaker"] == "Peter"


def test_words_that_all_lack_times_follow_their_segment(named):
    segments = [{"start": 0, "end": 1, "words": [{"word": "101", "start": None, "speaker": "SPEAKER_00"}]}]
    assert json.loads(named(json.dumps(segments)))[0]["words"][0]["speaker"] == "Ann"


@pytest.mark.parametrize("text", ["", "\n", "WEBVTT\n", '{"text": "", "segments": []}'])
def test_a_transcript_of_silence_comes_back_as_it_was(named, text):
    assert named(text) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Good morning.\n", "it has no times"),
        (SRT.replace("01,800 -->", "01,800 \u2013>"), "line 7: .* is not a cue's times"),
        (SRT.replace("00:00:01,800", "00:00:01:20"), "line 7: .* is not a cue's times"),
        ('{"segments": [', "not valid JSON"),
        ('{"text": "Good morning."}', 'no "segments"'),
        ('{"segments": [{"from": 1}]}', 'no segment has a "start"'),
        ('{"segments": [{"start": "0:01", "end": 2}]}', r"segments\[0\]: its times are not numbers"),
        ('{"segments": [{"start": 1, "end": 2, "words": "a b"}]}', r"segments\[0\].words: not a list"),
    ],
)
def test_what_is_no_transcript_is_refused_with_its_place(named, text, cause):
    with pytest.raises(DiarisationError, match=f"talk.txt.*{cause}"):
        named(text)


stretch = st.tuples(st.integers(0, 40), st.integers(0, 12))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(stretch, st.sampled_from("ABC")), max_size=8), stretch)
def test_a_passage_goes_to_whoever_talks_most_in_it_or_else_beside_it(turns, passage):
    talking = {speaker: np.zeros(64, bool) for speaker in "ABC"}  # by quarter of a second, from -1 s
    for (start, length), speaker in turns:
        talking[speaker][4 + start : 4 + start + length] = True
    start, end = passage[0], sum(passage)
    inside = {speaker: row[4 + start : 4 + end].sum() for speaker, row in talking.items()}
    beside = {speaker: row[start : end + 8].sum() for speaker, row in talking.items()}
    turns = [Turn(times[0] / 4, sum(times) / 4, speaker) for times, speaker in turns]
    [found] = speakers_during([Turn(start / 4, end / 4, None)], turns)
    best = max((inside[speaker], beside[speaker]) for speaker in "ABC")
    assert (inside[found], beside[found]) == best if any(best) else found is None


CUE = "WEBVTT\n\n00:00.000 --> 00:10.000\n"


def renamed(tmp_path, text, *turns):
    (path := tmp_path / "transcript").write_text(text)
    return read_transcript(path).with_speakers([Turn(*turn) for turn in turns])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("<v Sam>Hi</v> <00:09.000><v Carol>there</v>", "<v Ann>Hi </v><00:09.000><v Carol>there</v>"),
        ("<v.loud Sam>Hi <00:01.000>there", "<v.loud Ann>Hi <00:01.000>there</v>"),
        ("<i>Hi <00:03.400>there</i>", "<v Ann><i>Hi </i></v><00:03.400><v Bob><i>there</i></v>"),
        ("[SPEAKER_00]: So<00:03.400> a<00:03.600> b", "[Ann]: So<00:03.400> a<00:03.600> b"),
        ("<v.loud A>Hi</v><00:03.400> there", "<v.loud Ann>Hi</v><00:03.400><v Bob> there</v>"),
        ("<ruby>a<rt>b</ruby><00:03.400>c", "<v Ann><ruby>a<rt>b</ruby></v><00:03.400><v Bob>c</v>"),
        ("SPEAKER_00:10 came", "[Ann]: 10 came"),
        ("Speaker 1:30 is late", "<v Ann>Speaker 1:30 is late"),
    ],
)
def test_a_cue_keeps_all_but_the_speakers_that_were_found(tmp_path, given, expected):
    assert renamed(tmp_path, CUE + given, (0, 3.4, "Ann"), (3.4, 4, "Bob")) == CUE + expected


@pytest.mark.parametrize("label", ["B", "1", "S1"])
def test_a_name_gives_way_to_a_bare_label_only_if_someone_is_enrolled_so(tmp_path, label):
    assert renamed(tmp_path, CUE + "<v Carol>Hi", (0, 9, label)) == CUE + "<v Carol>Hi"
    assert renamed(tmp_path, CUE + "<v Carol>Hi", (0, 9, label, 0.99)) == CUE + f"<v {label}>Hi"


def test_both_of_whisperxs_lists_give_a_word_one_speaker(tmp_path):
    words = [{"word": "In", "start": 0, "end": 1}, {"word": "2014"}, {"word": "it", "start": 5, "end": 6}]
    segments = [{"start": 0, "end": 1, "words": words[:1]}, {"start": 4, "end": 6, "words": words[1:]}]
    text = renamed(tmp_path, json.dumps({"segments": segments, "word_segments": words}), (0, 1, "Ann"), (4, 6, "Bob"))
    assert [word["speaker"] for word in json.loads(text)["word_segments"]] == ["Ann", "Bob", "Bob"]


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("<i>[SPEAKER_00]: Hello</i>", "<i>[Ann]: Hello</i>"),
        ('{\\an8}<font color="red"><b>SPEAKER_01: Hi', '{\\an8}<font color="red"><b>[Ann]: Hi'),
        ("<i>Hello</i>", "[Ann]: <i>Hello</i>"),
    ],
)
def test_a_label_inside_styling_is_replaced_there(tmp_path, given, named):
    (path := tmp_path / "a.srt").write_text(cue := f"1\n00:00:00,100 --> 00:00:01,900\n{given}\n")
    assert read_transcript(path).with_speakers(TURNS) == cue.replace(given, named)
