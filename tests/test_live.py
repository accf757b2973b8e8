"""Live audio: the listener, its sources, `earmark listen` and the robot example."""

import io
import json
import runpy
import signal
import subprocess
import sys
import tracemalloc
import types
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import soxr
from conftest import speech

import earmark
from earmark import AudioError, Reason
from earmark.audio import acoustics
from earmark.cli.listen import _until_interrupted
from earmark.live import Listener, Stage, microphone, sources
from earmark.live.sources import raw_pcm
from earmark.live.utterance import Step, Utterance, foreground

RATE = 16_000
SCRIPT = (("john", 1.5), ("cori", 5.0), ("ljspeech", 8.5))


def noise(seconds, level, make=acoustics.pink_noise):
    samples = make(int(seconds * RATE), np.random.default_rng(0))
    return level * samples / samples.std()


@cache
def conversation():
    """Each voice of `SCRIPT` says about 2 s at its time, 20 dB above the noise. 16-bit."""
    sound = noise(12.5, 200)
    for name, start in SCRIPT:
        words = speech(name, "probe")
        sound[int(start * RATE) :][: len(words)] += 2000 * words / words.std()
    return sound.astype(np.int16)


def answers(events):
    return [event for event in events if event.stage is Stage.ENDED]


def names(events):
    return [event.result.speaker for event in answers(events)]


def test_each_utterance_begins_is_guessed_at_and_ends(gallery):
    listener, timed = Listener(gallery, RATE), []
    for number, chunk in enumerate(conversation().reshape(-1, 160), 1):
        timed += [(number / 100, event) for event in listener.feed(chunk)]
    assert listener.finish() == []

    for name, start in SCRIPT:
        times, events = zip(*(pair for pair in timed if abs(pair[1].start - start) < 0.4), strict=True)
        end = start + len(speech(name, "probe")) / RATE
        assert [event.stage for event in events] == ["began", *["guess"] * (len(events) - 2), "ended"]
        assert len(events) >= 4 and 0.4 <= times[1] - events[0].start <= 0.8
        assert abs(events[-1].end - end) < 0.5 and times[-1] < end + 0.9
        assert events[-1].result.speaker == events[-2].result.candidates[0].name == name
    assert len(answers(event for _, event in timed)) == len(SCRIPT)


