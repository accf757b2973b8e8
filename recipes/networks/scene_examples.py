"""Endless, seeded batches for the scene network: speech in noise, and sounds that are not speech."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array, widen
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.spectrum import HOP, SAMPLE_RATE, loud_frames, power_spectrum, to_samples
from earmark.plugins.networks.runtime import CLEAN_SNR_DB, FRAMES_PER_STEP, mel_powers

CUT_SECONDS = (0.3, 0.5, 0.5, 0.8, 1.0, 1.0, 2.0, 3.2)
BATCH = 64


class SceneExamples:
    """`examples[step]` is that step's batch: mel powers, and (speech, SNR) for every 40 ms."""

    def __init__(self, voices: Sequence[Array], noises: Sequence[Array], rooms: Sequence[Array], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.seed, self.voices = seed, voices
        self.spoken = [np.repeat(widen(loud_frames(voice), 3), HOP) for voice in voices]
        self.degrade = Augmenter(rng, voices, noises, rooms, variety=2 * len(voices))
        self.tunes = [_tune(to_samples(4), rng) for _ in range(2 * len(voices))]

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, step])
        length = to_samples(CUT_SECONDS[step % len(CUT_SECONDS)])
        powers, targets = zip(*(self._example(length, rng) for _ in range(BATCH)), strict=True)
        return np.stack(powers), np.stack(targets)

    def _example(self, length: int, rng: Generator) -> tuple[Array, Array]:
        sound, spoken = self._speech(length, rng) if rng.random() < 0.7 else self._other(length, rng)
        if (treatment := rng.random()) < 0.6:
            sound, snr_db = self.degrade(sound, rng)
        elif treatment < 0.75:  # speech that is barely there is the hardest to tell from none
            snr_db = rng.uniform(-7, 2)
            sound = acoustics.mix(sound, self.degrade.noise(length, rng), snr_db)
        else:
            sound, snr_db = sound / (sound.std() + 1e-9), np.inf
        if spoken.any():
            snr_db -= 10 * np.log10(spoken.mean())  # the ratio while speaking, whatever the pauses
        if rng.random() < 0.1:  # digital silence, as editors and noise gates leave
            gap = slice(*sorted(rng.integers(-length // 2, 3 * length // 2, 2).clip(0)))
            sound[gap], spoken[gap] = 0, False
        powers = mel_powers(power_spectrum(sound))
        speech = spoken[2 * HOP :: HOP][: len(powers) : FRAMES_PER_STEP]
        return powers, np.array([speech, np.full(len(speech), min(snr_db, CLEAN_SNR_DB))], np.float32)

    def _speech(self, length: int, rng: Generator) -> tuple[Array, Array]:
        who, speed = int(rng.integers(len(self.voices))), rng.choice([1, rng.uniform(0.8, 1.3)])
        span = int(length * speed) + 2
        places = (rng.integers(len(self.spoken[who])) + np.arange(span)) % len(self.spoken[who])
        sound = acoustics.at_speed(self.voices[who][places], speed)[:length]
        spoken = self.spoken[who][places[(np.arange(length) * speed).astype(int)]]
        if rng.random() < 0.4:  # the speech begins late or ends early
            pause = np.arange(length) < rng.uniform(0, 0.85) * length
            pause = pause[:: rng.choice([-1, 1])]
            sound[pause], spoken[pause] = 0, False
        if rng.random() < 0.05:
            sound = acoustics.mix(sound, self._other(length, rng)[0], rng.uniform(5, 30))
        if rng.random() < 0.2:
            sound = acoustics.mix(sound, self._rustle(length, rng), rng.uniform(12, 35))
        return sound, spoken

    def _other(self, length: int, rng: Generator) -> tuple[Array, Array]:
        if rng.random() < 0.4:
            sound = acoustics.excerpt(acoustics.any_of(self.tunes, rng), length, rng)
        else:
            sound = self._rustle(length, rng) if rng.random() < 0.3 else self.degrade.noise(length, rng)
        return sound, np.zeros(length, bool)

    def _rustle(self, length: int, rng: Generator) -> Array:
        """Bursts and knocks."""
        gain = acoustics.swell(length, rng, per_second=rng.uniform(3, 30), depth_db=rng.uniform(5, 20))
        return gain * self.degrade.noise(length, rng)


def _tune(length: int, rng: Generator) -> Array:
    """Synthetic music, beeps and sirens: up to four parts, each a run of notes in one timbre."""
    tune = np.zeros(length, np.float32)
    for _ in range(rng.integers(1, 5)):
        beat = to_samples(0.1 * 40 ** (rng.random() ** 2))
        time = np.arange(beat, dtype=np.float32) / SAMPLE_RATE
        partials = np.arange(1, rng.choice([1, 3, 6, 12, 30]) + 1, dtype=np.float32)
        timbre = partials ** -rng.uniform(0, 2) * 10 ** (rng.standard_normal(len(partials)) * rng.uniform(0, 0.4))
        envelope = np.exp(-time * rng.choice([0, 2, 6, 20])) * (time / rng.choice([0.001, 0.02, 0.08])).clip(0, 1)
        envelope *= time < time[-1] * rng.choice([0.5, 0.8, 1.1, 1.1])
        waver = 1 + rng.choice([0, 0, 0.005, 0.02]) * np.sin(2 * np.pi * rng.uniform(3, 8) * time)
        if len(partials) == 1 and rng.random() < 0.4:
            waver *= 2 ** (rng.uniform(-3, 3) * time / time[-1])
        tonic, drums = 55 * 2 ** rng.uniform(0, 5.5), rng.random() < 0.12
        for start in range(0, length, beat):
            pitch = tonic * 2 ** (rng.integers(-5, 8) / 12)
            phase = (2 * np.pi * pitch * np.cumsum(waver) / SAMPLE_RATE).astype(np.float32)
            note = (timbre * (partials * pitch < 7800)).astype(np.float32) @ np.sin(np.outer(partials, phase))
            if drums:
                note = note + acoustics.white_noise(beat, rng) * np.exp(-20 * time)
            tune[start : start + beat] += (note * envelope)[: length - start]
    return tune
