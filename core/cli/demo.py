"""`earmark demo`."""

import tempfile
from pathlib import Path

from earmark.cli.enroll import report
from earmark.cli.identify import table_printer

VOICES = Path(__file__).parent / "voices"
NAMES = ("cori", "john", "ljspeech")


def demo() -> None:
    """Enrol three synthetic voices, add noise to other words of theirs, and name them."""
    import numpy as np

    from earmark.audio.entrance import read
    from earmark.audio.scenes import Scene
    from earmark.audio.spectrum import SAMPLE_RATE
    from earmark.gallery.gallery import Gallery

    rng = np.random.default_rng(0)
    heard = zip(NAMES, ("street", "white", "pink"), (5, 10, 10), strict=True)
    clips = {
        f"{name}, {noise} noise at {snr_db} dB": Scene(noise).apply(read(VOICES / f"{name}-probe.opus"), snr_db, rng)
        for name, noise, snr_db in heard
    }
    with tempfile.TemporaryDirectory() as folder, Gallery.create(Path(folder) / "demo.earmark") as gallery:
        print("Enrolling three synthetic voices:")
        for name in NAMES:
            report(gallery.enroll(name, VOICES / f"{name}-enrol.opus"))
        print("\nNaming other words of theirs, in noise:")
        show = table_printer(list(clips), NAMES)
        for label, samples in clips.items():
            show(label, gallery.identify(samples, SAMPLE_RATE))
        print(f"\nAfter removing {NAMES[0]}, who is then a stranger:")
        gallery.remove(NAMES[0])
        label, samples = next(iter(clips.items()))
        show(label, gallery.identify(samples, SAMPLE_RATE))
    print("\nNow with your own: earmark enroll home.earmark NAME AUDIO, then earmark identify home.earmark CLIP")
