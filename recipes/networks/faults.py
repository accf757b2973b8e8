"""What a poor recorder does to everyone who speaks into it, at a strength from 0, for none, to about 1."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage, signal

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.codecs import Codec
from earmark.audio.places import Place
from earmark.audio.spectrum import SAMPLE_RATE
from recipes.data import Data

_STRENGTHS = 0.1, 1.2
_HARMLESS_SNR_DB, _DB_PER_STRENGTH = 22, 18


def _overdriven(sound: Array, strength: float, rng: Generator) -> Array:
    """Clipped, at times softly, or on one side more than the other. At strength 0.5 the limit is the RMS."""
    limit = sound.std() * 25 ** (0.5 - strength)
    if rng.random() < 0.3:
        return sound / np.hypot(sound, limit)
    return sound.clip(-limit, limit * (rng.uniform(1, 10) if rng.random() < 0.3 else 1))


def _quantised(sound: Array, strength: float, rng: Generator) -> Array:
    """As in a recording that is far too quiet for its bits. At strength 1 a step is the RMS."""
    return np.round(sound / (sound.std() * 8 ** (strength - 1)))


def _suppressed(sound: Array, strength: float, rng: Generator) -> Array:
    """A noise suppressor takes the weaker parts of each band away, speech or not. Some assume the noise's colour."""
    size = int(rng.choice([320, 512, 1024]))
    stft = signal.ShortTimeFFT(signal.windows.hann(size, sym=False), size // 2, SAMPLE_RATE)
    powers = np.abs(bins := stft.stft(sound)) ** 2 + 1e-12
    if rng.random() < 0.5:
        noise = np.quantile(powers, rng.uniform(0.2, 0.35), axis=1, keepdims=True) * 20**strength
    else:
        colour = np.arange(1.0, 1 + len(powers))[:, None] ** -rng.uniform(0, 1)
        noise = colour / colour.mean() * powers.mean() * 0.003 * 300**strength
    powers = ndimage.uniform_filter(powers, rng.integers(1, 5, 2)).clip(1e-12)
    return stft.istft(bins * np.maximum(1 - noise / powers, rng.uniform(0, 0.1)), k1=len(sound))


def _gated(sound: Array, strength: float, rng: Generator) -> Array:
    """A noise gate mutes whatever is quieter than its threshold, which at strength 1 is the mean power."""
    envelope = _envelope(sound, rng)
    return sound * np.minimum(envelope / (envelope.mean() * 100 ** (strength - 1)), 1) ** rng.uniform(0.5, 3)


def _levelled(sound: Array, strength: float, rng: Generator) -> Array:
    """Automatic gain, which at strength 1 makes every syllable and pause as loud as the next."""
    envelope = _envelope(sound, rng)
    return sound / (envelope + 1e-3 * envelope.mean()) ** (min(strength, 1) / 2)


def _envelope(sound: Array, rng: Generator) -> Array:
    return ndimage.uniform_filter1d(sound**2, int(rng.integers(200, 1600))).clip(0)


def _coded(sound: Array, strength: float, rng: Generator) -> Array:
    return Codec("libopus", int(rng.choice([8000, 16000])), int(6000 * 2.5 ** max(0, 1 - strength)))(sound)


def _narrowed(sound: Array, strength: float, rng: Generator) -> Array:
    low, high = (50, 5000 * 0.25**strength) if rng.random() < 0.5 else (200 * 5**strength, 7500)
    return acoustics.filtered(
        sound, acoustics.band_pass(acoustics.frequencies(len(sound)), low, high, rng.uniform(2, 6))
    )


def _aliased(sound: Array, strength: float, rng: Generator) -> Array:
    """Resampled with no filter, by dropping samples and repeating the rest. At strength 1 three in four go."""
    step = round(1.4 + 2.6 * strength)
    return sound[::step].repeat(step)[: len(sound)]


_DISTORTIONS: dict[Callable[[Array, float, Generator], Array], float] = {
    _overdriven: 1.6,
    _quantised: 0.5,
    _suppressed: 0.6,
    _gated: 1.5,
    _levelled: 0.5,
    _coded: 0.55,
    _narrowed: 0.7,
    _aliased: 1.0,
}
WORTHS = (*_DISTORTIONS.values(), 0.5)
"""Of each distortion and then of noise: the cosine that two clips owe to having it at strength 1, in the preset
`default`. They were chosen on the calibration speakers."""


def cuts_in(place: Place, speech: Sequence[Array], count: int, length: int, rng: Generator) -> Iterator[Array]:
    shares = np.array([len(each) for each in speech]) ** 0.8
    for at in rng.choice(len(speech), count, p=shares / shares.sum()):
        yield place(acoustics.excerpt(speech[at], length, rng))[:length]


def faulty_cuts(
    speech: Sequence[Array], data: Data, lengths: Iterable[int], seed: int
) -> Iterator[tuple[Array, Array]]:
    """For each length, a cut of some speaker in some place, as `_with_faults` gives it."""
    rng = np.random.default_rng(seed)
    augmenter = Augmenter(rng, speech, [*data.noises.values(), *data.music[::3]], data.rooms, variety=200)
    for length in lengths:
        (cut,) = cuts_in(augmenter.place(rng), speech, 1, length, rng)
        yield _with_faults(cut, augmenter, rng)


def _with_faults(speech: Array, augmenter: Augmenter, rng: Generator) -> tuple[Array, Array]:
    """The speech, and the strength of each fault in it, in the order of `WORTHS`. Half of all cuts are distorted."""
    strengths, distorted = np.zeros(len(WORTHS), np.float32), rng.random() < 0.5
    snr_db = rng.uniform(0, _HARMLESS_SNR_DB) if not distorted and rng.random() < 0.45 else rng.uniform(15, 50)
    strengths[-1] = max(0, _HARMLESS_SNR_DB - snr_db) / _DB_PER_STRENGTH
    sound = acoustics.mix(speech, augmenter.noise(len(speech), rng), snr_db)
    if distorted:
        strengths[kind := rng.integers(len(_DISTORTIONS))] = rng.uniform(*_STRENGTHS)
        sound = list(_DISTORTIONS)[kind](sound, float(strengths[kind]), rng)
    return sound, strengths
