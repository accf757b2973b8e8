"""What people are told when enrolment and clips share a poor recorder, or a noise.

python benchmarks/recorders.py DATA [--calibration] [--every N]
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from ffmpeg_filters import through_ffmpeg
from households import Household, households, options
from scipy import ndimage, signal

from earmark import AudioError, EnrolmentError, Gallery, compare
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.codecs import Codec
from earmark.audio.entrance import read
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import collected_warnings

Recorder = Callable[[Array], Array]
Tally = defaultdict[str, list[bool]]

_MEMBERS, _CLIPS = 4, 8
COLUMNS = "Members named", "Strangers named", "with one person enrolled", "`compare` calls two people the same"


def suppressed(sound: Array) -> Array:
    """By spectral subtraction of far more than the noise."""
    stft = signal.ShortTimeFFT(signal.windows.hann(512, sym=False), 128, SAMPLE_RATE)
    powers = np.abs(bins := stft.stft(sound)) ** 2 + 1e-12
    return stft.istft(bins * (1 - 12 * np.quantile(powers, 0.3, axis=1, keepdims=True) / powers).clip(0), k1=len(sound))


def compressed(sound: Array) -> Array:
    envelope = ndimage.uniform_filter1d(sound**2, 400).clip(0)
    return sound / np.sqrt(envelope + 1e-3 * envelope.mean())


def recorders(cafe: Array, rng: np.random.Generator) -> dict[str, Recorder]:
    def in_noise(noise: Array, snr_db: float, sound: Array) -> Array:
        return acoustics.mix(sound, acoustics.excerpt(noise, len(sound), rng), snr_db)

    return {
        "a good recorder": lambda sound: sound,
        "clipping at the RMS": lambda sound: sound.clip(-sound.std(), sound.std()),
        "4 bits": lambda sound: np.round(7 * sound / np.abs(sound).max()),
        "hiss, 5 dB down": partial(in_noise, acoustics.white_noise(60 * SAMPLE_RATE, rng), 5),
        "a cafe, 10 dB down": partial(in_noise, cafe, 10),
        "a strong noise suppressor": suppressed,
        "fast automatic gain": compressed,
        "Opus at 6 kbit/s": Codec("libopus", 8000, 6000),
        # The nuisance was fitted on the likes of those above, and weighted with these four in view too.
        "FFmpeg's denoiser": through_ffmpeg("afftdn", "noise_reduction=30:noise_floor=-30"),
        "FFmpeg's noise gate": through_ffmpeg("agate", "threshold=0.04:ratio=4:attack=5:release=50"),
        "FFmpeg's speech normaliser": through_ffmpeg("speechnorm", "expansion=25:raise=0.05:fall=0.05"),
        "FFmpeg's soft clipper": through_ffmpeg("asoftclip", "type=tanh:threshold=0.05"),
        # The worth of novelty was chosen with these three in view.
        "FFmpeg's wavelet denoiser": through_ffmpeg("afwtdn", "sigma=0.02:percent=100"),
        "FFmpeg's compander": through_ffmpeg("compand", "attacks=0.01:decays=0.1:points=-90/-90|-45/-60|-30/-20|0/-10"),
        "a robot-voice effect": through_ffmpeg("afftfilt", "real='hypot(re,im)':imag=0:win_size=512:overlap=0.75"),
        # Nothing was fitted or chosen by these.
        "FFmpeg's non-local means denoiser": through_ffmpeg("anlmdn", "strength=10000"),
        "FFmpeg's chorus": through_ffmpeg("chorus", "0.5:0.9:20|30:0.6|0.5:0.25|0.4:2|2.3"),
        "MP2 at 8 kbit/s": Codec("mp2", 16000, 8000),
    }


def answer(gallery: Gallery, clip: Array) -> str | None:
    return gallery.identify(clip, SAMPLE_RATE).speaker if gallery.speakers else None


def galleries_of_one(gallery: Gallery) -> Iterator[Gallery]:
    """Each person in turn, since a few voices draw most of the strangers."""
    for name in gallery.speakers:
        with Gallery.open(shutil.copy(gallery.path, gallery.path.with_name(f"only-{name}"))) as alone:
            for other in set(gallery.speakers) - {name}:
                alone.remove(other)
            yield alone


def play(home: Household, recorder: Recorder, gallery: Gallery, tally: Tally) -> None:
    def heard(speech: Array, seconds: float) -> Array:
        return recorder(home.heard(speech, home.here, seconds)).astype(np.float32)

    for member in home.people[:_MEMBERS]:
        with suppress(EnrolmentError):  # too little of them is heard, and so they will not be named
            gallery.enroll(member.name, heard(member.first, 20), SAMPLE_RATE, force=True)
    clips = [(person.name, heard(person.later, 2)) for person in home.people for _ in range(_CLIPS)]
    members, strangers = clips[: _MEMBERS * _CLIPS], [clip for _, clip in clips[_MEMBERS * _CLIPS :]]

    tally[COLUMNS[0]] += (answer(gallery, clip) == name for name, clip in members)
    tally[COLUMNS[1]] += (answer(gallery, clip) is not None for clip in strangers)
    for alone in galleries_of_one(gallery):
        tally[COLUMNS[2]] += (answer(alone, clip) is not None for clip in strangers)
    for (_, clip), at in zip(members, np.arange(len(strangers)).reshape(_MEMBERS, -1).T.flat, strict=True):
        with suppress(AudioError):  # no speech is heard in one of them
            tally[COLUMNS[3]].append(compare(clip, strangers[at], SAMPLE_RATE).same)


def main() -> None:
    arguments, tallies = options(__doc__).parse_args(), defaultdict[str, Tally](lambda: Tally(list))
    cafe = read(min((arguments.data / "noise" / ("train" if arguments.calibration else "test")).glob("cafe*")))
    for number, home in enumerate(households(arguments, 2 * _MEMBERS)):
        for title, recorder in recorders(cafe, np.random.default_rng(number)).items():
            same_excerpts = replace(home, rng=np.random.default_rng(number))
            with (
                tempfile.TemporaryDirectory() as folder,
                Gallery.create(Path(folder, "g")) as gallery,
                collected_warnings(),
            ):
                play(same_excerpts, recorder, gallery, tallies[title])
    print(f"| Both sides through | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
    for title, tally in tallies.items():
        print(f"| {title} | {' | '.join(f'{np.mean(tally[column]):.1%}' for column in COLUMNS)} |")


if __name__ == "__main__":
    main()
