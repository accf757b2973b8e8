"""The `neural` preset, with a tiny model made here. The hub is a mock on loopback, reached by the real client."""

import hashlib
import json
import os
import runpy
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
import tomli
from conftest import NAMES, recording, speech

import earmark
from earmark.config.setup import preset_text
from earmark.plugin.registry import default_registry
from earmark.plugins.features.kaldi import kaldi_fbank
from earmark.plugins.features.onnx_embedding import OnnxEmbedding
from earmark.testing import Subject, checks_for

PRESET = preset_text("neural", default_registry())
HUB_ID = tomli.loads(PRESET)["members"]["pretrained"]["feature"]["model"]
PEER = Path(__file__).parents[2] / "shared/peer.py"
COMMIT = "1" * 40


def projection(seed, bands=80, width=48):
    return np.random.default_rng(seed).normal(size=(bands, width)).astype(np.float32)


def tiny_model(weights, source="feats", pooled=True):
    """Projects each frame, and pools the sizes of the results over time."""
    pooling = "ReduceMean <axes = [1], keepdims = 0>" if pooled else "Identity"
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        tiny (float[batch, frames, {len(weights)}] {source}) => (float[{"?, ?" if pooled else "?, ?, ?"}] embs) {{
            projected = MatMul({source}, weights)
            sizes = Abs(projected)
            embs = {pooling} (sizes)
        }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    return model.SerializeToString()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "models").mkdir()
    (path := tmp_path / "models/tiny.onnx").write_bytes(tiny_model(projection(0)))
    return path


def config_for(model, folder):
    """The preset with its one `model` line changed, as a user would change it."""
    assert PRESET.count("\nmodel = ") == 1
    (path := folder / "neural.toml").write_text(PRESET.replace(json.dumps(HUB_ID), json.dumps(str(model))))
    return path


def embed(samples, **options):
    return OnnxEmbedding(OnnxEmbedding.Options(**options))(earmark.Clip(samples))


@pytest.mark.parametrize("check", checks_for(OnnxEmbedding).values(), ids=checks_for(OnnxEmbedding))
def test_conformance(model, check):
    check(Subject(OnnxEmbedding, {"model": str(model)}))


@pytest.mark.parametrize(
    ("source", "options"), [("feats", {}), ("feature", {"window": "povey"}), ("feats", {"bands": 40})]
)
def test_the_model_is_given_filterbanks_less_their_mean(model, source, options):
    front_end = {"bands": 80, "window": "hamming"} | options
    model.write_bytes(tiny_model(weights := projection(0, front_end["bands"]), source))
    samples = speech("john", "probe")
    frames = kaldi_fbank(32768 * samples, **front_end)
    expected = np.abs((frames - frames.mean(0)) @ weights).mean(0)
    ours = embed(samples, model=str(model), **options)
    np.testing.assert_allclose(ours, expected / np.linalg.norm(expected), atol=1e-3)


@pytest.mark.parametrize("given", ["models/tiny.onnx", "models", "{folder}/models/tiny.onnx"])
def test_a_file_or_folder_counts_from_the_config(model, tmp_path, given):
    with earmark.Gallery.create(tmp_path / "g.earmark", config_for(given.format(folder=tmp_path), tmp_path)) as gallery:
        assert gallery.ensemble().members[-1].plugin.feature.network.path == model


@pytest.mark.parametrize(
    ("given", "content", "message"),
    [
        ("models/absent.onnx", b"", "no such file or folder; set `model`"),
        ("models", b"", r"2 files like \*\.onnx; set `model`"),
        ("models/other.onnx", b"a web page", "is not an ONNX model"),
        ("models/other.onnx", tiny_model(projection(0, bands=40)), r"\(batch, frames, 80\).*`bands`"),
        ("models/other.onnx", tiny_model(projection(0), pooled=False), "not a vector"),
    ],
    ids=["missing", "ambiguous", "damaged", "other bands", "no pooling"],
)
def test_an_unusable_model_is_refused_before_a_gallery_is_made(model, tmp_path, given, content, message):
    model.with_name("other.onnx").write_bytes(content)
    with pytest.raises(earmark.ConfigError, match=message) as refusal:
        earmark.Gallery.create(tmp_path / "g.earmark", config_for(given, tmp_path))
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "g.earmark").exists()


def test_a_hub_id_without_the_client_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(earmark.ConfigError, match=r"install earmark\[neural\]"):
        earmark.Gallery.create(tmp_path / "g.earmark", "neural")


def test_a_gallery_moves_to_neural_with_no_new_enrolment(gallery, model, tmp_path, run):
    assert run("rebuild", gallery.path, "--config", config_for(model, tmp_path))[0] == 0
    results = [gallery.identify(recording(name, "other")) for name in NAMES]
    assert [result.speaker for result in results] == list(NAMES)
    assert [result.votes["pretrained"].best for result in results] == list(NAMES)


