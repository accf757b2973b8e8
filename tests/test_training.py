"""`earmark train`, and the command that trains the networks, on a corpus of synthetic speakers."""

import shutil
import sys
from contextlib import nullcontext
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
from earmark.fitting.corpus import Corpus
from earmark.plugins.features.voice import NUISANCE_WIDTH, WIDTH
from earmark.plugins.networks.runtime import NETWORKS, Network, mel_powers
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
    folder, rng, table = tmp_path_factory.mktemp("data"), np.random.default_rng(0), ["speaker,gender,use"]
    sounds = {
        "noise/train/street": acoustics.street_noise(80_000, rng) / 20,
        "music/hum": np.sin(np.arange(80_000) / 10) / 2,
        "rooms/train/a": acoustics.random_room(rng),
    }
    for name in NAMES:
        for speed in (0.88, 0.94, 1.06, 1.12):
            sounds[f"background/{name}-{speed}/0"] = acoustics.at_speed(speech(name, "enrol")[:200_000], speed)
            table.append(f"{name}-{speed},{'' if speed > 1.1 else 'M' if name == 'john' else 'F'},train")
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
    run("config", gallery.path, "--out", tmp_path / "again")
    gallery.rebuild(tmp_path / "again/config.toml")
    for name in NAMES:
        gallery.enroll(name, recording(name, "enrol"))
    fitted_later = []
    gallery.identifier(lambda steps, stage: fitted_later.append(stage) or steps)
    assert not fitted_later
    assert [gallery.identify(recording(name, "other")).candidates[0].name for name in NAMES] == list(NAMES)


def test_train_keeps_a_shipped_part_that_a_small_corpus_cannot_better(data, run, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "default"\nmembers.noisy = false\nmembers.gfcc = false')
    for speaker in [*(data / "background").glob("*-0.88"), *(data / "background").glob("*-1.12")]:
        shutil.copytree(speaker, tmp_path / "corpus" / speaker.name)
    status, out, err = run("train", tmp_path / "corpus", "--config", tmp_path / "mine.toml", "--out", tmp_path / "out")
    assert "too few speakers to replace what is trained for voice" in err and "Nothing was replaced" in err
    assert (status, "gate: kept as it was" in out, "voice: kept as it was" in out) == (0, True, True)
    ensemble = Gallery.create(tmp_path / "g", tmp_path / "out/config.toml").ensemble()
    assert [part.bundle.name for part in (ensemble.gate, *ensemble.members)] == ["default", "default"]


def test_those_who_calibrate_teach_nothing_and_are_always_the_same(data):
    speakers = read_manifest(data / "background")
    corpus = Corpus.read(speakers)
    held_out = {name for population in corpus.held_out for name in population}
    assert len(held_out) == len(corpus.training_speakers) == 6
    assert not held_out & set(corpus.training_speakers)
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


def outputs_in_full(name, clips):
    import torch

    from recipes.networks import __main__ as command

    network = command.loaded(name, command.WEIGHTS / f"{name}.safetensors")
    return [network.eval()(torch.tensor(clip[None]))[0].detach().numpy() for clip in clips]


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["voice", "scene"])
def test_the_network_that_ships_agrees_with_its_source_weights(name):
    clips = [mel_powers(power_spectrum(speech(each, "other")[:length])) for each in NAMES for length in (8000, 64000)]
    shipped = Network(NETWORKS / f"{name}.onnx")
    for clip, expected in zip(clips, outputs_in_full(name, clips), strict=True):
        found = shipped(clip)
        if name == "voice":  # its nuisance lies between the heads, and is solved for at each export
            found, expected = np.array([found[:WIDTH], found[WIDTH + NUISANCE_WIDTH :][:WIDTH]]), unit(expected)
        assert unit(found.ravel()) @ unit(expected.ravel()) > 0.98


@pytest.fixture
def stage(data, tmp_path, monkeypatch):
    """Trains for three small steps."""
    from recipes.networks import __main__ as command
    from recipes.networks import scene_examples, surroundings

    monkeypatch.chdir(tmp_path)
    for module in (scene_examples, surroundings):
        monkeypatch.setattr(module, "_VARIETY", 4)

    def run(name, weights, *options, afresh=False):
        if not afresh:
            shutil.copy(command.WEIGHTS / f"{name}.safetensors", weights)
        arguments = [name, str(data), "--steps", "3", "--batch", "16", "--weights", weights, *options]
        monkeypatch.setattr(sys, "argv", ["train", *arguments])
        command.main()
        return Path(weights).read_bytes()

    return run


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("name", ["voice", "scene"])
def test_a_stage_goes_on_from_the_weights_given_and_repeats_exactly(stage, name):
    import torch
    from safetensors.torch import load_file

    from recipes.networks.__main__ import WEIGHTS

    assert stage(name, "a") == stage(name, "b", "--workers", "1")
    before, after = (load_file(path)["spectral.0.matrix"] for path in (WEIGHTS / f"{name}.safetensors", "a"))
    assert not torch.equal(before, after)
    assert torch.allclose(before, after, atol=0.01)


