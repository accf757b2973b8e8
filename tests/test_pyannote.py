"""earmark inside the real pyannote.audio, and pyannote's models inside earmark. Nothing here uses the network."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from conftest import recording, speech
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.identification import IdentificationErrorRate

import earmark
from earmark import Clip, ConfigError
from earmark.arrays import unit
from earmark.diarisation.extra import require_pyannote
from earmark.plugins.features.pyannote_embedding import PyannoteEmbedding
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.testing import Subject, checks_for

pytestmark = pytest.mark.heavy

RATE = 16_000
SEGMENTATION = Path(sys.prefix, "share/segmentation")  # .ci/prepare-heavy puts it there
ORDER = ("john", "cori", "john")


@pytest.fixture(scope="module", autouse=True)
def offline():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        require_pyannote()
        yield


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    """Three turns of 5 s."""
    parts = [speech("john", "other"), speech("cori", "other"), speech("john", "enrol")]
    path = tmp_path_factory.mktemp("meeting") / "talk.flac"
    soundfile.write(path, np.concatenate([part[: 5 * RATE] for part in parts]), RATE)
    return path


@pytest.fixture(scope="module")
def diariser():
    from earmark.plugins.pyannote.voice import VoiceDiarization

    return VoiceDiarization(str(SEGMENTATION))


@pytest.fixture
def named(diariser, gallery):
    from earmark.diarisation.pipeline import NamedDiarization

    return NamedDiarization(diariser, gallery)


def confusion(found, order=ORDER):
    """The share of the meeting that has a wrong name or none; pauses within the turns count too."""
    truth = Annotation()
    for number, name in enumerate(order):
        truth[Segment(5 * number, 5 * number + 5)] = name
    return IdentificationErrorRate()(truth, found, uem=Timeline([Segment(0, 15)]))


def test_a_real_pipeline_gives_names_at_the_times_that_it_found(named, diariser, meeting, torch):
    from pyannote.audio.pipelines.speaker_diarization import DiarizeOutput

    file = {"waveform": torch.from_numpy(soundfile.read(meeting, dtype="float32")[0])[None], "sample_rate": RATE}
    anonymous, output = diariser(file), named(file)
    assert isinstance(output, DiarizeOutput) and anonymous.speaker_diarization.labels()[0] == "SPEAKER_00"
    assert output.speaker_diarization.get_timeline() == anonymous.speaker_diarization.get_timeline()
    assert confusion(output.speaker_diarization) < 0.25 and confusion(output.exclusive_speaker_diarization) < 0.25
    voices = np.array([VoiceEmbedding()(Clip(speech(name, "enrol"))) for name in ("cori", "john")])
    assert output.speaker_diarization.labels() == ["cori", "john"]
    assert (output.speaker_embeddings @ voices.T).argmax(1).tolist() == [0, 1]


def test_paths_options_and_hooks_follow_pyannotes_conventions(named, meeting):
    from pyannote.audio.pipelines.utils.hook import ArtifactHook, Hooks, ProgressHook, TimingHook

    file = {"audio": meeting, "pipeline_kwargs": {"num_speakers": 1}}
    with Hooks(ArtifactHook(), ProgressHook(), TimingHook()) as hook:
        output = named(file, hook=hook)
    assert output.speaker_diarization.uri == "talk" and "waveform" not in file
    assert {"segmentation", "embeddings", "naming"} <= set(file["artifact"])
    assert list(file["artifact"]["naming"].results) == ["SPEAKER_00"]


@pytest.mark.parametrize("seconds", [21, 41])
def test_every_stage_of_a_long_recording_is_timed(gallery, torch, seconds):
    from pyannote.audio import Pipeline
    from pyannote.audio.pipelines.utils.hook import TimingHook

    from earmark.diarisation.pipeline import NamedDiarization

    class OneSpeaker(Pipeline):
        def default_parameters(self):
            return {}

        def apply(self, file, hook=None):
            annotation = Annotation()
            annotation[Segment(seconds - 5, seconds)] = "A"
            return annotation

    file = {"waveform": torch.tensor(np.resize(speech("john", "enrol"), (1, seconds * RATE))), "sample_rate": RATE}
    with TimingHook() as hook:
        assert NamedDiarization(OneSpeaker(), gallery)(file, hook=hook).labels() == ["john"]
    assert set(file["timing"]) == {"total", "naming"}


def test_bytes_and_a_channel_of_a_file(named, meeting):
    from earmark.diarisation.pipeline import _in_memory

    assert confusion(named(meeting.read_bytes()).speaker_diarization) < 0.25
    assert _in_memory({"audio": meeting, "channel": 0})["waveform"].shape == (1, 15 * RATE)


def test_a_chosen_channel_at_another_rate_and_a_3x_annotation(named, diariser, meeting, torch, monkeypatch):
    monkeypatch.setattr(diariser, "legacy", True)
    talk = soxr.resample(soundfile.read(meeting, dtype="float32")[0], RATE, 22_050)
    other = np.resize(soxr.resample(5 * speech("ljspeech", "enrol"), RATE, 22_050), len(talk))
    output = named({"waveform": torch.from_numpy(np.stack([other, talk])), "sample_rate": 22_050, "channel": 1})
    assert isinstance(output, Annotation) and confusion(output) < 0.25


def test_silence_gives_an_empty_output(named, torch):
    assert not named({"waveform": torch.zeros(1, 3 * RATE), "sample_rate": RATE}).speaker_diarization


def test_label_runs_a_pipeline_from_a_folder(gallery, meeting, run, tmp_path):
    gallery.remove("john")
    (tmp_path / "segmentation").symlink_to(SEGMENTATION)
    (tmp_path / "config.yaml").write_text(
        "pipeline:\n  name: earmark.plugins.pyannote.voice.VoiceDiarization\n"
        "  params:\n    segmentation: $model/segmentation\n"
    )
    status, out, err = run("label", gallery.path, meeting, "--pipeline", tmp_path, "--speakers", 2)
    assert status == 0 and "warning" not in err
    (tmp_path / "out.rttm").write_text(out)
    stranger, known = (found := load_rttm(tmp_path / "out.rttm")["talk"]).labels()
    assert stranger.startswith("SPEAKER_0") and confusion(found, (stranger, known, stranger)) < 0.25 and known == "cori"


@pytest.mark.parametrize("pipeline", ["pyannote/speaker-diarization-community-1", "no/such/folder", SEGMENTATION])
def test_a_pipeline_that_cannot_be_loaded_is_one_line(enrolled, meeting, run, pipeline, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    status, out, err = run("label", enrolled, meeting, "--pipeline", pipeline)
    assert (status, out, err.count("\n")) == (1, "", 1) and f"{pipeline}: the pipeline could not be loaded" in err


@pytest.mark.parametrize(
    ("setting", "first", "expected"), [(None, "sys", False), (None, "pyannote.audio", False), ("1", "sys", True)]
)
def test_telemetry_is_off_unless_the_user_turned_it_on(setting, first, expected):
    environment = {key: value for key, value in os.environ.items() if key != "PYANNOTE_METRICS_ENABLED"}
    environment |= {"PYANNOTE_METRICS_ENABLED": setting} if setting else {}
    # Only imports: pyannote reports nothing until a model is loaded.
    script = (
        f"import {first}, earmark.diarisation.pipeline, pyannote.audio.telemetry.metrics as metrics;"
        "print(metrics.is_metrics_enabled())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == f"{expected}\n"


def test_using_earmark_imports_no_torch_even_where_it_is_installed(enrolled):
    script = (
        "import sys, earmark.diarisation, earmark.live;"
        "earmark.Gallery.open(sys.argv[1]).identify(sys.argv[2]); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, enrolled, recording("john", "probe")], check=True)


def test_our_model_embeds_only_the_frames_of_the_speaker(torch):
    from pyannote.audio.pipelines.speaker_verification import PretrainedSpeakerEmbedding

    from earmark.plugins.pyannote.voice import VoiceModel

    john, cori = (speech(name, "other")[: 2 * RATE] for name in ("john", "cori"))
    waveforms = torch.from_numpy(np.append(john, cori)).expand(3, 1, -1)
    embed = PretrainedSpeakerEmbedding(VoiceModel())
    found = embed(waveforms, torch.tensor([[1.0, 0], [0, 1], [0, 0]]).repeat_interleave(50, 1))
    np.testing.assert_allclose(found[:2], [VoiceEmbedding()(Clip(each)) for each in (john, cori)], atol=1e-5)
    assert np.isnan(found[2]).all() and (embed.dimension, embed.min_num_samples) == (found.shape[1], 0.2 * RATE)


@pytest.fixture
def checkpoint(torch, tmp_path):
    """Saves one of pyannote's architectures, with random weights, as pyannote saves it."""
    import lightning
    from pyannote.audio.core.task import Problem, Resolution, Specifications
    from pyannote.audio.models import embedding

    def save(architecture="XVectorSincNet", edit=lambda saved: None, **settings):
        model = getattr(embedding, architecture)(**settings)
        model.specifications = Specifications(Problem.REPRESENTATION, Resolution.CHUNK, 5.0)
        saved = {"state_dict": model.state_dict(), "hyper_parameters": dict(model.hparams)}
        model.on_save_checkpoint(saved)
        edit(saved)
        (path := tmp_path / "embedding/pytorch_model.bin").parent.mkdir(exist_ok=True)
        torch.save(saved | {"pytorch-lightning_version": lightning.__version__}, path)
        return path

    return save


