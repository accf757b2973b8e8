"""Makes the rule set of a workshop, as its deployer would, but from synthetic voices and a synthetic noise.

Usage: python make_rules.py [FOLDER]. It writes rules/ and tuning.txt in FOLDER, or else beside this script.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.io import wavfile

import earmark
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.cli.demo import NAMES, VOICES

RATE = 16_000


def enrol_the_staff(path: Path) -> None:
    """Six people who sound alike in pairs: each voice of the demo, a little slower and a little faster."""
    with earmark.Gallery.create(path) as gallery:
        for name in NAMES:
            for pitch, speed in (("low", 0.95), ("high", 1.05)):
                gallery.enroll(f"{name}-{pitch}", acoustics.at_speed(read(VOICES / f"{name}-enrol.opus"), speed), RATE)


def lathe(seconds: int) -> np.ndarray:
    """The hum of a motor, under the hiss of a tool that bites and lets go."""
    rng, time = np.random.default_rng(0), np.arange(seconds * RATE) / RATE
    hum = sum(np.sin(2 * np.pi * (147 * harmonic * time + rng.random())) / harmonic for harmonic in range(1, 12))
    band = acoustics.band_pass(acoustics.frequencies(len(time)), 2000, 5000, 2)
    hiss = acoustics.filtered(acoustics.white_noise(len(time), rng), band)
    noise = hum + 2 * hiss * acoustics.swell(len(time), rng, per_second=2, depth_db=4)
    return (noise / np.abs(noise).max()).astype(np.float32)


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent)
    with tempfile.TemporaryDirectory() as scratch:
        enrol_the_staff(gallery := Path(scratch, "workshop.earmark"))
        wavfile.write(noise := Path(scratch, "lathe.wav"), RATE, lathe(60))
        tune = ["earmark", "tune", gallery, "--noise", noise, "--out", folder / "rules", "--overwrite"]
        table = subprocess.check_output([sys.executable, "-m", *map(str, tune)], encoding="utf-8")
    (folder / "tuning.txt").write_text(table, encoding="utf-8")
    print(table, end="")


if __name__ == "__main__":
    main()
