"""The built-in features, against librosa, SciPy, Praat and Kaldi."""

import re

import kaldi_native_fbank
import librosa
import numpy as np
import parselmouth
import pydantic
import pytest
import scipy.fft
import scipy.signal
import scipy.stats
from conftest import NAMES, speech
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

from earmark import Clip
from earmark.audio.spectrum import FREQUENCIES
from earmark.plugins.features import prosody
from earmark.plugins.features.cepstra import GFCC, MFCC, PFS, pfs_edges, with_deltas
from earmark.plugins.features.filterbanks import gammatone_filterbank, mel_filterbank
from earmark.plugins.features.kaldi import kaldi_fbank
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.plugins.networks.runtime import mel_powers

RATE = 16000


def made(feature, **options):
    return feature(feature.Options(**options))


@pytest.fixture
def clip():
    """Some noise keeps every band above the floors, which each library sets in its own way."""
    samples = speech("john", "probe")
    return Clip(samples + np.random.default_rng(0).normal(0, 0.2 * samples.std(), len(samples)))


def librosa_spectrum(clip):
    emphasised = scipy.signal.lfilter([1, -0.97], 1, clip.samples)
    emphasised[0] = 0
    return np.abs(librosa.stft(emphasised, n_fft=512, hop_length=160, window=np.hamming(512), center=False)) ** 2


def librosa_mel(bands, low_hz, high_hz):
    return librosa.filters.mel(sr=RATE, n_fft=512, n_mels=bands, fmin=low_hz, fmax=high_hz, htk=True, norm=None)


@pytest.mark.parametrize(("bands", "low_hz", "high_hz"), [(26, 0, 8000), (20, 300, 3400), (80, 40, 7600)])
def test_mel_filters_match_librosa(bands, low_hz, high_hz):
    ours = mel_filterbank(bands=bands, low_hz=low_hz, high_hz=high_hz)
    np.testing.assert_allclose(ours.T, librosa_mel(bands, low_hz, high_hz), atol=1e-5)


@pytest.mark.parametrize(("low_hz", "high_hz"), [(0, 8000), (300, 3400)])
def test_mfcc_matches_librosa(clip, low_hz, high_hz):
    expected = librosa.feature.mfcc(S=np.log(librosa_mel(26, low_hz, high_hz) @ librosa_spectrum(clip)), n_mfcc=13)
    ours = made(MFCC, bands=26, coefficients=12, low_hz=low_hz, high_hz=high_hz, deltas=False)(clip)
    np.testing.assert_allclose(ours, expected[1:].T, atol=0.05)


def test_deltas_match_librosa():
    frames = np.random.default_rng(0).normal(size=(30, 4))
    expected = librosa.feature.delta(frames, width=5, axis=0, mode="nearest")
    np.testing.assert_allclose(with_deltas(frames), np.hstack([frames, expected]), atol=1e-12)


def scipy_gammatones(centres):
    taps = [scipy.signal.gammatone(centre, "fir", numtaps=2048, fs=RATE)[0] for centre in centres]
    return np.abs([scipy.signal.freqz(each, worN=FREQUENCIES, fs=RATE)[1] for each in taps]) ** 2


def even_in_erb_rate(low_hz, high_hz, count):
    rates = np.linspace(*21.4 * np.log10(1 + 0.00437 * np.array([low_hz, high_hz])), count)
    return (10 ** (rates / 21.4) - 1) / 0.00437


def test_gammatone_filters_match_scipy():
    ours = gammatone_filterbank(bands=32, low_hz=100, high_hz=6000)
    np.testing.assert_allclose(ours.T, scipy_gammatones(even_in_erb_rate(100, 6000, 32)), atol=0.01)


def test_gfcc_is_the_dct_of_cube_roots(clip):
    amplitudes = np.sqrt(scipy_gammatones(even_in_erb_rate(100, 6000, 64)) @ librosa_spectrum(clip))
    expected = scipy.fft.dct(np.cbrt(amplitudes), norm="ortho", axis=0)[1:23].T
    ours = made(GFCC, bands=64, coefficients=22, low_hz=100, high_hz=6000, deltas=False)(clip)
    np.testing.assert_allclose(ours, expected, atol=0.02 * np.abs(expected).max())


def test_pfs_regions_of_the_published_setting_are_nearly_equal_in_mels():
    edges = pfs_edges(alpha=4, beta=1.6, low_hz=0, high_hz=4000)
    np.testing.assert_allclose(edges, librosa.mel_frequencies(5, fmin=0, fmax=4000, htk=True), atol=12)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(2, 8), st.floats(0.5, 3))
def test_each_pfs_region_is_beta_times_the_last(alpha, beta):
    edges = pfs_edges(alpha=alpha, beta=beta, low_hz=300, high_hz=3400)
    np.testing.assert_allclose(edges[[0, -1]], [300, 3400])
    np.testing.assert_allclose(np.diff(edges)[1:] / np.diff(edges)[:-1], [beta] * (alpha - 1))