def feature(model, **options):
    return PyannoteEmbedding(PyannoteEmbedding.Options(model=str(model), **options))


@pytest.mark.parametrize(
    ("architecture", "rate"), [("WeSpeakerResNet34", 16_000), ("XVectorSincNet", 16_000), ("XVectorMFCC", 8_000)]
)
def test_the_feature_agrees_with_pyannotes_own_loader(checkpoint, torch, architecture, rate):
    from pyannote.audio import Inference, Model

    path, clip = checkpoint(architecture, sample_rate=rate), Clip(speech("john", "probe"))
    waveform = torch.from_numpy(soxr.resample(0.1 * clip.samples, RATE, rate))[None]
    theirs = Inference(Model.from_pretrained(path), window="whole")({"waveform": waveform, "sample_rate": rate})
    ours = feature(path.parents[1], subfolder="embedding")
    np.testing.assert_allclose(ours(clip), unit(theirs), atol=1e-5)
    assert ours(Clip(clip.samples[:1600])).shape == theirs.shape


@pytest.mark.parametrize("check", checks_for(PyannoteEmbedding).values(), ids=checks_for(PyannoteEmbedding))
def test_the_feature_conforms(checkpoint, check):
    check(Subject(PyannoteEmbedding, {"model": str(checkpoint())}))