@pytest.mark.heavy
def test_a_teacher_is_trained_afresh_and_then_heeded(stage):
    stage("teacher", "large", afresh=True)
    assert stage("voice", "taught", "--teachers", "large") != stage("voice", "untaught")


@pytest.mark.heavy
def test_distillation_asks_for_the_teachers_likenesses_and_not_their_axes():
    import torch
    from scipy.stats import ortho_group

    from recipes.networks.voice_examples import UNLABELLED
    from recipes.networks.voice_losses import VoiceLoss

    torch.manual_seed(0)
    taught, labels = torch.randn(6, 2, WIDTH), torch.full((6, 2), UNLABELLED)
    loss = VoiceLoss(torch.randn(2, 5, WIDTH), [torch.nn.Identity()])
    rotation = torch.tensor(ortho_group.rvs(WIDTH, random_state=0)).float()
    assert loss(lambda same: same @ rotation, taught, labels) < 1e-6
    assert loss(lambda same: same.flip(0), taught, labels) > 1


@pytest.mark.heavy
def test_muon_takes_the_same_step_with_its_products_in_float32():
    import torch

    from recipes.networks.trainer import ProductsInFloat32

    def step(mode):
        torch.manual_seed(0)
        weights = torch.zeros(16, 48, requires_grad=True)
        weights.grad = torch.randn(16, 48)
        with mode:
            torch.optim.Muon([weights], lr=1).step()
        return weights.detach()

    assert 0 < (step(ProductsInFloat32()) - step(nullcontext())).abs().max() < 0.02


@pytest.mark.heavy
def test_pruning_finds_the_groups_that_matter_and_their_least_squares_weights():
    import torch

    from recipes.networks.pruning import best_groups

    rng = np.random.default_rng(0)
    rows = rng.standard_normal((2000, 6, 3))
    targets = rows[:, [1, 4]].reshape(2000, -1) @ rng.standard_normal((6, 2)) + 0.1 * rng.standard_normal((2000, 2))
    kept, weights = best_groups(torch.tensor(rows).flatten(1), torch.tensor(targets), size=3, count=2)
    assert kept.tolist() == [1, 4]
    assert np.allclose(weights.flatten(0, 1), np.linalg.lstsq(rows[:, [1, 4]].reshape(2000, -1), targets)[0], atol=1e-3)


@pytest.mark.heavy
def test_pruning_loses_nothing_where_channels_only_repeat_others():
    import torch

    from recipes.networks.pruning import prune
    from recipes.networks.voice import Level, VoiceNetwork

    torch.manual_seed(0)
    wide, narrow = (VoiceNetwork([Level(8, (2, 2), 0), Level(8, (2, 2), 2, inner)]).eval() for inner in (8, 4))
    powers = torch.rand(8, 100, 80) ** 4
    with torch.no_grad():
        for block in wide.spectral[-2:]:
            block.first.matrix[1::2] = 2 * block.first.matrix[::2]
            block.second.norm.bias.normal_()
        prune(wide, narrow, [powers[:6]])
        assert (narrow(powers[6:]) - wide(powers[6:])).norm() < 0.005 * wide(powers[6:]).norm()


@pytest.mark.heavy
def test_a_wide_network_is_trained_afresh_and_then_pruned_to_the_shipped_shape(stage, monkeypatch):
    import torch
    from safetensors.torch import load_file

    monkeypatch.setattr("recipes.networks.__main__._PRUNING_BATCHES", 1)
    stage("wide", "wide", afresh=True)
    stage("voice", "narrow", "--imitate", "wide", afresh=True)
    wide, narrow = load_file("wide"), load_file("narrow")
    assert (len(wide["spectral.12.first.matrix"]), len(narrow["spectral.12.first.matrix"])) == (128, 32)
    assert torch.allclose(wide["rooms.0.matrix"], narrow["rooms.0.matrix"], atol=1e-3)