def test_a_command_over_a_television_is_an_utterance_of_its_own(gallery):
    gallery.remove("ljspeech")
    programme, command = speech("ljspeech", "enrol")[: 12 * RATE], speech("john", "probe")
    sound = programme / programme.std() * 10 ** (-15 / 20)
    sound[5 * RATE :][: len(command)] += command / command.std()
    events = list(Listener(gallery, RATE).listen([sound]))
    [named] = [event for event in answers(events) if event.result.speaker]
    assert named.result.speaker == "john"
    assert (named.start, named.end) == pytest.approx((5, 5 + len(command) / RATE), abs=0.6)
    stages = [event.stage for event in events if event.stage != "guess"]
    assert stages == ["began", "ended"] * (len(stages) // 2)


def test_the_quiet_ends_of_an_utterance_are_not_identified_and_its_own_pauses_are():
    decibels = [-15] * 5 + [0] * 8 + [-30] * 3 + [-4] * 8 + [-15] * 6
    steps = [Step(noise(0.1, 10 ** (each / 20)), 1600 * at, True, 0.0) for at, each in enumerate(decibels)]
    assert 1.9 <= len(foreground(Utterance(steps).audio)) / RATE <= 2.2


@pytest.mark.parametrize("order", [("cori", "john"), ("john", "cori"), ("cori", "ljspeech")])
def test_a_visitor_and_a_member_who_follow_without_a_pause_are_told_apart(gallery, order):
    gallery.remove("john")
    gallery.remove("ljspeech")
    parts = [speech(name, "other")[RATE // 2 : 3 * RATE] for name in order]
    heard = answers(Listener(gallery, RATE).listen([part / part.std() for part in parts]))
    assert [heard[0].result.speaker, heard[-1].result.speaker] == [name if name == "cori" else None for name in order]
    assert heard[-1].start == pytest.approx(2.5, abs=0.6)


def test_a_gallery_that_only_ignores_a_voice_is_heeded(tmp_path):
    with earmark.Gallery.create(tmp_path / "new.earmark") as gallery:
        gallery.ignore("the robot", speech("john", "other"), RATE)
        assert answers(Listener(gallery, RATE).listen([speech("john", "probe")]))[0].result.reason is Reason.IGNORED


@pytest.mark.parametrize(("rate", "channels"), [(16_000, 1), (44_100, 2), (8_000, 4)])
def test_the_chunking_changes_nothing(gallery, rate, channels):
    mono, rng = soxr.resample(conversation()[: 7 * RATE], RATE, rate), np.random.default_rng(rate)
    audio = np.column_stack([np.roll(mono, 40 * channel) // (1 + channel) for channel in range(channels)])
    whole = list(Listener(gallery, rate, channels).listen([audio]))
    assert len(answers(whole)) == 2

    edges = np.cumsum(rng.choice([0, 1, 2, 3, 333, 1024, 9001], 2000))
    as_bytes = map(bytes, np.split(np.frombuffer(audio.tobytes(), np.uint8), edges))
    for chunks in np.split(audio, edges), as_bytes:
        assert list(Listener(gallery, rate, channels).listen(chunks)) == whole


def test_a_buffer_that_the_sound_card_reuses_is_copied(gallery):
    def reused(buffer):
        for chunk in conversation().reshape(-1, len(buffer)):
            buffer[:] = chunk
            yield buffer

    expected = list(Listener(gallery, RATE).listen([conversation()]))
    assert list(Listener(gallery, RATE).listen(reused(np.zeros(2000, np.int16)))) == expected


@pytest.mark.parametrize("level", [0, 1])
def test_silence_and_steady_noise_give_no_events(gallery, level):
    assert list(Listener(gallery, RATE).listen([noise(10, level)])) == []


@pytest.mark.parametrize("snr_db", [0, 10, 20])
def test_the_pauses_give_the_snr_even_after_the_noise_has_changed_and_a_door_has_banged(gallery, snr_db):
    words = speech("john", "probe")
    sound = np.append(noise(3, 0.1), noise(8, 1, acoustics.white_noise))
    sound[int(5.5 * RATE) :][:800] *= 50
    sound[7 * RATE :][: len(words)] += 10 ** (snr_db / 20) * words / words.std()
    heard = answers(Listener(gallery, RATE).listen([sound]))[-1].result.conditions
    assert heard.snr_db == pytest.approx(snr_db + 1, abs=2.5), "a little more while speaking than on average"
    assert heard.noise == "white" or snr_db == 20


def test_the_noise_is_judged_from_the_pauses_and_not_from_the_utterance(gallery):
    words = speech("john", "probe")
    sound = np.append(noise(3, 0.3, acoustics.white_noise), words / words.std())  # 10 dB, and then no noise at all
    heard = answers(Listener(gallery, RATE).listen([sound]))[-1].result.conditions
    assert heard.snr_db < 14 < 20 < gallery.identify(words, RATE).conditions.snr_db and heard.noise == "white"


def test_finishing_ends_the_utterance_under_way_and_the_stream_may_go_on(gallery):
    listener = Listener(gallery, RATE)
    assert names(listener.feed(conversation()[:50_001])) == []
    assert names(listener.finish()) == ["john"] and listener.finish() == []
    assert names(listener.listen([conversation()[4 * RATE :]])) == ["cori", "ljspeech"]


def test_a_monologue_is_answered_in_parts_and_in_flat_memory(gallery):
    listener, held = Listener(gallery, RATE, pause_seconds=5), []
    tracemalloc.start()
    for _ in range(5):
        ended = answers(listener.feed(speech("cori", "enrol")[: 15 * RATE]))
        assert all(event.end - event.start < 15.01 and event.result.speaker == "cori" for event in ended)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert ended and held[-1] < held[1] + 1.5e6, "the 45 s between them are 2.9 MB"


def test_it_starts_with_an_empty_gallery_and_follows_an_enrolment(tmp_path):
    with earmark.Gallery.create(tmp_path / "new.earmark") as gallery:
        listener = Listener(gallery, RATE)
        heard = answers(listener.feed(np.pad(speech("john", "other"), RATE)))
        assert {event.result.reason for event in heard} == {Reason.UNKNOWN}
        gallery.enroll("John", [event.audio for event in heard], RATE)
        assert names(listener.feed(np.pad(speech("john", "probe"), RATE))) == ["John"]


@pytest.mark.parametrize(
    ("settings", "chunk", "cause"),
    [
        ({"sample_rate": 16}, [], "sample rate of 16"),
        ({"channels": 0}, [], "channels must be"),
        ({"pause_seconds": 0}, [], "pause that ends"),
        ({}, np.zeros((512, 2)), "pass channels=2"),
        ({}, np.full(RATE, np.nan), "NaN"),
        ({}, "clip.wav", "not audio"),
    ],
)
def test_bad_input_is_refused(gallery, settings, chunk, cause):
    with pytest.raises(earmark.EarmarkError, match=cause):
        Listener(gallery, **{"sample_rate": RATE} | settings).feed(chunk)


@pytest.fixture
def listen(enrolled, run, monkeypatch):
    def listen(piped, *options):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        return run("listen", enrolled, *options)

    return listen


def test_listen_prints_a_line_for_each_utterance(listen):
    status, out, _ = listen(np.repeat(soxr.resample(conversation(), RATE, 48_000), 2), "--rate=48000", "--channels=2")
    assert status == 0 and [line.split()[4] for line in out.splitlines()] == ["john", "cori", "ljspeech"]


def test_listen_says_when_it_has_heard_nobody(listen):
    assert "No speech was heard" in listen(np.zeros(2 * RATE))[2]
    assert "No speech was heard" not in listen(conversation()[: 5 * RATE])[2]


@pytest.mark.parametrize("whole", ["talk.wav", bytes(100), np.zeros(100)], ids=["path", "bytes", "array"])
def test_a_listener_says_that_it_takes_chunks(gallery, whole):
    with pytest.raises(AudioError, match="takes chunks of samples"):
        list(Listener(gallery, RATE).listen(whole))


def test_on_a_terminal_the_line_is_rewritten_until_the_utterance_ends(listen, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    *drafts, final = listen(conversation()[: 5 * RATE])[1].split("\r\x1b[K")[1:]
    assert len(drafts) >= 3 and all(draft.endswith("...") for draft in drafts)
    assert "john" in final and final.endswith(")\n")


@pytest.mark.parametrize(("piped", "cause"), [(b"", "no audio arrived"), (b"RIFF....WAVE", "not raw samples")])
def test_listen_refuses_what_is_not_raw_audio(listen, piped, cause):
    status, out, err = listen(piped)
    assert (status, out) == (1, "") and cause in err


def test_events_arrive_while_the_pipe_is_open_and_ctrl_c_gives_the_last_answer(enrolled):
    script = "import signal, earmark.cli; signal.signal(signal.SIGINT, signal.default_int_handler); earmark.cli.main()"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script, "listen", enrolled, "--json"], **pipes) as process:
        process.stdin.write(conversation()[: int(3.4 * RATE)].tobytes())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["event"] for _ in range(3)] == ["began", "guess", "guess"]
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0 and b"Traceback" not in process.stderr.read()
        last = json.loads(process.stdout.readlines()[-1])
    assert (last["event"], last["candidates"][0]["name"]) == ("ended", "john")


def test_ctrl_c_waits_for_the_chunk_in_hand():
    worked = []
    for chunk in _until_interrupted([b"1", b"2"]):
        signal.raise_signal(signal.SIGINT)
        worked.append(chunk)
    assert worked == [b"1"]


@pytest.fixture
def sound_card(monkeypatch):
    """Stands in for sounddevice: a card that delivers `conversation` at once, and is then unplugged."""
    card = types.SimpleNamespace(PortAudioError=type("PortAudioError", (Exception,), {}), overflow=False, open=False)

    @contextmanager
    def stream(samplerate, blocksize, device, channels, dtype, *, callback):
        if device not in (None, 0):
            raise ValueError(f"No input device matching {device!r}")
        card.open = True
        for block in conversation().astype(dtype).reshape(-1, blocksize):
            callback(block.data, blocksize, None, types.SimpleNamespace(input_overflow=card.overflow))
        try:
            yield
        finally:
            card.open = False

    card.RawInputStream, card.query_devices = stream, lambda: [{"name": "USB mic", "max_input_channels": 1}]
    monkeypatch.setitem(sys.modules, "sounddevice", card)
    monkeypatch.setattr(sources, "_SILENT_SECONDS", 0.01)
    return card


def test_listen_reads_the_microphone_until_it_is_unplugged(listen, sound_card):
    status, out, err = listen(b"", "--device", "0")
    assert len(out.splitlines()) == 3 and not sound_card.open
    assert status == 1 and "stopped sending audio" in err


def test_lost_audio_is_a_warning(listen, sound_card):
    sound_card.overflow = True
    assert listen(b"", "--microphone")[2].count("audio was lost") == 1


def test_what_was_said_before_a_microphone_is_unplugged_is_enrolled(sound_card, run, tmp_path, monkeypatch):
    monkeypatch.setitem(globals(), "conversation", lambda: speech("cori", "enrol")[: 8 * RATE] * 10_000)
    status, out, err = run("enroll", tmp_path / "g", "cori", "--microphone")
    assert status == 0 and "stopped sending audio" in err and float(out.split()[1]) > 6


@pytest.mark.parametrize(("option", "cause"), [("--gender=x", "knows no gender"), ("--seconds=2", "raise --seconds")])
def test_nobody_talks_for_an_enrolment_that_will_be_refused(sound_card, run, tmp_path, option, cause):
    status, _, err = run("enroll", tmp_path / "g", "cori", "--microphone", option)
    assert status == 1 and cause in err and "Talk" not in err


def test_a_machine_without_a_microphone_says_so_before_anyone_talks(sound_card, run, tmp_path):
    sound_card.query_devices = list
    status, _, err = run("enroll", tmp_path / "g", "cori", "--device", "1")
    assert status == 1 and "none was found" in err and "Talk" not in err


def test_a_missing_microphone_or_extra_is_explained(sound_card, monkeypatch):
    with pytest.raises(AudioError, match=r"No input device matching 'headset'.*USB mic"):
        next(microphone(RATE, device="headset"))
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    with pytest.raises(AudioError, match=r"earmark\[microphone\]"):
        next(microphone(RATE))


def test_listen_learns_only_when_asked(gallery, run, monkeypatch):
    for options, learns in ([], False), (["--learn"], True):
        piped = (speech("john", "other") * 20_000).astype(np.int16).tobytes()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
        assert run("listen", gallery.path, *options)[0] == 0
        assert any(each.kind == "learnt" for each in gallery.recordings("john")) == learns


@pytest.fixture
def robot():
    return types.SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "examples/robot.py"))


def test_the_robot_ignores_itself_greets_whom_it_knows_and_stores_nothing_unasked(robot, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["robot.py"])
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    robot.main()
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "(That was my own voice.)" and "I do not know your voice" in lines[-1]
    assert [line for line in lines if line.startswith("Hello")] == ["Hello, Cori!"]


@pytest.mark.parametrize(("typed", "corrected"), [("yes", "john"), ("CORI", "cori"), ("no", None), ("", None)])
def test_the_robot_asks_when_unsure_and_takes_the_correction(robot, gallery, monkeypatch, capsys, typed, corrected):
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    unsure = earmark.Result(None, Reason.UNKNOWN, 0.5, [earmark.Candidate("john", 0.5)])
    robot.converse(gallery, iter([(unsure, speech(corrected or "john", "probe"))]))
    assert capsys.readouterr().out.startswith("Is that you, john?")
    found = [name for name in gallery.speakers if gallery.recordings(name)[-1].kind == "correction"]
    assert found == ([corrected] if corrected else [])


def test_the_robot_enrols_a_stranger_who_agrees(robot, gallery, monkeypatch):
    gallery.remove("john")
    monkeypatch.setattr(sys, "stdin", io.StringIO("John\n"))
    robot.converse(
        gallery, robot.utterances(gallery, [np.pad(speech("john", part), RATE) for part in ("probe", "enrol")])
    )
    assert gallery.identify(speech("john", "other"), RATE).speaker == "John"


def test_the_robot_enrols_only_the_voice_that_agreed(robot, gallery, monkeypatch):
    for name in ("john", "cori"):
        gallery.remove(name)
    monkeypatch.setattr(sys, "stdin", io.StringIO("John\n"))
    parts = ("john", "probe"), ("cori", "enrol"), ("john", "enrol")
    robot.converse(gallery, robot.utterances(gallery, [np.pad(speech(*part), RATE) for part in parts]))
    assert [gallery.identify(speech(name, "other"), RATE).speaker for name in ("john", "cori")] == ["John", None]


@pytest.mark.parametrize(("channels", "chunks"), [(1, np.ones((100, 2))), (np.int64(2), [np.ones((100, 1))])])
def test_frames_with_other_channels_are_refused(gallery, channels, chunks):
    with pytest.raises(earmark.AudioError, match=r"takes chunks|pass channels=1"):
        list(Listener(gallery, RATE, channels).listen(chunks))


def test_an_utterance_is_answered_although_its_source_fails(gallery):
    def failing():
        yield speech("john", "other")
        raise earmark.AudioError("pulled out")

    events = []
    with pytest.raises(earmark.AudioError, match="pulled out"):
        events.extend(Listener(gallery, RATE).listen(failing()))
    assert (events[-1].stage, events[-1].result.speaker) == (Stage.ENDED, "john")


def test_an_m4a_file_is_not_taken_for_samples():
    with pytest.raises(earmark.AudioError, match="this is an audio file"):
        next(raw_pcm(io.BytesIO(b"\0\0\0\x1cftypM4A "), "the pipe"))
