"""Endless, seeded batches for a voice network: cuts of speech in rooms, behind microphones, in noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage, signal

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.spectrum import HOP, power_spectrum
from earmark.plugins.networks.runtime import mel_powers
from recipes.data import Data
from recipes.networks.sessions import Session
from recipes.networks.surroundings import Surroundings

SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)  # each makes a new speaker of an old one
UNLABELLED = -1
BATCH = 120  # of one-second cuts; other lengths take about as long
_RENEW_EVERY = 60_000  # such cuts


@dataclass(frozen=True)
class Lesson:
    """What one batch is like."""

    length: int
    """Of the cuts, in samples."""
    reverberant: float
    """The share of cuts that are put in a room."""
    lowest_snr_db: float


ROOMS = Lesson(32_768, reverberant=1, lowest_snr_db=3)
CURRICULUM = (ROOMS, Lesson(16_384, 0.45, lowest_snr_db=-7), ROOMS, Lesson(8192, 0.35, lowest_snr_db=-7))


class VoiceExamples:
    """`examples[step]` is that step's batch: mel powers (rows, frames, bands) and a class number for each head.

    So many `workers` take the steps in turn, each with surroundings of its own.
    """

    def __init__(self, sessions: Sequence[Session], data: Data, seed: int, rows: int, workers: int) -> None:
        self.sessions, self.data, self.seed, self._rows, self._workers = sessions, data, seed, rows, workers
        speakers = np.array([session.speaker for session in sessions])
        self.classes = (speakers.max() + 1) * len(SPEEDS)
        # Between equal shares, which repeat the briefest voices, and shares by length, which hide them. Speakers
        # with several sessions come up more often: they alone show what stays the same from day to day.
        lengths = np.array([len(session.speech) for session in sessions], float)
        totals, counts = np.bincount(speakers, lengths)[speakers], np.bincount(speakers)[speakers]
        shares = totals**0.7 * np.minimum(counts, 3) ** 0.5 * lengths / totals
        self._shares = shares / shares.sum()
        self._era, self._surroundings = (0, 0), lru_cache(maxsize=1)(self._surroundings_of)

    def _surroundings_of(self, era: tuple[int, int]) -> Surroundings:
        voices, lengths = [session.speech for session in self.sessions], [lesson.length for lesson in CURRICULUM]
        return Surroundings(np.random.default_rng([self.seed, *era, 1]), self.data, voices, lengths)

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        turn, worker = divmod(step, self._workers)
        self._era = turn * self._rows // _RENEW_EVERY, worker
        rng, lesson = np.random.default_rng([self.seed, step]), CURRICULUM[step % len(CURRICULUM)]
        rows = int(self._rows * (16_384 / lesson.length) ** 0.7) // 8 * 8
        sessions = [self.sessions[at] for at in rng.choice(len(self.sessions), rows, p=self._shares)]
        return self.batch(sessions, rng.integers(len(SPEEDS), size=rows), lesson, rng)

    def batch(self, sessions: Sequence[Session], speeds: Array, lesson: Lesson, rng: Generator) -> tuple[Array, Array]:
        """A cut of each session, at the speed of that number.

        Dry cuts teach the speaker's own microphone, so the head for rooms does not learn from them.
        """
        in_rooms = rng.random(len(sessions)) < lesson.reverberant
        rows = zip(sessions, speeds, in_rooms, strict=True)
        powers = [self._example(session, SPEEDS[speed], in_room, lesson, rng) for session, speed, in_room in rows]
        classes = np.array([session.speaker for session in sessions]) * len(SPEEDS) + speeds
        return np.stack(powers), np.column_stack([np.where(in_rooms, classes, UNLABELLED), classes])

    def _example(self, session: Session, speed: float, in_room: bool, lesson: Lesson, rng: Generator) -> Array:
        length = lesson.length
        coded = rng.random() < 0.13
        span = fft.next_fast_len(round(length * speed * 0.995))
        speech = session.coded if coded else session.speech
        if not coded and rng.random() < 0.1:
            cut = np.resize(shift_pitch(_spliced(speech, span * 6 // 5, rng), 2 ** rng.uniform(-0.22, 0.22)), span)
        else:
            cut = _spliced(speech, span, rng)
        # The bins of `span` samples, read as those of `length` samples, are the same sound at another speed.
        bins, voice = fft.rfft(cut)[: length // 2 + 1], np.zeros(length // 2 + 1, np.complex64)
        voice[: len(bins)] = bins
        reverberant = in_room and (not coded or rng.random() < 0.3)
        noisy = rng.random() < (0.6 if coded else 0.78)
        snr_db = lesson.lowest_snr_db + 39 * rng.random(2).min() if noisy else np.inf
        samples = self._surroundings(self._era).hear(voice, rng, reverberant=reverberant, snr_db=snr_db)
        return _processed(_in_another_manner(mel_powers(power_spectrum(samples)), rng), rng)


def _spliced(speech: Array, length: int, rng: Generator) -> Array:
    """A cut that starts anywhere and loops. Some jump part-way, to a phrase that cannot be learnt by heart."""

    def stretch(count: int) -> Array:
        start = rng.integers(len(speech))
        return np.resize(np.concatenate([speech[start : start + count], speech[: min(start, count)]]), count)

    if rng.random() > 0.5:
        return stretch(length).astype(np.float32)
    joint = int(rng.integers(length // 5, 4 * length // 5))
    cut = np.concatenate([stretch(joint), stretch(length - joint)], dtype=np.float32)
    cut[joint - 100 : joint + 100] *= np.abs(np.linspace(-1, 1, 200, dtype=np.float32))
    return cut


def _in_another_manner(powers: Array, rng: Generator) -> Array:
    """Most speakers were recorded once. On another day they would speak at another pace, and with another effort."""
    frames, bands = powers.shape
    if rng.random() < 0.5:
        pace = 1.25 ** rng.uniform(-1, 1) * acoustics.swell(frames * HOP, rng, per_second=3, depth_db=1)[::HOP]
        powers = powers[np.cumsum(pace).astype(int) % frames]  # a cut wraps round, as its reverberation does
    if rng.random() < 0.3:  # effort tilts the spectrum, and changes from word to word
        effort = acoustics.swell(frames * HOP, rng, per_second=3, depth_db=rng.uniform(0, 4))[::HOP, None]
        powers = powers * effort ** np.linspace(0.5, 3, bands, dtype=np.float32)
    return powers


def _processed(powers: Array, rng: Generator) -> Array:
    """At times, what devices do to sound: noise suppression, automatic gain, and a coder's rough spectrum."""
    if rng.random() < 0.12:
        noise = np.quantile(powers, 0.12, axis=0).astype(np.float32) * rng.uniform(1.5, 8)
        powers = powers * np.maximum(1 - noise / (powers + 1e-12), rng.uniform(0.02, 0.3)) ** 2
    if rng.random() < 0.12:
        envelope = ndimage.uniform_filter1d(powers.sum(1), int(rng.integers(7, 30)))[:, None].clip(0)
        powers = powers / (envelope / envelope.mean() + 1e-3) ** rng.uniform(0.1, 0.6)
    if rng.random() < 0.12:
        powers = powers * np.exp(rng.uniform(0.1, 0.6) * rng.standard_normal(powers.shape, np.float32))
    return powers


def shift_pitch(samples: Array, ratio: float) -> Array:
    """Change speed, then filter each frame so that the formants return to where they were."""
    size, kept = 512, 28  # the first 28 cepstra hold the envelope but not the harmonics
    window = np.sqrt(signal.windows.hann(size, sym=False)).astype(np.float32)
    padded = np.pad(acoustics.at_speed(samples, ratio), size)
    bins = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2] * window)
    angles = np.outer(np.arange(kept), np.linspace(0, np.pi, bins.shape[1]))
    cepstra = 0.5 * np.log(bins.real**2 + bins.imag**2 + 1e-6) @ np.cos(angles).T.astype(np.float32) * (4 / size)
    warped = np.minimum(angles * ratio, angles[:, -1:])
    gains = np.exp((cepstra @ (np.cos(warped) - np.cos(angles)).astype(np.float32)).clip(-3, 2))
    frames = fft.irfft(bins * gains) * window
    return (frames[1:, : size // 2] + frames[:-1, size // 2 :]).ravel()[size // 2 :]
