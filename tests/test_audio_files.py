"""Files as people really bring them: damaged, padded, joined, with gaps, or with several sound tracks."""

import io
import warnings
import wave

import numpy as np
import pytest
from av.stream import Disposition
from conftest import speech
from media import RATE, Track, encoded, muxed
from scipy import signal

from earmark import AudioError, EarmarkWarning
from earmark.audio.entrance import channel_count, read
from earmark.audio.timeline import Timeline

pytestmark = pytest.mark.filterwarnings("error::earmark.EarmarkWarning")

JOHN, CORI = (speech(name, "other")[RATE : 4 * RATE] / 2 for name in ("john", "cori"))
STREAMS = [("mp3", "libmp3lame"), ("adts", "aac"), ("ac3", "ac3"), ("mpegts", "aac"), ("ogg", "libopus")]
JOINABLE = [*STREAMS, ("wav", "pcm_s16le"), ("webm", "libopus")]


def time_of(words, heard):
    """When `words` begin in `heard`; None if they are not there."""
    match = signal.correlate(heard, words, "full", "fft")[len(words) - 1 :]
    at = int(match.argmax())
    likeness = match[at] / (np.linalg.norm(words) * np.linalg.norm(heard[at : at + len(words)]) + 1e-9)
    return at / RATE if likeness > 0.8 else None


def at(seconds, slack=0.1):
    return pytest.approx(seconds, abs=slack)


def read_quietly(data):
    with warnings.catch_warnings(action="ignore"):
        return read(data)


@pytest.mark.parametrize(
    ("container", "codec"),
    [("eac3", "eac3"), ("flv", "aac"), ("mp2", "mp2"), ("latm", "aac"), ("tta", "tta"), ("nut", "flac")],
)
def test_more_formats(container, codec):
    assert time_of(JOHN[RATE:-RATE], read(encoded(container, codec, JOHN))) == at(1)


