"""Imports run one way: plugins use the core, and the core knows no plugin."""

import ast
import os
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

from conftest import recording

ROOT = Path(__file__).parents[1]


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {f"{n.module}.{alias.name}" for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}


def importers(folder, *prefixes):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    return {str(path.relative_to(ROOT)) for path in files if any(name.startswith(prefixes) for name in imports(path))}


def test_the_core_imports_no_plugin():
    assert not importers("core", "earmark.plugins", "earmark.rules")


LAYERS = [
    "errors limits progress arrays",
    "documents names result drawing",
    "audio",
    "plugin",
    "fuzzy",
    "config",
    "scoring",
    "fitting",
    "gallery",
    "batch",
    "comparison evaluation diarisation live sklearn_adapter sklearn_estimator",
    "testing tuning service",
    "cli",
    "api __main__",
    "__init__",
]
"""Each imports only from the lines above its own."""


def test_each_layer_imports_only_those_below_it():
    level = {unit: number for number, line in enumerate(LAYERS) for unit in line.split()}
    for path in (ROOT / "core").rglob("*.py"):
        unit = Path(path.relative_to(ROOT / "core").parts[0]).stem
        # A name that is no unit, such as earmark.Gallery, comes from the public package.
        used = {f"{name}.__init__".split(".")[1] for name in imports(path) if name.split(".")[0] == "earmark"}
        above = {other for other in used - {unit} if level.get(other, len(LAYERS)) >= level[unit]}
        assert not above, f"{path.relative_to(ROOT)} imports {above}"


def test_no_modules_import_each_other_in_a_ring():
    paths = [path.relative_to(ROOT / "core") for path in (ROOT / "core").rglob("*.py") if path.stem != "__init__"]
    files = {".".join(("earmark", *path.with_suffix("").parts)): ROOT / "core" / path for path in paths}
    needs = {
        module: files.keys() & {each for name in imports(path) for each in (name, name.rpartition(".")[0])}
        for module, path in files.items()
    }
    assert len(list(TopologicalSorter(needs).static_order())) == len(files) > 50


def test_plugins_use_only_the_public_side_of_the_core():
    assert not importers("plugins", *(f"earmark.{name}" for name in ("gallery", "fitting", "config", "cli")))


def test_the_package_needs_no_recipe():
    assert not importers("core", "recipes") | importers("plugins", "recipes")


def test_nothing_is_pickled():
    assert not importers("core", "pickle") | importers("plugins", "pickle")


def test_discovery_is_light():
    program = "import sys, earmark; earmark.Registry(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "earmark.plugins" in loaded
    assert not {"torch", "sklearn", "parselmouth", "onnxruntime", "simpful", "scipy.fft"} & set(loaded)


def test_identifying_leaves_no_telemetry_to_be_sent(enrolled, tmp_path):
    """ONNX Runtime queues its reports, and a device id, under the home folder."""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {"HOME": str(tmp_path)}
    command = [sys.executable, "-m", "earmark", "identify", enrolled, recording("john", "probe")]
    assert "john" in subprocess.check_output(command, env=bare, text=True)
    assert not list(tmp_path.rglob("*"))