@pytest.fixture
def gallery_of_one(model, tmp_path):
    with earmark.Gallery.create(tmp_path / "one.earmark", config_for(model, tmp_path)) as gallery:
        gallery.enroll("cori", recording("cori", "enrol"))
        yield gallery


def test_a_gallery_of_one_keeps_strangers_out(gallery_of_one):
    assert [gallery_of_one.identify(recording(name, "probe")).speaker for name in ("cori", "john")] == ["cori", None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file or folder.*earmark rebuild GALLERY --config"),
        (b"cut short", "is not an ONNX model"),
        (tiny_model(projection(0), pooled=False), "not a vector"),
    ],
    ids=["moved", "damaged", "no pooling"],
)
def test_a_model_that_is_spoilt_later_is_named_with_a_remedy(gallery_of_one, model, content, message):
    model.write_bytes(content) if content else model.unlink()
    with pytest.raises(earmark.ConfigError, match=f"tiny.onnx.*{message}"):
        earmark.Gallery.open(gallery_of_one.path).identify(recording("cori", "probe"))


@pytest.mark.parametrize("config", ["mine.toml", "deeper/heir.toml"])
def test_a_table_without_a_name_changes_the_options_of_the_inherited_plugin(model, tmp_path, config):
    (tmp_path / "mine.toml").write_text('extends = "neural"\n[members.pretrained.feature]\nmodel = "models/tiny.onnx"')
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper/heir.toml").write_text(
        'extends = "../mine.toml"\nmembers.pretrained.classifier.shrinkage = 0.7'
    )
    with earmark.Gallery.create(tmp_path / "g.earmark", tmp_path / config) as gallery:
        cosine = gallery.ensemble().members[-1].plugin
    assert (cosine.feature.network.path.resolve(), cosine.options.cuts) == (model, 16)
    assert cosine.options.shrinkage == (0.5 if config == "mine.toml" else 0.7)


def test_a_table_without_a_name_and_nothing_to_inherit_says_so(tmp_path):
    (tmp_path / "c.toml").write_text('extends = "default"\n[members.new]\nfeature.bands = 40\nclassifier = "gmm"')
    with pytest.raises(earmark.ConfigError, match=r"members\.new\.feature: .*add name ="):
        earmark.Gallery.create(tmp_path / "g.earmark", tmp_path / "c.toml")


def test_a_changed_model_file_is_noticed(gallery_of_one, model):
    def stages_on_opening():
        stages = []
        with earmark.Gallery.open(gallery_of_one.path) as gallery:
            gallery.identifier(lambda steps, stage: stages.append(stage) or steps)
            assert gallery.identify(recording("cori", "probe")).speaker == "cori"
        return stages

    gallery_of_one.identifier()
    model.write_bytes(model.read_bytes())
    assert not stages_on_opening()
    model.write_bytes(tiny_model(projection(1)))  # of the same size
    assert stages_on_opening()