def test_pfs_keeps_the_envelope_and_removes_the_pitch_ripple():
    pfs = made(PFS, low_hz=300, high_hz=3400, lifter_ms=4)
    envelope, ripple = (np.exp(2 * np.cos(2 * np.pi * FREQUENCIES / period))[None] for period in (2000, 120))
    assert np.ptp(pfs.compressed(envelope)) == pytest.approx(2, abs=0.1)
    assert np.ptp(pfs.compressed(ripple)) < 0.1


@pytest.mark.parametrize(
    ("feature", "options", "remedy"),
    [
        (MFCC, {"bands": 10, "coefficients": 10}, "fewer than bands"),
        (MFCC, {"bands": 200}, "lower bands"),
        (GFCC, {"low_hz": 3000, "high_hz": 3100}, "above low_hz"),
        (PFS, {"alpha": 5, "bands": 48}, "multiple of alpha"),
    ],
)
def test_useless_options_are_refused(feature, options, remedy):
    with pytest.raises(pydantic.ValidationError, match=remedy):
        made(feature, **options)


@pytest.mark.parametrize(("bands", "window"), [(80, "hamming"), (80, "povey"), (40, "povey")])
def test_kaldi_fbank_matches_kaldi(clip, bands, window):
    samples = np.pad(3000 * clip.samples + 50, (800, 0))  # an offset, and silence that meets the floor
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, bands
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(RATE, samples.tolist())
    kaldi.input_finished()
    expected = [kaldi.get_frame(index) for index in range(kaldi.num_frames_ready)]
    np.testing.assert_allclose(kaldi_fbank(samples, bands=bands, window=window), expected, atol=2e-3)


def measured(samples):
    return dict(zip(prosody.FIELDS, prosody.Prosody()(Clip(samples)), strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_prosody_agrees_with_praat_at_its_defaults(name):
    samples = speech(name, "other")
    ours, sound = measured(samples), parselmouth.Sound(samples.astype(float), RATE)
    pulses, periods = call(sound, "To PointProcess (periodic, cc)", 75, 600), (0, 0, 0.0001, 0.02, 1.3)
    pitch = sound.to_pitch()
    report = call([sound, pitch, pulses], "Voice report", 0, 0, 75, 600, 1.3, 1.6, 0.03, 0.45)
    assert ours["f0_median"] == pytest.approx(call(pitch, "Get quantile", 0, 0, 0.5, "Hertz"), rel=0.03)
    assert ours["hnr_mean"] == pytest.approx(float(re.findall(r"harmonics-to-noise ratio: (\S+)", report)[0]), abs=2)
    assert ours["jitter"] == pytest.approx(call(pulses, "Get jitter (local, absolute)", *periods), rel=0.3)
    assert ours["shimmer"] == pytest.approx(call([sound, pulses], "Get shimmer (local_dB)", *periods, 1.6), rel=0.3)


def test_prosody_finds_the_pitch_and_formants_of_a_made_vowel():
    vowel = (np.arange(RATE) % 128 == 0).astype(float)
    for hz, bandwidth in ((0, 100), (600, 80), (1400, 90), (2500, 120), (3500, 150)):
        pole = np.exp((-np.pi * bandwidth + 2j * np.pi * hz) / RATE)
        vowel = scipy.signal.lfilter([1], np.poly([pole, pole.conjugate()] if hz else [pole]).real, vowel)
    ours = measured(vowel)
    assert [ours[key] for key in ("f0_min", "f0_median", "f0_max")] == pytest.approx([125] * 3, rel=0.01)
    assert [ours[key] for key in ("f1", "f2", "f3")] == pytest.approx([600, 1400, 2500], rel=0.07)


def test_prosody_spectral_shape_matches_librosa(clip):
    ours, powers = measured(clip.samples), librosa_spectrum(clip)
    by_frame = {
        "centroid": librosa.feature.spectral_centroid(S=powers, sr=RATE),
        "flatness": librosa.feature.spectral_flatness(S=powers, power=1),
        "entropy": scipy.stats.entropy(powers, base=len(powers)),
    }
    for key, values in by_frame.items():
        assert (ours[f"{key}_mean"], ours[f"{key}_deviation"]) == pytest.approx((values.mean(), values.std()), rel=0.01)


def test_voice_embeddings_of_one_speaker_lie_closest():
    one, other = (
        np.array([VoiceEmbedding()(Clip(speech(name, part))) for name in NAMES]) for part in ("probe", "other")
    )
    np.testing.assert_allclose(np.linalg.norm(one, axis=1), 1, rtol=1e-4)
    assert (one @ other.T).argmax(1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("shape", [(0, 257), (47, 257), (3, 20, 257)])
def test_the_networks_mel_powers_are_the_whole_filterbanks(shape):
    spectrum = np.random.default_rng(0).random(shape, np.float32)
    whole = spectrum @ mel_filterbank(bands=80, low_hz=40, high_hz=7600)
    np.testing.assert_allclose(mel_powers(spectrum), whole, rtol=1e-5, strict=True)
