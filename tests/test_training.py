"""`earmark train`, and the command that trains the networks, on a corpus of synthetic speakers."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import NAMES, recording, speech

from earmark import Gallery
from earmark.arrays import unit
from earmark.audio import acoustics
from earmark.audio.manifest import read_manifest
from earmark.audio.spectrum import power_spectrum
from earmark.fitting.training import Corpus
from earmark.plugins.networks.runtime import TRAINED, Network, mel_powers
from recipes.networks.voice_examples import shift_pitch

CONFIG = """
fusion = "weighted-borda"
gate = { feature = "prosody", classifier = "svm", hard = true }
[members.small]
feature = { name = "mfcc", coefficients = 16 }
classifier = { name = "gmm", components = 16, per_gender = true }
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each demo voice at four speeds. The genders of the fastest are left to the gate."""
    folder, rng, table = tmp_path_factory.mktemp("data"), np.random.default_rng(0), ["Speaker;Gender"]
    sounds = {
        "noise/train/street": acoustics.street_noise(80_000, rng) / 20,
        "rooms/train/a": acoustics.random_room(rng),
    }
    for name in NAMES:
        for speed in (0.88, 0.94, 1.06, 1.12):
            sounds[f"background/{name}-{speed}/0"] = acoustics.at_speed(speech(name, "enrol")[:200_000], speed)
            table.append(f"{name}-{speed};{'' if speed > 1.1 else 'M' if name == 'john' else 'F'}")
    for place, samples in sounds.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{place}.wav", samples, 16000, "FLOAT")
    (folder / "background/speakers.csv").write_text("\n".join(table))
    return folder


def test_train_makes_all_that_a_gallery_needs(data, run, tmp_path):
    (tmp_path / "mine.toml").write_text(CONFIG)
    command = "train", data / "background", "--config", tmp_path / "mine.toml", "--out", tmp_path / "out"
    assert run(*command)[0] == 0
    assert "--overwrite" in run(*command)[2]
    gallery = Gallery.create(tmp_path / "g", tmp_path / "out/config.toml")
    shutil.rmtree(tmp_path / "out")
    for name in NAMES:
        gallery.enroll(name, recording(name, "enrol"))
    fitted_later = []
    gallery.identifier(lambda steps, stage: fitted_later.append(stage) or steps)
    assert not fitted_later
    assert [gallery.identify(recording(name, "other")).candidates[0].name for name in NAMES] == list(NAMES)


def test_those_who_calibrate_teach_nothing_and_are_always_the_same(data):
    speakers = read_manifest(data / "background")
    corpus = Corpus.read(speakers)
    assert len(corpus.held_out) == len(corpus.teachers) == 6
    assert not set(corpus.held_out) & set(corpus.teachers)
    assert Corpus.read(speakers[::-1]).held_out == corpus.held_out


@pytest.mark.parametrize("ratio", [0.87, 1.15])
def test_shifting_the_pitch_leaves_the_formants(ratio):
    import parselmouth

    def measured(samples):
        sound = parselmouth.Sound(samples.astype(float), 16000)
        pitch, formants = sound.to_pitch(), sound.to_formant_burg(maximum_formant=5000)
        voiced = pitch.selected_array["frequency"] > 0
        third = [formants.get_value_at_time(3, time) for time in pitch.xs()[voiced]]
        return np.array([np.median(pitch.selected_array["frequency"][voiced]), np.nanmedian(third)])

    john = speech("john", "other") / speech("john", "other").std()
    assert measured(shift_pitch(john, ratio)) / measured(john) == pytest.approx([ratio, 1], abs=0.04)


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["voice-tdnn", "voice-resnet", "scene"])
def test_training_resumes_exactly(data, tmp_path, monkeypatch, name):
    import torch

    from earmark.plugins.networks import __main__ as command
    from earmark.plugins.networks import trainer

    monkeypatch.setattr(trainer, "SAVE_EVERY", 2)
    stopped = trainer.Trainer(*command.assemble(name, data, 0), tmp_path / "stopped.pt").run(4)
    next(stopped), next(stopped)
    for run in ("stopped", "straight"):
        paths = ["--checkpoint", tmp_path / f"{run}.pt", "--out", tmp_path / f"{run}.onnx"]
        monkeypatch.setattr(sys, "argv", list(map(str, ["train", name, data, "--steps", 4, *paths])))
        command.main()
    assert torch.load(tmp_path / "stopped.pt")["step"] == 4
    assert (tmp_path / "stopped.onnx").read_bytes() == (tmp_path / "straight.onnx").read_bytes()


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["voice-tdnn", "voice-resnet", "scene"])
def test_the_full_weights_are_the_network_that_training_defines(name):
    import torch

    from earmark.plugins.networks import export, scene
    from recipes.networks.__main__ import IN_FULL, VOICES

    network = export.load_exported(VOICES.get(name, scene.SceneNetwork)(), IN_FULL[name])
    powers = mel_powers(power_spectrum(speech("cori", "probe")))
    expected = network.eval()(torch.tensor(powers[None]))[0].detach().numpy()
    np.testing.assert_allclose(Network(IN_FULL[name])(powers), expected, atol=2e-3)


def agreement_with_the_full_weights(path):
    folder = Path(__file__).parents[1] / "plugins/networks/weights"
    full = [Network(folder / f"voice-{name}.onnx") for name in ("tdnn", "resnet")]
    clips = [mel_powers(power_spectrum(speech(name, "other")[:length])) for name in NAMES for length in (8000, 64000)]
    return min(unit(Network(path)(clip)) @ unit(np.hstack([unit(each(clip)) for each in full])) for clip in clips)


def test_the_voice_network_that_ships_agrees_with_its_full_weights():
    assert agreement_with_the_full_weights(TRAINED / "voice.onnx") > 0.99


@pytest.mark.heavy
def test_quantising_keeps_the_embedding(data, tmp_path):
    from earmark.plugins.networks import __main__ as command

    command.join_voices(command.assemble("voice-tdnn", data, 0)[2], tmp_path / "small.onnx")
    assert agreement_with_the_full_weights(tmp_path / "small.onnx") > 0.99
    assert (tmp_path / "small.onnx").stat().st_size < 0.4 * sum(
        command.IN_FULL[n].stat().st_size for n in command.VOICES
    )
