"""Synthetic sounds that come and go like speech and are none: insects, birds, engines and music."""

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.spectrum import SAMPLE_RATE, to_samples


def insects(length: int, rng: Generator) -> Array:
    """Crickets, cicadas or frogs: a few callers, each a high carrier in pulses that are grouped into chirps."""
    time, chorus = np.arange(length) / SAMPLE_RATE, np.zeros(length)
    carrier_hz = rng.uniform(1800, 7400) if rng.random() < 0.8 else rng.uniform(500, 1800)
    pulse_rate, chirp_rate, duty = 8 * 12 ** rng.random(), 0.7 * 10 ** rng.random(), rng.uniform(0.15, 1.1)
    for _ in range(rng.integers(1, 6)):
        hz, phases = carrier_hz * rng.uniform(0.85, 1.07), rng.random(2)
        if rng.random() < 0.6:
            phase = 2 * np.pi * np.cumsum(hz * acoustics.swell(length, rng, per_second=40, depth_db=0.12)) / SAMPLE_RATE
            carrier = np.sin(phase) + rng.uniform(0, 0.3) * (2 * hz < 7800) * np.sin(2 * phase)
        else:
            band = acoustics.band_pass(
                acoustics.frequencies(length), hz / (width := rng.uniform(1.02, 1.4)), hz * width
            )
            carrier = acoustics.filtered(acoustics.white_noise(length, rng), band)
        pulses = np.sin(np.pi * (pulse_rate * rng.uniform(0.9, 1.1) * time + phases[0])) ** 2
        place = (chirp_rate * rng.uniform(0.8, 1.2) * time + phases[1]) % 1 / duty
        chirps = np.sin(np.pi * place.clip(0, 1)).clip(0) ** rng.uniform(0.2, 1)
        chorus += carrier / carrier.std() * pulses ** rng.uniform(0.3, 3) * chirps * 10 ** rng.uniform(-1, 0)
    return chorus.astype(np.float32)


def birds(length: int, rng: Generator) -> Array:
    """Songs of whistles, sweeps and trills. Each bird repeats a few syllables."""
    song = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        centre_hz, overtones = 900 * 7 ** rng.random(), float(rng.choice([0, 0, 0.1, 0.5]))
        syllables = [_syllable(centre_hz, overtones, rng) for _ in range(rng.integers(1, 5))]
        start, gap, gain = int(rng.integers(4000)), 200 * 25 ** rng.random(), 10 ** rng.uniform(-1, 0)
        while start < length:
            syllable = acoustics.any_of(syllables, rng)[: length - start]
            song[start : start + len(syllable)] += gain * syllable
            start += len(syllable) + int(gap * rng.uniform(0.7, 1.3) + (rng.random() < 0.1) * rng.uniform(0, 12_000))
    return song.astype(np.float32)


def _syllable(centre_hz: float, overtones: float, rng: Generator) -> Array:
    place = np.linspace(0, 1, int(400 * 16 ** rng.random()))
    contour = np.interp(place, np.linspace(0, 1, 4), rng.normal(0, rng.uniform(0.05, 0.4), 4))
    trill = rng.choice([0, 0, 0.05, 0.15]) * np.sin(2 * np.pi * rng.uniform(15, 120) * place * len(place) / SAMPLE_RATE)
    hz = (centre_hz * 2 ** (contour + trill)).clip(max=7800)
    phase = 2 * np.pi * np.cumsum(hz) / SAMPLE_RATE
    partials = sum(overtones**order * ((order + 1) * hz < 7900) * np.sin((order + 1) * phase) for order in range(4))
    return partials * np.sin(np.pi * place).clip(0) ** rng.uniform(0.3, 1.5)


def engine(length: int, rng: Generator) -> Array:
    """Firing pulses whose rate drifts or revs, through resonances that, unlike a mouth's, stay where they are."""
    rate = (
        15
        * 25 ** rng.random()
        * acoustics.swell(length, rng, per_second=rng.uniform(0.3, 3), depth_db=rng.uniform(0, 2.5))
    )
    pulses = np.diff(np.floor(np.cumsum(rate) / SAMPLE_RATE), prepend=0).astype(np.float32)
    pulses *= 1 + rng.uniform(0, 0.5) * acoustics.white_noise(length, rng)
    source = pulses / (pulses.std() + 1e-9) + 10 ** rng.uniform(-1.5, 0) * acoustics.white_noise(length, rng)
    hz = acoustics.frequencies(length)
    body = acoustics.random_colour(hz, rng, 10) * (hz > 20) / (hz + 200) ** rng.uniform(0, 1.5)
    return acoustics.filtered(source, body) * acoustics.swell(length, rng, per_second=2, depth_db=rng.uniform(0, 5))


def synthetic_music(length: int, rng: Generator) -> Array:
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
