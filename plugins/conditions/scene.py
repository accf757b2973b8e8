"""Blind estimates of speech, SNR and the character of the noise."""

import numpy as np
from pydantic import BaseModel

from earmark import Clip, ConditionEstimator, Hearing
from earmark.arrays import Array, sigmoid
from earmark.plugins.networks.runtime import CLEAN_SNR_DB, FRAMES_PER_STEP, NETWORKS, Network, mel_powers_of, windows

_GROUPS = np.repeat(np.eye(10, dtype=np.float32), 8, axis=0)  # mel bands, eight at a time
# The network doubts where speech begins and ends, and would so understate that anyone speaks at all.
_SHARPNESS = 1.35


class SceneEstimator(ConditionEstimator):
    """A tiny network finds speech and its SNR; the spectrum under the speech describes the noise."""

    name = "scene"

    def __init__(self, options: BaseModel | None = None) -> None:
        super().__init__(options)
        self.network = Network(NETWORKS / "scene.onnx")

    def fingerprint(self) -> str:
        return self.network.digest

    def estimate(self, clip: Clip, pause: Clip | None = None) -> Hearing:
        powers = mel_powers_of(clip)
        log_odds, snr_by_step = np.concatenate([self.network(window) for window in windows(powers, 320)], 1)
        spoken = sigmoid(_SHARPNESS * log_odds)
        snr_db = 10 * float(snr_by_step @ (shares := spoken + 1e-6)) / float(shares.sum())
        speech = spoken.repeat(FRAMES_PER_STEP)[: len(powers)]
        if pause is not None and pause.level and pause.seconds >= 0.2:
            powers, snr_db = mel_powers_of(pause), _measured_snr(clip, speech, pause)
        snr_db = min(snr_db, CLEAN_SNR_DB)
        return Hearing(speech, snr_db, noise_signature(powers, snr_db))


def _measured_snr(clip: Clip, speech: Array, pause: Clip) -> float:
    """What the clip holds above the pause's power is speech, and it is there for part of the time."""
    excess = ((clip.level / pause.level) ** 2 - 1) / max(float(speech.mean()), 0.2)
    return 10 * float(np.log10(max(excess, 0.1)))


def noise_signature(powers: Array, snr_db: float) -> Array:
    """Eleven numbers in dB: the shape of the floor in ten bands, low to high, and the SNR."""
    bands, signature = powers @ _GROUPS, np.empty(_GROUPS.shape[1] + 1)
    bands.sort(0)
    floor = 10 * np.log10(bands[len(bands) // 6] + (1e-8 * float(bands.sum()) / bands.size + 1e-20))
    signature[:-1], signature[-1] = floor - float(floor.sum()) / len(floor), snr_db
    return signature
