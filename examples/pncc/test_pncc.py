from pathlib import Path

import numpy as np
import pytest
from earmark_pncc import PNCC, moving_average, suppressed

import earmark
from earmark.testing import SyntheticSpeaker, conformance

test_conformance = conformance(PNCC)


def suppressed_step_by_step(powers):
    """The paper's recursions for one band, as they are written."""
    floor, least, peak, output = 0.9 * powers[0], None, 0, []
    for power in powers:
        floor += (0.001 if power >= floor else 0.5) * (power - floor)
        rest = max(power - floor, 0)
        least = 0.9 * rest if least is None else least
        least += (0.001 if rest >= least else 0.5) * (rest - least)
        heard = rest if rest >= 0.85 * peak else 0.2 * 0.85 * peak
        peak = max(0.85 * peak, rest)
        output.append(max(heard, least) if power >= 2 * floor else least)
    return output


@pytest.mark.parametrize("seed", range(3))
def test_suppression_follows_the_recursions(seed):
    powers = np.random.default_rng(seed).lognormal(0, 2, (300, 4))
    expected = np.transpose([suppressed_step_by_step(band) for band in powers.T])
    np.testing.assert_allclose(suppressed(powers), expected, rtol=1e-9, atol=1e-15)


def test_moving_average_narrows_at_the_ends():
    assert moving_average(np.array([[0.0], [3], [6], [30]]), reach=1).ravel().tolist() == [1.5, 3, 13, 18]


def test_steady_noise_is_suppressed_and_an_onset_is_kept():
    powers = np.ones((100, 1))
    powers[50] = 100
    kept = (suppressed(powers) / powers).ravel()
    assert kept[50] > 0.98
    assert np.delete(kept, 50).max() < 0.11


@pytest.mark.parametrize("alone", [False, True], ids=["with default", "alone"])
def test_names_synthetic_voices(tmp_path, alone):
    config = Path(__file__).with_name("pncc.toml").read_text()
    if alone:
        config = config.replace('extends = "default"', 'fusion = "weighted-score"')
    (tmp_path / "config.toml").write_text(config)
    speakers = {f"voice {seed}": SyntheticSpeaker(seed) for seed in range(4)}
    with earmark.Gallery.create(tmp_path / "four.earmark", tmp_path / "config.toml") as gallery:
        for name, speaker in speakers.items():
            gallery.enroll(name, speaker.say(6), sample_rate=16000)
        trials = [(name, speaker.say(2, take)) for name, speaker in speakers.items() for take in range(1, 6)]
        results = [(name, gallery.identify(clip, sample_rate=16000)) for name, clip in trials]
    assert all(result.votes["pncc"].weight > 0 for _, result in results)
    assert np.mean([result.candidates[0].name == name for name, result in results]) >= 0.7
