"""Synthetic noises, rooms, microphones and telephone lines. Signals run along the last axis."""

from collections.abc import Sequence

import numpy as np
import scipy  # it loads scipy.fft at first use, which a command that only identifies never waits for
import soxr
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE, to_samples

TELEPHONE_BAND = (300.0, 3400.0)


def frequencies(length: int) -> Array:
    return scipy.fft.rfftfreq(length, 1 / SAMPLE_RATE).astype(np.float32)


def filtered(samples: Array, response: Array) -> Array:
    """Apply a frequency response. It wraps round, as if the same sound had come before."""
    return scipy.fft.irfft(scipy.fft.rfft(samples) * response, samples.shape[-1]).astype(np.float32, copy=False)


def convolved(samples: Array, response: Array) -> Array:
    """Through an impulse response, less the delay before its peak and the tail after the end."""
    size, delay = scipy.fft.next_fast_len(len(samples) + len(response), real=True), int(np.abs(response).argmax())
    bins = scipy.fft.rfft(samples, size) * scipy.fft.rfft(response, size)
    return scipy.fft.irfft(bins, size)[delay : delay + len(samples)]


def band_pass(hz: Array, low_hz: float, high_hz: float, order: float = 6) -> Array:
    """The magnitude response of Butterworth high-pass and low-pass filters in series."""
    below, above = low_hz / np.maximum(hz, low_hz / 20), np.minimum(hz / high_hz, 20)
    return 1 / (np.sqrt(1 + below ** (2 * order)) * np.sqrt(1 + above ** (2 * order)))


def sampled_at(hz: Array, sample_rate: float) -> Array:
    """The response of a trip through a lower sample rate: flat, then nothing at all."""
    return ((0.5 - hz / sample_rate) / 0.04).clip(0, 1)


def random_colour(hz: Array, rng: Generator, depth_db: float) -> Array:
    """A smooth random response, as of an unknown microphone: broad tilts, smaller bumps."""
    knots, orders = np.linspace(0, 1, 96), np.arange(1, 25)
    ripples = np.cos(np.pi * np.outer(knots, orders) + rng.uniform(0, 2 * np.pi, len(orders)))
    decibels = depth_db * ripples @ (rng.standard_normal(len(orders)) / orders**0.8)
    knots_hz = 150 * ((SAMPLE_RATE / 2 / 150 + 1) ** knots - 1)
    return np.interp(hz, knots_hz, 10 ** (decibels / 20)).astype(np.float32)


def random_room(rng: Generator) -> Array:
    """An impulse response: the direct sound, a few reflections, and a tail whose treble dies first."""
    decay_s = 0.06 * 16 ** rng.random()
    time = np.arange(to_samples(0.6)) / SAMPLE_RATE
    hiss = white_noise(len(time), rng)
    bass = filtered(hiss, band_pass(frequencies(len(time)), 1, rng.uniform(800, 4000), 1))
    fading = 10 ** (-3 * time / decay_s)
    tail = bass * fading + (hiss - bass) * fading ** rng.uniform(1, 2.5)
    tail[: rng.integers(4, 160)] = 0
    tail[rng.integers(8, 480, 6)] += rng.standard_normal(6) * rng.uniform(0, 8)
    tail *= 10 ** (rng.uniform(-12, 12) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail.astype(np.float32)


def white_noise(length: int, rng: Generator) -> Array:
    return rng.standard_normal(length, dtype=np.float32)


def pink_noise(length: int, rng: Generator) -> Array:
    hz = frequencies(length)
    return filtered(white_noise(length, rng), band_pass(hz, 60, SAMPLE_RATE) / np.sqrt(hz + 1))


def swell(length: int, rng: Generator, *, per_second: float, depth_db: float) -> Array:
    """A gain that wanders at random."""
    knots = rng.standard_normal(int(length / SAMPLE_RATE * per_second) + 2) * depth_db / 20
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), 10**knots).astype(np.float32)


def street_noise(length: int, rng: Generator) -> Array:
    """Traffic, roughly: the rumble of engines under the roar of tyres, each coming and going."""
    hz = frequencies(length)
    engines = filtered(white_noise(length, rng), band_pass(hz, 40, rng.uniform(100, 300), 1))
    tyres = filtered(white_noise(length, rng), band_pass(hz, 500, rng.uniform(900, 1500), 1.5))
    layers = engines / engines.std(), rng.uniform(0.3, 1.2) * tyres / tyres.std()
    return np.sum([layer * swell(length, rng, per_second=1, depth_db=3) for layer in layers], 0)


def machine_noise(length: int, rng: Generator) -> Array:
    """Noise of any colour, steady or restless, at times with a motor's hum."""
    hz = frequencies(length)
    noise = white_noise(length, rng)
    if rng.random() < 0.3:
        noise[:: rng.integers(40, 330)] += rng.uniform(5, 40)
    noise = filtered(noise, random_colour(hz, rng, 8) * (hz > 30) / (hz + 100) ** rng.uniform(0, 1.2))
    return noise * swell(length, rng, per_second=rng.uniform(1, 20), depth_db=rng.uniform(0, 6))


def any_of(recordings: Sequence[Array], rng: Generator) -> Array:
    return recordings[int(rng.integers(len(recordings)))]


def excerpt(recording: Array, length: int, rng: Generator) -> Array:
    """A stretch from a random place; a recording that is too short is looped."""
    start = rng.integers(max(1, len(recording) - length + 1))
    return np.resize(recording[start : start + length], length).astype(np.float32, copy=False)


def at_speed(samples: Array, speed: float) -> Array:
    """Play faster or slower, which moves pitch and formants alike."""
    return soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE)


def babble(length: int, rng: Generator, voices: Sequence[Array]) -> Array:
    """A crowd in a room. Each talker is shifted in speed, so that one voice can make a crowd."""
    crowd = np.zeros(length, np.float32)
    for _ in range(rng.integers(3, 10)):
        speed = rng.uniform(0.65, 0.85) ** rng.choice([-1, 1])
        talker = excerpt(any_of(voices, rng), int(length * speed) + 2, rng)
        crowd += at_speed(talker, speed)[:length] * rng.uniform(0.4, 1) / (talker.std() + 1e-9)
    return filtered(crowd, scipy.fft.rfft(random_room(rng), length))


def mix(speech: Array, noise: Array, snr_db: float) -> Array:
    """Add noise so that the whole of `speech`, pauses included, has this ratio to it."""
    return speech + noise * np.float32(10 ** (-snr_db / 20) * speech.std() / (noise.std() + 1e-12))
