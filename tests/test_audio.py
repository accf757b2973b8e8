"""Everyday audio: the same speech gets the same name however it arrives, and what is not speech gets none."""

import os
import socket
import threading

import av
import numpy as np
import pytest
import soundfile
import soxr
from conftest import speech
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import earmark
from earmark import AudioError, Clip, EnrolmentError, Reason, limits
from earmark.audio import acoustics
from earmark.audio.entrance import blocks, read
from earmark.audio.flac import from_flac, to_flac
from earmark.audio.spectrum import power_spectrum
from earmark.gallery.takes import to_pcm

RATE = 16000
JOHN = speech("john", "probe") * (0.5 / np.abs(speech("john", "probe")).max())


@pytest.fixture(scope="module")
def home(enrolled):
    with earmark.Gallery.open(enrolled) as gallery:
        yield gallery


def encode(path, codec, samples=JOHN, container=None, picture=False):
    with av.open(str(path), "w", format=container) as file:
        video = file.add_stream("mpeg4", 5, width=32, height=32) if picture else None
        if codec:
            stream = file.add_stream(codec, 48000, layout="mono")
            frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, 48000)[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
        if video:
            image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            file.mux([*video.encode(image), *video.encode(None)])
    return path


def wav_bytes(tmp_path):
    soundfile.write(tmp_path / "whole.wav", JOHN, RATE)
    return (tmp_path / "whole.wav").read_bytes()


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_any_rate(home, tmp_path, rate):
    samples = soxr.resample(JOHN, RATE, rate)
    soundfile.write(tmp_path / "clip.wav", samples, rate)
    assert home.identify(tmp_path / "clip.wav").speaker == home.identify(samples, rate).speaker == "john"


@pytest.mark.parametrize(
    ("extension", "subtype"),
    [
        *(("wav", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
        *(("aiff", "PCM_16"), ("flac", "PCM_24"), ("ogg", "VORBIS"), ("ogg", "OPUS"), ("mp3", "MPEG_LAYER_III")),
    ],
)
def test_decoding_agrees_with_libsndfile(home, tmp_path, extension, subtype):
    soundfile.write(path := tmp_path / f"clip.{extension}", JOHN, RATE, subtype)
    ours, theirs = read(path), soundfile.read(path)[0]
    assert abs(len(ours) - len(theirs)) < 400
    assert np.corrcoef(ours[:30000], theirs[:30000])[0, 1] > 0.95
    assert home.identify(path).speaker == "john"


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus"), ("a.aac", "aac")])
def test_phone_and_browser_formats(home, tmp_path, name, codec):
    assert home.identify(encode(tmp_path / name, codec)).speaker == "john"


def test_the_sound_track_of_a_video(home, tmp_path):
    assert home.identify(encode(tmp_path / "film.mp4", "aac", picture=True)).speaker == "john"
    with pytest.raises(AudioError, match=r"mute\.mp4.*no sound track"):
        home.identify(encode(tmp_path / "mute.mp4", None, picture=True))


def six_microphones():
    hiss = 0.002 * np.random.default_rng(0).standard_normal((len(JOHN), 6))
    return np.stack([np.roll(JOHN, 5 * place) for place in range(6)], 1) + hiss


FORMS = {
    "float64": lambda: JOHN.astype(float),
    "int16": lambda: (JOHN * 32767).astype(np.int16),
    "int32": lambda: (JOHN * 2**31).astype(np.int32),
    "uint8": lambda: (JOHN * 255 + 128).astype(np.uint8),
    "float scaled as integers": lambda: JOHN * 32767,
    "list": JOHN.tolist,
    "channels last": lambda: np.stack([JOHN, JOHN], 1),
    "channels first": lambda: np.stack([JOHN, JOHN]),
    "batch of one": lambda: JOHN[None, None],
    "dead channel": lambda: np.stack([0 * JOHN, JOHN], 1),
    "opposite phase": lambda: np.stack([JOHN, -JOHN], 1),
    "six microphones": six_microphones,
    "offset": lambda: JOHN + 0.4,
    "very quiet": lambda: JOHN * 1e-6,
    "clipped": lambda: (JOHN * 6).clip(-1, 1),
    "digital silence around": lambda: np.pad(JOHN, 30 * RATE),
    "room tone around": lambda: (x := np.pad(JOHN, 19 * RATE)) + np.random.default_rng(0).normal(0, 1e-3, len(x)),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array(home, form):
    result = home.identify(FORMS[form](), RATE)
    assert result.speaker == "john"
    assert result.conditions.seconds == pytest.approx(home.identify(JOHN, RATE).conditions.seconds, abs=0.5)


@pytest.mark.parametrize("form", ["dead channel", "opposite phase", "six microphones", "float scaled as integers"])
def test_any_form_of_file(home, tmp_path, form):
    soundfile.write(tmp_path / "clip.wav", FORMS[form](), RATE, "FLOAT")
    assert home.identify(tmp_path / "clip.wav").speaker == "john"


@pytest.mark.heavy
def test_torch_tensors(home):
    import torch

    assert home.identify(torch.tensor(JOHN[None], requires_grad=True), RATE).speaker == "john"


def test_both_ends_of_a_call_are_kept():
    near, far = np.pad(JOHN, (0, len(JOHN))), np.pad(JOHN[::-1], (len(JOHN), 0))
    np.testing.assert_allclose(read(np.stack([near, far]), RATE), near + far, atol=1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-100, 100))
def test_loudness_does_not_matter(home, decibels):
    noisy = JOHN[:9000] + np.random.default_rng(0).normal(0, 0.1, 9000)
    scaled = home.identify(noisy * 10 ** (decibels / 20), RATE)
    assert scaled.confidence == pytest.approx(home.identify(noisy, RATE).confidence, abs=1e-3)


@pytest.mark.parametrize("name", ["clip.mp3", "clip.WAV", "clip", "a [b] (c) 100%d é 声音.wav", "concat:a|b.wav"])
def test_the_name_of_a_file_does_not_matter(home, tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(wav_bytes(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert home.identify(name).speaker == "john"


@pytest.mark.parametrize("length", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_written_to_a_pipe(tmp_path, length):
    whole, unknown = wav_bytes(tmp_path), length.to_bytes(4, "little")
    (tmp_path / "piped.wav").write_bytes(whole[:4] + unknown + whole[8:40] + unknown + whole[44:])
    np.testing.assert_array_equal(read(tmp_path / "piped.wav"), read(tmp_path / "whole.wav"))


def test_a_wav_read_from_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[wav_bytes(tmp_path)], daemon=True).start()
    np.testing.assert_array_equal(read(pipe), read(tmp_path / "whole.wav"))


def music():
    time, notes = np.arange(RATE // 2) / RATE, []
    for root in (220, 196, 262, 175) * 4:
        chord = sum(signal.sawtooth(2 * np.pi * root * ratio * time) for ratio in (0.5, 1, 1.26, 1.5))
        notes.append(signal.lfilter(*signal.butter(2, 0.3), chord) * np.exp(-3 * time))
    return np.concatenate(notes)


NOT_SPEECH = {
    "silence": lambda: np.zeros(8 * RATE),
    "constant": lambda: np.full(8 * RATE, 0.3),
    "hiss": lambda: np.random.default_rng(0).standard_normal(8 * RATE),
    "rumble": lambda: signal.lfilter([1], [1, -0.99], np.random.default_rng(0).standard_normal(8 * RATE)),
    "tone": lambda: np.sin(2 * np.pi * 440 * np.arange(8 * RATE) / RATE),
    "hum": lambda: signal.square(2 * np.pi * 120 * np.arange(8 * RATE) / RATE),
    "sweep": lambda: signal.chirp(np.arange(8 * RATE) / RATE, 100, 8, 4000),
    "music": music,
}


@pytest.mark.parametrize("sound", NOT_SPEECH)
def test_what_is_not_speech_gets_no_name_and_cannot_be_enrolled(gallery, sound):
    samples = NOT_SPEECH[sound]()
    for result in (gallery.identify(samples, RATE), gallery.identify(samples[:RATE], RATE)):
        assert (result.speaker, result.reason, result.candidates, result.confidence) == (None, Reason.NO_SPEECH, [], 0)
    with pytest.raises(EnrolmentError, match="needs 3 s"):
        gallery.enroll("Nobody", samples, RATE)
    assert "Nobody" not in gallery.speakers


@pytest.mark.parametrize("seconds", [0.5, 1, 3])
def test_steady_noise_is_told_from_faint_speech(home, seconds):
    rng, length = np.random.default_rng(0), int(seconds * RATE)
    noises = [make(length, rng) for make in (acoustics.white_noise, acoustics.pink_noise) for _ in range(20)]
    talk = [acoustics.excerpt(speech("john", "other"), length, rng) for _ in noises]
    faint = [acoustics.mix(words, noise, -5) for words, noise in zip(talk, noises, strict=True)]
    heard = [np.mean([bool(home.identify(clip, RATE).candidates) for clip in clips]) for clips in (noises, faint)]
    assert heard[0] <= 0.05 and heard[1] >= 0.95


@pytest.mark.parametrize("length", [0, 1, 600, 3000])
def test_too_short(home, length):
    result = home.identify(JOHN[8000 : 8000 + length], RATE)
    assert (result.speaker, result.reason) == (None, Reason.TOO_SHORT)


@pytest.mark.parametrize("extension", ["wav", "aiff", "flac", "mp3", "m4a"])
def test_a_truncated_file(tmp_path, extension):
    path = tmp_path / f"cut.{extension}"
    encode(path, "aac") if extension == "m4a" else soundfile.write(path, JOHN, RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(AudioError, match=rf"cut\.{extension}: .*(truncated|damaged)"):
        read(path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "a folder"),
        (lambda path: path.touch(), "not audio"),
        (lambda path: path.write_text("shopping list\n" * 99), "not audio"),
        (lambda path: soundfile.write(path, np.zeros(0), RATE), "no audio"),
        (lambda path: soundfile.write(path, JOHN, 1), "sample rate of 1 "),
        (lambda path: soundfile.write(path, JOHN, 10**7), "sample rate of 10000000 "),
        (lambda path: soundfile.write(path, JOHN * np.nan, RATE, "FLOAT"), "NaN"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, make, message):
    make(tmp_path / "bad.wav")
    with pytest.raises(AudioError, match=rf"bad\.wav: .*{message}"):
        read(tmp_path / "bad.wav")


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (JOHN, None, "pass sample_rate="),
        (JOHN, 16, "sample rate of 16 "),
        (JOHN, "16000", "sample rate of '16000'"),
        (np.append(JOHN, [np.nan]), RATE, "NaN"),
        (np.append(JOHN, [np.inf]), RATE, "infinite"),
        (np.zeros((100, 2000)), RATE, "100 channels"),
        (np.zeros((2, 2, 2000)), RATE, "shape"),
        (JOHN.astype(complex), RATE, "not audio"),
        (None, RATE, "not audio"),
        (b"RIFF", RATE, "not audio"),
        ([[1, 2], [3]], RATE, "differ in length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_array(audio, rate, message):
    with pytest.raises(AudioError, match=message):
        read(audio, rate)


def test_the_limit_of_length(tmp_path, monkeypatch):
    wav_bytes(tmp_path)
    monkeypatch.setattr(limits, "HOURS", 1 / 3600)
    for audio in (JOHN, tmp_path / "whole.wav"):
        with pytest.raises(AudioError, match="longer than the limit"):
            read(audio, RATE)


def test_no_url_is_opened_and_no_playlist_followed(tmp_path, monkeypatch):
    wav_bytes(tmp_path)
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.wav"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n")
        (tmp_path / "b.wav").write_text("ffconcat version 1.0\nfile whole.wav\n")
        for source in (url, "a.m3u8", "b.wav"):
            with pytest.raises(AudioError):
                read(source)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_blocks_join_into_what_one_resampling_gives():
    samples = np.random.default_rng(0).standard_normal(700_000).astype(np.float32)
    pieces = list(blocks(samples, 44100, seconds=4))
    assert [len(piece) for piece in pieces[:-1]] == [4 * RATE] * 3
    np.testing.assert_allclose(np.concatenate(pieces), soxr.resample(samples, 44100, RATE), atol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(-32768, 32767), min_size=1, max_size=300))
def test_16_bit_audio_is_stored_losslessly(values):
    samples = np.array(values * 40, np.float32) / 32768
    stored = from_flac(to_flac(to_pcm(samples)), "test")
    gain = np.abs(stored).max() / np.abs(samples).max() if samples.any() else 1
    np.testing.assert_array_equal(stored, samples * gain)


def test_damage_to_stored_audio_is_never_skipped():
    flac, rng = to_flac(to_pcm(JOHN)), np.random.default_rng(0)
    flipped = [flac[:at] + bytes([flac[at] ^ 4]) + flac[at + 1 :] for at in rng.integers(9000, len(flac), 20)]
    for damaged in (*flipped, flac[:-1], flac[:-4000], flac[:20_000] + flac[26_000:], b""):
        with pytest.raises(AudioError, match="the gallery: damaged"):
            from_flac(damaged, "the gallery")


@pytest.mark.parametrize("length", [16_000, 16_032, 16_159])
@pytest.mark.parametrize("dropped", [slice(0, 30), slice(40, 70), slice(70, None)])
def test_part_of_a_clip_has_the_spectrum_of_its_samples_away_from_the_joint(length, dropped):
    clip = Clip(np.random.default_rng(0).standard_normal(length) * np.linspace(1, 9, length))
    kept = np.ones(len(clip.spectrum), bool)
    kept[dropped] = False
    part = clip.only(kept)
    expected = power_spectrum(part.samples)
    assert part.spectrum.shape == expected.shape
    assert np.count_nonzero(np.abs(part.spectrum - expected).sum(1) > 1e-3 * expected.sum(1)) <= 4
    assert np.mean(part.samples**2) == pytest.approx(1)


def test_the_spectrum_agrees_with_scipy():
    emphasised = signal.lfilter([1, -0.97], 1, JOHN)
    window = signal.windows.hamming(512)
    bins = signal.stft(emphasised, window=window, nperseg=512, noverlap=352, boundary=None, padded=False)[2]
    np.testing.assert_allclose(power_spectrum(JOHN)[1:], np.abs(bins.T[1:] * window.sum()) ** 2, rtol=1e-2, atol=1e-7)


@pytest.mark.filterwarnings("error")
def test_half_precision_samples_are_read_quietly():
    samples = np.linspace(-1, 1, 16_000, dtype=np.float16)
    np.testing.assert_array_equal(read(samples, 16_000), samples)


@pytest.mark.parametrize("shape", [(30, 1024), (100, 320), (30, 1024, 1)])
def test_a_list_of_chunks_is_not_mixed_as_channels(shape):
    chunks = list(np.resize(JOHN, shape))
    with pytest.raises(AudioError, match=r"np\.concatenate"):
        read(chunks, 16000)
    assert len(read([JOHN] * 4, 16000)) == len(JOHN)
