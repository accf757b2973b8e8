"""Endless, seeded batches for the scene network: speech in noise, and sounds that are not speech."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array, runs, widen
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.entrance import read
from earmark.audio.places import Place
from earmark.audio.spectrum import HOP, loud_frames, power_spectrum, to_samples
from earmark.plugins.networks.runtime import CLEAN_SNR_DB, FRAMES_PER_STEP, mel_powers
from recipes.data import Data
from recipes.networks.nonspeech import birds, engine, insects, synthetic_music

_ONE_SPEAKER_IN = 3
_VARIETY = 400
_SHORTEST_EVENT = to_samples(0.2)
_WITH_TELEVISION = to_samples(2)  # a shorter cut shows too little of who is nearer
CUT_SECONDS = (0.3, 0.5, 0.5, 0.8, 1.0, 2.0, 2.0, 3.2)
BATCH = 64


class SceneExamples:
    """`examples[step]` is that step's batch: mel powers, and (speech, SNR) for every 40 ms."""

    def __init__(self, data: Data, seed: int) -> None:
        rng, files = np.random.default_rng(seed), [sessions[0] for sessions in data.files("train").values()]
        self.seed, self.voices = seed, [read(file) for file in files[::_ONE_SPEAKER_IN]]
        self.spoken = [np.repeat(widen(loud_frames(voice), 3), HOP) for voice in self.voices]
        for number in range(0, len(self.voices), 8):
            self.voices[number] = Place.telephone(rng)(self.voices[number])
        self.recorded = [*data.noises.values(), *data.noises.values(), *data.music]
        self.augment = Augmenter(rng, self.voices, self.recorded, data.rooms, variety=_VARIETY)
        self.rooms = [Place.room(rng, data.rooms) for _ in range(_VARIETY)]
        makers = insects, birds, engine, synthetic_music
        self.synthetic = [make(to_samples(4), rng) for make in makers for _ in range(_VARIETY)]

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, step])
        length = to_samples(CUT_SECONDS[step % len(CUT_SECONDS)])
        powers, targets = zip(*(self._example(length, rng) for _ in range(BATCH)), strict=True)
        return np.stack(powers), np.stack(targets)

    def _example(self, length: int, rng: Generator) -> tuple[Array, Array]:
        sound, spoken = self._speech(length, rng) if rng.random() < 0.65 else self._other(length, rng)
        noise_share = 1e-9
        for behind, ratio_db in self._behind(spoken, rng) if spoken.any() else ():
            sound, noise_share = acoustics.mix(sound, behind, ratio_db), noise_share + 10 ** (-ratio_db / 10)
        if (treatment := rng.random()) < 0.6:
            sound, snr_db = self.augment(sound, rng)
        elif treatment < 0.75:  # speech that is barely there is the hardest to tell from none
            snr_db = rng.uniform(-7, 2)
            sound = acoustics.mix(sound, self.augment.noise(length, rng), snr_db)
        else:
            sound, snr_db = sound / (sound.std() + 1e-9), np.inf
        if spoken.any():
            noise_share += (1 + noise_share) * 10 ** (-snr_db / 10)
            snr_db = -10 * np.log10(noise_share * spoken.mean())  # the ratio while speaking, whatever the pauses
            if rng.random() < 0.6:
                sound = sound + sound[spoken].std() * self._event(spoken, rng)
        if rng.random() < 0.1:  # digital silence, as editors and noise gates leave
            gap = slice(*sorted(rng.integers(-length // 2, 3 * length // 2, 2).clip(0)))
            sound[gap], spoken[gap] = 0, False
        powers = mel_powers(power_spectrum(sound))
        speech = spoken[2 * HOP :: HOP][: len(powers) : FRAMES_PER_STEP]
        return powers, np.array([speech, np.full(len(speech), min(snr_db, CLEAN_SNR_DB))], np.float32)

    def _speech(self, length: int, rng: Generator) -> tuple[Array, Array]:
        who, speed = int(rng.integers(len(self.voices))), float(rng.choice([1, rng.uniform(0.8, 1.3)]))
        span = int(length * speed) + 2
        places = (rng.integers(len(self.spoken[who])) + np.arange(span)) % len(self.spoken[who])
        sound = acoustics.at_speed(self.voices[who][places], speed)[:length]
        spoken = self.spoken[who][places[(np.arange(length) * speed).astype(int)]]
        if rng.random() < 0.5:  # the speech begins late or ends early
            pause = np.arange(length) < rng.uniform(0, 0.85) * length
            pause = pause[:: rng.choice([-1, 1])]
            sound[pause], spoken[pause] = 0, False
        if rng.random() < 0.2:
            sound = self.rooms[rng.integers(_VARIETY)](sound)
        return sound, spoken

    def _behind(self, spoken: Array, rng: Generator) -> Iterator[tuple[Array, float]]:
        """Sounds that go on under the speech, each with the ratio in dB of the whole cut to it."""
        if (length := len(spoken)) >= _WITH_TELEVISION and rng.random() < 0.2:
            talk = acoustics.excerpt(acoustics.any_of(self.voices, rng), length, rng)
            yield self.rooms[rng.integers(_VARIETY)](talk), rng.uniform(14, 26) + 10 * np.log10(spoken.mean())
        if rng.random() < 0.2:
            yield self._other(length, rng)[0], rng.uniform(3, 30)
        if rng.random() < 0.2:
            yield self._rustle(length, rng), rng.uniform(12, 35)

    def _other(self, length: int, rng: Generator) -> tuple[Array, Array]:
        if (kind := rng.random()) < 0.4:
            sound = acoustics.excerpt(acoustics.any_of(self.synthetic, rng), length, rng)
        elif kind < 0.75:
            speed = rng.uniform(0.75, 1.3)
            sound = acoustics.excerpt(acoustics.any_of(self.recorded, rng), int(length * speed) + 2, rng)
            sound = acoustics.at_speed(sound, speed)[:length]
        else:
            sound = self._rustle(length, rng) if kind < 0.85 else self.augment.noise(length, rng)
        return sound, np.zeros(length, bool)

    def _event(self, spoken: Array, rng: Generator) -> Array:
        """A chime, a bark or a clatter in the longest pause. Without these, any sound beside speech passes for it."""
        start, end = max(runs(~spoken), key=lambda pause: pause[1] - pause[0], default=(0, 0))
        event: Array = np.zeros(len(spoken), np.float32)
        if end - start < _SHORTEST_EVENT:
            return event
        length = int(rng.integers(_SHORTEST_EVENT, end - start + 1))
        sound = self._other(length, rng)[0] * np.hanning(length) ** rng.uniform(0.05, 0.5)
        event[rng.integers(start, end - length + 1) :][:length] = sound / (sound.std() + 1e-9)
        if rng.random() < 0.5:
            heard = self.rooms[rng.integers(_VARIETY)](event)
            event = heard * (event.std() / (heard.std() + 1e-9))
        return event * np.float32(10 ** (rng.uniform(-10, 15) / 20))

    def _rustle(self, length: int, rng: Generator) -> Array:
        """Bursts and knocks."""
        gain = acoustics.swell(length, rng, per_second=rng.uniform(3, 30), depth_db=rng.uniform(5, 20))
        return gain * self.augment.noise(length, rng)