class Hub(ThreadingHTTPServer):
    """Serves one repository, and notes what was asked for."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {"voxceleb_resnet34_LM.onnx": tiny_model(projection(0)), "avg_model.pt": b"not wanted"}
        self.requests, self.folder = [], folder

    def earmark(self, *arguments, **variables):
        """The client reads its settings on import, so the command runs in a process of its own."""
        kept = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "HUGGING"))}
        ours = {"HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}", "HF_HOME": str(self.folder / "cache")}
        ours |= {"HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-m", "earmark", *map(str, arguments)]
        return subprocess.run(command, env=kept | ours | variables, cwd=self.folder, capture_output=True, text=True)


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = self.path.partition("?")[0], self.server.files
        self.server.requests.append((self.command, path))
        if path.startswith(f"/api/models/{HUB_ID}/tree/"):
            tree = [{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()]
            body = json.dumps(tree).encode()
        elif path.startswith(f"/api/models/{HUB_ID}"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": HUB_ID, "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = files.get(path.removeprefix(f"/{HUB_ID}/resolve/{COMMIT}/"), b"")
        self.send_response(200 if body else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_model_is_downloaded_once_and_never_on_opening(hub):
    first = hub.earmark("enroll", "g.earmark", "john", recording("john", "other"), "--config", "neural")
    assert first.returncode == 0, first.stderr
    downloads = [Path(path).name for method, path in hub.requests if method == "GET" and "/resolve/" in path]
    assert downloads == ["voxceleb_resnet34_LM.onnx"]

    hub.requests.clear()
    assert hub.earmark("rebuild", "g.earmark", "--config", "neural").returncode == 0
    answer = hub.earmark("identify", "g.earmark", recording("john", "probe"), "--json")
    assert json.loads(answer.stdout)["votes"]["pretrained"]["best"] == "john"
    elsewhere = hub.earmark("identify", "g.earmark", recording("john", "probe"), HF_HOME=str(hub.folder / "empty"))
    assert elsewhere.returncode == 1 and "has not been downloaded here; run `earmark rebuild" in elsewhere.stderr
    assert not hub.requests


@pytest.mark.parametrize("within", ['/speaker/v1.0"', '/speaker/v1.0/model.onnx"', '", subfolder = "speaker/v1.0"'])
def test_a_model_in_a_subfolder_of_its_repository(hub, within):
    hub.files["speaker/v1.0/model.onnx"] = tiny_model(projection(1))
    feature = f'{{ name = "onnx-embedding", model = "{HUB_ID}{within} }}'
    (config := hub.folder / "mine.toml").write_text(f'extends = "neural"\nmembers.pretrained.feature = {feature}')
    enrolled = hub.earmark("enroll", "g.earmark", "john", recording("john", "other"), "--config", config)
    assert enrolled.returncode == 0, enrolled.stderr
    assert {Path(path).name for _, path in hub.requests if "/resolve/" in path} == {"model.onnx"}


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(earmark.ConfigError, match="no such file or folder"):
        earmark.Gallery.create(tmp_path / "g.earmark", config_for("models/speaker/model.onnx", tmp_path))


def test_offline_the_error_says_how_to_supply_the_file(hub):
    refused = hub.earmark(
        "enroll", "g.earmark", "a", recording("john", "other"), "--config", "neural", HF_HUB_OFFLINE="1"
    )
    [message] = refused.stderr.splitlines()
    assert refused.returncode == 1
    assert f"{HUB_ID} could not be downloaded" in message and "set `model` to that file's path" in message
    assert not hub.requests and not (hub.folder / "g.earmark").exists()


def test_an_id_that_the_hub_lacks_is_refused(hub):
    config = config_for("nobody/nothing", hub.folder)
    refused = hub.earmark("enroll", "g.earmark", "a", recording("john", "other"), "--config", config)
    assert refused.returncode == 1 and "nobody/nothing could not be downloaded" in refused.stderr
    assert hub.requests


@pytest.mark.heavy
def test_a_real_model_embeds_as_its_own_front_end_does_and_names_voices(tmp_path):
    peer = runpy.run_path(str(PEER))
    real, reference = str(peer["model"]()), peer["Embedder"]()
    for name in NAMES:
        assert embed(speech(name, "probe"), model=real, window="povey") @ reference(speech(name, "probe")) > 0.99

    with earmark.Gallery.create(tmp_path / "g.earmark", config_for(real, tmp_path)) as gallery:
        for name in ("cori", "john"):
            gallery.enroll(name, recording(name, "enrol"))
        results = [gallery.identify(recording(name, "probe")) for name in ("cori", "john", "ljspeech")]
    assert [result.speaker for result in results] == ["cori", "john", None]
    assert [result.votes["pretrained"].best for result in results[:2]] == ["cori", "john"]


@pytest.mark.heavy
def test_a_real_model_is_heard_in_a_gallery_of_two(tmp_path):
    config = config_for(runpy.run_path(str(PEER))["model"](), tmp_path)
    people = {name: min((PEER.parent / "data/background" / name).iterdir()) for name in ("so0075", "so0567")}
    with earmark.Gallery.create(tmp_path / "g.earmark", config) as gallery:
        for name, file in people.items():
            gallery.enroll(name, file)
        assert gallery.identify(people["so0075"]).votes["pretrained"].weight > 0.1


@pytest.mark.filterwarnings("ignore::earmark.EarmarkWarning")
@pytest.mark.parametrize("people", [NAMES[:1], NAMES[:2]])
def test_a_near_twin_of_a_trained_member_makes_a_small_gallery_hardly_surer(tmp_path, people):
    twin = 'members.twin = { feature = "voice", classifier = { name = "cosine", shrinkage = 0.89 } }'
    ratios = []
    for number, members in enumerate(["", twin]):
        (config := tmp_path / f"{number}.toml").write_text(f'extends = "default"\n{members}')
        with earmark.Gallery.create(tmp_path / f"{number}.earmark", config) as gallery:
            for name in people:
                gallery.enroll(name, recording(name, "enrol"))
            identifier = gallery.identifier()
            heard = identifier.observe(earmark.Clip(speech(people[0], "probe")))
            ratios.append(identifier.weigh(heard).log_ratios[0])
    assert 0 < ratios[1] < 1.3 * ratios[0]


def test_weights_in_a_file_of_their_own_are_part_of_the_fingerprint(tmp_path):
    fingerprints = set()
    for seed in (0, 1):
        (tmp_path / "net.onnx.data").unlink(missing_ok=True)
        network = onnx.load_from_string(tiny_model(projection(seed)))
        onnx.save(network, tmp_path / "net.onnx", save_as_external_data=True, location="net.onnx.data")
        fingerprints.add(OnnxEmbedding({"model": str(tmp_path / "net.onnx")}).fingerprint())
    assert len(fingerprints) == 2
