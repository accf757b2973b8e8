"""The training speakers' recordings, without their pauses, and a copy of part of each through a codec."""

import io
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import soundfile
import soxr
from safetensors.numpy import load_file, save_file
from scipy import signal

from earmark.arrays import Array, widen
from earmark.audio import acoustics
from earmark.audio.codecs import TELEPHONE_CODECS, WIDEBAND_CODECS
from earmark.audio.entrance import read
from earmark.audio.spectrum import HOP, SAMPLE_RATE, loud_frames, to_samples
from recipes.data import Data

_CODED_SECONDS = 6


@dataclass(frozen=True)
class Session:
    speaker: int
    speech: Array
    coded: Array


def read_sessions(data: Data, cache: Path) -> list[Session]:
    """Coding takes minutes, so the arrays are kept in `cache`."""
    files = [(speaker, path) for speaker, paths in enumerate(data.files("train").values()) for path in paths]
    if not cache.exists():
        rooms = data.rooms
        jobs = (joblib.delayed(_prepare)(path, rooms[seed % len(rooms)], seed) for seed, (_, path) in enumerate(files))
        prepared = enumerate(joblib.Parallel(-1)(jobs))
        cache.parent.mkdir(parents=True, exist_ok=True)
        save_file({f"{number}.{kind}": pair[kind] for number, pair in prepared for kind in (0, 1)}, cache)
    arrays = load_file(cache)
    return [Session(speaker, arrays[f"{n}.0"], arrays[f"{n}.1"]) for n, (speaker, _) in enumerate(files)]


def _prepare(path: Path, room: Array, seed: int) -> tuple[Array, Array]:
    rng, recording = np.random.default_rng(seed), read(path)
    kept = np.repeat(widen(loud_frames(recording), 10), HOP)
    speech = recording[: len(kept)][kept]
    part = acoustics.excerpt(speech, min(len(speech), to_samples(_CODED_SECONDS)), rng)
    if rng.random() < 0.3:
        part = signal.fftconvolve(part, room)[: len(part)]
    part = acoustics.filtered(part, acoustics.random_colour(acoustics.frequencies(len(part)), rng, 3))
    part = acoustics.mix(part, acoustics.pink_noise(len(part), rng), rng.uniform(15, 50))
    codecs = (_gsm, _gsm, *TELEPHONE_CODECS, *TELEPHONE_CODECS, *WIDEBAND_CODECS)
    coded = codecs[rng.integers(len(codecs))](part)
    return (speech / speech.std()).astype(np.float16), (coded / coded.std()).astype(np.float16)


def _gsm(samples: Array) -> Array:
    """GSM 6.10, for which PyAV's wheels have no encoder."""
    narrow = soxr.resample(0.6 * samples / np.abs(samples).max(), SAMPLE_RATE, 8000)
    soundfile.write(buffer := io.BytesIO(), narrow, 8000, "GSM610", format="WAV")
    with soundfile.SoundFile(io.BytesIO(buffer.getvalue())) as sound:
        return soxr.resample(sound.read(len(narrow), "float32"), 8000, SAMPLE_RATE)