@pytest.mark.parametrize(("container", "codec"), [*STREAMS, ("flac", "flac"), ("ipod", "aac")])
def test_damage_is_skipped_with_a_warning_and_the_clock_is_kept(container, codec):
    data = bytearray(encoded(container, codec, np.concatenate([JOHN, JOHN[::-1], CORI])))
    size = 3000 if container == "mpegts" else 800  # its demuxer drops damage unseen, so only the gap tells
    data[len(data) // 2 : len(data) // 2 + size] = bytes(size)
    with pytest.warns(EarmarkWarning, match=r"skipped at [345]\.\d s"):
        heard = read(data)
    assert (time_of(JOHN, heard), time_of(CORI, heard)) == (at(0), at(6, 0.15))


@pytest.mark.parametrize(("container", "codec"), [*JOINABLE, ("flac", "flac")])
def test_padding_and_tags_lose_nothing(container, codec):
    data = encoded(container, codec, JOHN)
    files = [data + bytes(30_000), data + b"TAG" + b"A title".ljust(125), data + b"APETAGEX" + bytes(24)]
    for file in files if container == "webm" else [*files, bytes(3000) + data]:
        assert time_of(JOHN[: -RATE // 10], read_quietly(file)) == at(0)


@pytest.mark.parametrize(("container", "codec"), JOINABLE)
@pytest.mark.parametrize("changed", [False, True], ids=["alike", "at another rate and in stereo"])
def test_joined_files(container, codec, changed):
    rate = {"libopus": 48_000}.get(codec, 32_000)
    second = (np.stack([CORI, CORI], 1), rate, "stereo") if changed else (CORI,)
    heard = read_quietly(encoded(container, codec, JOHN) + encoded(container, codec, *second))
    assert (time_of(JOHN, heard), time_of(CORI, heard), len(heard) / RATE) == (at(0), at(3, 0.15), at(6, 0.2))


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac"), ("adts", "aac")])
def test_a_short_last_packet(container, codec):
    with pytest.warns(EarmarkWarning, match="missing"):
        assert time_of(JOHN[: 2 * RATE], read(encoded(container, codec, JOHN)[:-101])) == at(0)


def test_tags_that_are_not_utf8():
    data = muxed("matroska", Track([(0, JOHN)], "flac", tags={"title": "caf#"}), tags={"artist": "caf#"})
    assert data.count(b"caf#") == 2
    assert time_of(JOHN, read(data.replace(b"caf#", b"caf\xe9"))) == 0


TIMED = [("webm", "libopus"), ("matroska", "flac"), ("mp4", "aac"), ("mpegts", "aac"), ("flv", "aac")]


@pytest.mark.parametrize(("container", "codec"), TIMED)
def test_a_gap_in_the_timestamps_is_silence(container, codec):
    pause = np.zeros(RATE // 2)
    data = muxed(container, Track([(0, np.append(JOHN, pause)), (16, np.append(pause, CORI))], codec))
    with pytest.warns(EarmarkWarning, match=r"skipped at 3\.\d s, about 12\.5 s in all"):
        heard = read(data)
    assert (time_of(JOHN, heard), time_of(CORI, heard)) == (at(0), at(16.5))


@pytest.mark.parametrize("container", ["matroska", "mp4", "mpegts", "flv"])
def test_sound_that_starts_after_the_picture(container):
    assert time_of(JOHN, read(muxed(container, Track([(2, JOHN)], "aac"), picture_seconds=5))) == at(2)


@pytest.mark.parametrize(("container", "codec"), [("mpegts", "aac"), ("ogg", "libopus"), ("webm", "libopus")])
def test_a_broadcast_starts_at_its_first_timestamp(container, codec):
    assert time_of(JOHN, read(muxed(container, Track([(5000, JOHN)], codec)))) == at(0)


@pytest.mark.parametrize(
    ("stamps", "gaps"),
    [
        ([0, 1.05, 1.95, 3], [0, 0, 0, 0]),
        ([0, 1, 900, 3, 4], [0] * 5),
        ([0, 1, -900, 3, 4], [0] * 5),
        ([0, 1, 0, 1, 4], [0, 0, 0, 0, 2]),
        ([0, 1, 50_000, 50_001], [0] * 4),
        ([0, 0.8, 1.8], [0, None, 0.8]),
    ],
    ids=["jitter", "one wild stamp", "one early stamp", "a new start", "a jump of hours", "an overlap"],
)
def test_the_timeline(stamps, gaps):
    timeline = Timeline(0.1)
    assert [timeline.place(1, *pair) for pair in zip(stamps, [*stamps[1:], None], strict=True)] == gaps


def film(john, cori):
    return muxed("matroska", Track([(0, JOHN)], "aac", **john), Track([(0, CORI)], "aac", **cori))


DEFAULT = {"disposition": Disposition.default}


@pytest.mark.parametrize(
    ("john", "cori", "played"),
    [
        ({}, DEFAULT, CORI),
        (DEFAULT, {}, JOHN),
        ({"tags": {"language": "eng"}}, {"tags": {"language": "fra"}}, JOHN),
        ({"disposition": Disposition.comment}, {}, CORI),
    ],
    ids=["default second", "default first", "two languages", "a commentary"],
)
def test_only_the_main_sound_track_is_heard(john, cori, played):
    heard = read(film(john, cori))
    start = round(time_of(played, heard) * RATE)
    assert np.corrcoef(played, heard[start : start + len(played)])[0, 1] > 0.98


@pytest.mark.parametrize("first", [{}, DEFAULT], ids=["unmarked", "as FFmpeg marks them"])
def test_a_person_per_sound_track(first):
    data = muxed("matroska", Track([(0, np.pad(JOHN, (0, 4 * RATE)))], "aac", **first), Track([(3.5, CORI)], "aac"))
    assert (time_of(JOHN, read(data)), time_of(CORI, read(data))) == (at(0), at(3.5))
    second = read(data, channel=1)
    assert (channel_count(data), time_of(JOHN, second), time_of(CORI, second)) == (2, None, at(3.5))
    with pytest.raises(AudioError, match="no channel 2"):
        read(data, channel=2)


def test_a_sound_track_is_heard_after_the_first_has_ended():
    heard = read(muxed("matroska", Track([(0, JOHN)], "aac", **DEFAULT), Track([(25, CORI)], "aac")))
    assert (time_of(JOHN, heard), time_of(CORI, heard)) == (at(0), at(25))


@pytest.mark.parametrize(("container", "codec"), [*JOINABLE, ("flac", "flac"), ("ipod", "aac"), ("flv", "aac")])
def test_any_damage_gives_audio_or_an_audio_error(container, codec):
    data, rng = np.frombuffer(encoded(container, codec, JOHN), np.uint8), np.random.default_rng(0)
    readable = 0
    for reach in [200, len(data)] * 10:
        damaged = data.copy()
        damaged[rng.integers(reach, size=4)] = rng.integers(256, size=4)
        try:
            readable += np.isfinite(read_quietly(damaged.tobytes())).all()
        except AudioError as error:
            assert str(error).startswith("the audio data: ")
    assert readable >= 5


def test_a_wav_file_whose_recorder_was_killed_is_heard_to_its_end():
    pcm = (JOHN * 32767).astype("<i2").tobytes()
    with wave.open(file := io.BytesIO(), "wb") as recorder:
        recorder.setparams((1, 2, RATE, 0, "NONE", ""))
        for part in pcm[:RATE], pcm[RATE:]:
            recorder.writeframesraw(part)
        unfinished = file.getvalue()
    assert unfinished != file.getvalue()
    with pytest.warns(EarmarkWarning, match="longer than its header says"):
        np.testing.assert_array_equal(read(unfinished), read(file.getvalue()))
    for start in b"ID3", b"\xff\xd8\xff\xe0", b"<?xpacket", b"_PMX\0\1\1\0":
        assert len(read(file.getvalue() + start + pcm)) == len(JOHN)
    assert len(read(file.getvalue() + b"\xff" * 9000)) == len(JOHN)
