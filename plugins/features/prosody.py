"""The prosodic vector of Al-Qaderi et al., measured with Praat."""

from importlib import import_module
from types import ModuleType

import numpy as np
import soxr

from earmark import Clip, ConfigError, Feature
from earmark.arrays import Array
from earmark.audio.spectrum import FREQUENCIES

FIELDS = (
    *("f0_median", "f0_max", "f0_min", "hnr_mean", "hnr_deviation", "jitter", "shimmer", "f1", "f2", "f3"),
    *("centroid_mean", "flatness_mean", "entropy_mean", "centroid_deviation", "flatness_deviation"),
    "entropy_deviation",
)
# For what cannot be measured, as in a whisper: values between a woman's and a man's.
_NEUTRAL = np.array([160, 190, 135, 0, 0, 1e-4, 1, 500, 1500, 2600])
# At 8 kHz, in 20 ms steps and with one pitch track for all measures, Praat takes a quarter of its usual time.
_RATE = 8000
_STEP = 0.02
_PERIODS = (0.0001, 0.02, 1.3)  # Praat's defaults: shortest, longest, largest ratio of neighbours


class Prosody(Feature):
    """Pitch (Hz), HNR (dB), absolute jitter (s), shimmer (dB), formants (Hz) and spectral shape."""

    name = "prosody"
    output = "vector"

    def fetch(self) -> None:
        _parselmouth()  # a gallery is never made with a config that cannot run

    def extract(self, clip: Clip) -> Array:
        measured = _voice_measures(clip)
        return np.concatenate([np.where(np.isfinite(measured), measured, _NEUTRAL), _spectral_shape(clip.spectrum)])


def _parselmouth() -> ModuleType:
    """It is installed with earmark only where it has a wheel, since elsewhere it compiles all of Praat."""
    try:
        return import_module("parselmouth")
    except ImportError as error:
        raise ConfigError(
            "the feature `prosody`, which the preset `paper` uses, needs Praat; run `pip install praat-parselmouth`, "
            "which on ARM Linux needs a C++ compiler, or use the preset `default`"
        ) from error


def _voice_measures(clip: Clip) -> Array:
    parselmouth = _parselmouth()
    call = parselmouth.praat.call

    sound = parselmouth.Sound(soxr.resample(clip.samples, clip.sample_rate, _RATE).astype(float), _RATE)
    pitch = sound.to_pitch_ac(time_step=_STEP, pitch_floor=70, pitch_ceiling=500, voicing_threshold=0.35)
    track = pitch.selected_array
    voiced = track["frequency"] > 0
    if not voiced.any():
        return np.full(len(_NEUTRAL), np.nan)
    f0, periodic = track["frequency"][voiced], track["strength"][voiced].clip(1e-3, 1 - 1e-4)
    hnr = 10 * np.log10(periodic / (1 - periodic))  # Boersma's definition, from the autocorrelation
    pulses = call([sound, pitch], "To PointProcess (cc)")
    jitter = call(pulses, "Get jitter (local, absolute)", 0, 0, *_PERIODS)
    shimmer = call([sound, pulses], "Get shimmer (local_dB)", 0, 0, *_PERIODS, 1.6)
    formants = sound.to_formant_burg(time_step=_STEP, max_number_of_formants=4, maximum_formant=_RATE / 2)
    tracks = np.array([[formants.get_value_at_time(n, time) for time in pitch.xs()[voiced]] for n in (1, 2, 3)])
    medians = [np.median(found) if len(found := row[np.isfinite(row)]) else np.nan for row in tracks]
    return np.array([np.median(f0), f0.max(), f0.min(), hnr.mean(), hnr.std(), jitter, shimmer, *medians])


def _spectral_shape(spectrum: Array) -> Array:
    shares = (spectrum + 1e-10) / (spectrum + 1e-10).sum(1, keepdims=True)
    logs, bins = np.log(shares), spectrum.shape[1]
    by_frame = np.array([shares @ FREQUENCIES, bins * np.exp(logs.mean(1)), -(shares * logs).sum(1) / np.log(bins)])
    return np.concatenate([by_frame.mean(1), by_frame.std(1)])