def test_a_gallery_uses_the_feature_and_notices_a_new_file(checkpoint, gallery, tmp_path):
    before = feature(path := checkpoint(dimension=16)).fingerprint()
    (config := tmp_path / "mine.toml").write_text(
        'extends = "default"\n[members.theirs]\nclassifier = { name = "cosine", cuts = 8 }\nweight = 0.1\n'
        'feature = { name = "pyannote-embedding", model = "embedding" }\n'
    )
    gallery.remove("ljspeech")
    gallery.rebuild(config)
    result = gallery.identify(recording("john", "probe"))
    assert result.candidates[0].name == "john" and result.votes["theirs"].best in ("cori", "john")
    checkpoint(dimension=8)
    assert feature(path).fingerprint() != before


class Call:
    """Unpickles as a call."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_what_a_checkpoint_says_to_run_or_import_is_not(checkpoint, tmp_path):
    from lightning.pytorch.callbacks import EarlyStopping

    ran = str(tmp_path / "ran")

    def edit(saved):
        saved["callbacks"] = {EarlyStopping: defaultdict(list, seen=[1]), "call": Call(shutil.copy, (__file__, ran))}
        saved["pyannote.audio"]["architecture"]["module"] = "this"

    feature(checkpoint(edit=edit)).fetch()
    assert not Path(ran).exists() and "this" not in sys.modules


def test_files_that_hold_no_embedding_are_refused(checkpoint, meeting):
    partial = checkpoint(edit=lambda saved: saved["state_dict"].pop("embedding.weight"))
    for model, cause in (partial, "do not fit"), (SEGMENTATION, "PyanNet is not one of"), (meeting, "not a pyannote"):
        with pytest.raises(ConfigError, match=cause):
            feature(model).fetch()


def test_using_a_hub_model_never_downloads_it():
    with pytest.raises(earmark.ConfigError, match="has not been downloaded here"):
        feature("someone/embedding").fingerprint()


def test_a_mistyped_folder_is_not_taken_for_a_hub_id(enrolled, meeting, run):
    assert "./absent: no such file or folder" in run("label", enrolled, meeting, "--pipeline", "./absent")[2]
