"""Imports run one way: plugins use the core, and the core knows no plugin."""

import ast
import os
import subprocess
import sys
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


def test_the_command_line_sits_on_top():
    assert {path for path in importers("core", "earmark.cli") if "/cli/" not in path} == {"core/__main__.py"}


def test_plugins_use_only_the_public_side_of_the_core():
    inner = [f"earmark.{name}" for name in ("gallery", "learning", "ensemble", "identifier", "registry", "cli")]
    assert importers("plugins", *inner) == {"plugins/refit.py"}  # a command, not a plugin


def test_nothing_is_pickled():
    assert not importers("core", "pickle") | importers("plugins", "pickle")


def test_discovery_is_light():
    program = "import sys, earmark; earmark.Registry(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "earmark.plugins" in loaded
    assert not {"torch", "sklearn", "parselmouth", "onnxruntime", "simpful"} & set(loaded)


def test_identifying_leaves_no_telemetry_to_be_sent(enrolled, tmp_path):
    """ONNX Runtime queues its reports, and a device id, under the home folder."""
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {"HOME": str(tmp_path)}
    command = [sys.executable, "-m", "earmark", "identify", enrolled, recording("john", "probe")]
    assert "john" in subprocess.check_output(command, env=bare, text=True)
    assert not list(tmp_path.rglob("*"))
