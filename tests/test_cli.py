import csv
import io
import json
import re
import shutil
import subprocess
import sys

import pytest
from conftest import NAMES, recording

import earmark
from earmark.cli import app

PROBES = [str(recording(name, "probe")) for name in NAMES]


def test_the_demo(run):
    status, out, _ = run("demo")
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in out.splitlines() if " noise at " in line]
    assert status == 0
    assert [row[1] for row in rows] == [*NAMES, "(unknown voice)"]


def test_json_keeps_the_order_and_survives_a_bad_file(run, gallery):
    status, out, said = run("identify", gallery.path, PROBES[0], "missing.wav", PROBES[1], "--json")
    first, bad, last = map(json.loads, out.splitlines())
    assert status == 1
    assert first == {"file": PROBES[0]} | gallery.identify(PROBES[0]).to_dict()
    assert list(bad) == ["file", "error"]
    assert last["speaker"] == "john"
    assert said.count("\n") == 1


def test_csv_keeps_a_name_from_becoming_a_formula(run, gallery):
    gallery.rename("john", '=HYPERLINK("x", "y")')
    gallery.remove("cori")
    status, out, _ = run("identify", gallery.path, *PROBES, "--csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert status == 0
    assert [row["speaker"] for row in rows] == ["", '\'=HYPERLINK("x", "y")', "ljspeech"]
    assert rows[0]["reason"] == "unknown voice"


def test_explain(run, gallery):
    _, out, _ = run("identify", gallery.path, PROBES[1], "--explain")
    result = gallery.identify(PROBES[1])
    assert f"male {result.gate['male']:.2f} (soft)" in out
    assert "IF snr_db is very_high AND seconds is" in out
    for member, vote in result.votes.items():
        choice = ["john"] if vote.weight else []
        assert [member, f"{vote.weight:.2f}", *choice] in [line.split() for line in out.splitlines()]


def test_enrol_from_a_folder_then_list_rename_and_remove(run, tmp_path):
    for name in NAMES:
        (folder := tmp_path / "people" / name).mkdir(parents=True)
        shutil.copy(recording(name, "probe" if name == "cori" else "other"), folder)
        (folder / ".DS_Store").write_bytes(b"\0")
        (folder / "notes.txt").write_text("recorded in the kitchen")
    path = tmp_path / "g.earmark"
    status, out, said = run("enroll", path, "--from", tmp_path / "people")
    assert status == 1
    assert "cori" in said
    assert out.count("15 to 30 s is recommended") == 2
    assert run("rename", path, "john", "Zoë")[0] == run("remove", path, "ljspeech")[0] == 0
    assert [(each["name"], each["recordings"]) for each in json.loads(run("speakers", path, "--json")[1])] == [
        ("Zoë", 1)
    ]
    assert "Zoë" in run("speakers", path)[1]
    assert run("identify", path, tmp_path / "people" / "john")[1].count("Zoë") == 1


def test_a_failed_first_enrolment_leaves_no_gallery(run, tmp_path):
    assert run("enroll", tmp_path / "g.earmark", "john", PROBES[1])[0] == 1
    assert not list(tmp_path.iterdir())


def test_enrol_does_not_ignore_another_config(run, gallery):
    status, _, said = run("enroll", gallery.path, "john", recording("john", "other"), "--config", "paper")
    assert status == 1
    assert "earmark rebuild" in said


@pytest.mark.parametrize(
    "arguments",
    [
        ["enroll", "g"],
        ["enroll", "g", "name"],
        ["enroll", "g", *PROBES],
        ["identify", "g"],
        ["identify", "g", "a", "--json", "--csv"],
        ["nope"],
    ],
)
def test_wrong_usage(run, arguments):
    assert run(*arguments)[0] == 2


@pytest.mark.parametrize(
    "arguments",
    [
        *(["listen", *option] for option in (["--pause", "0"], ["--rate", "16"], ["--channels", "99"])),
        *(["evaluate", "clips", *option] for option in (["--snr", "5"], ["--seconds", "0"], ["--cuts", "2"])),
        ["identify", "clip.wav", "--stranger-rate", "nan"],
    ],
)
def test_a_value_that_an_option_cannot_take_is_wrong_usage(run, gallery, arguments):
    assert run(arguments[0], gallery.path, *arguments[1:])[0] == 2


def test_a_fault_is_one_line(run, tmp_path):
    status, out, said = run("identify", tmp_path / "none.earmark", PROBES[0])
    assert (status, out, said.count("\n")) == (1, "", 1)
    assert "none.earmark" in said


def test_version(run):
    assert run("--version")[:2] == (0, f"earmark {earmark.__version__}\n")


@pytest.mark.parametrize("command", [each.callback.__name__ for each in app.registered_commands])
def test_usage_names_each_argument_once_and_in_capitals(run, command):
    usage = run(command, "--help")[1].partition("\n\n")[0].split()
    assert usage[:3] == ["Usage:", "earmark", command]
    assert [word for word in usage[3:] if not re.fullmatch(r"[{\[][A-Z_]+[}\]](\.\.\.)?", word)] == []


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "earmark", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_light_commands_import_nothing_heavy(enrolled):
    for arguments in (["--help"], ["speakers", enrolled]):
        assert {"typer", "numpy", "earmark.api"} & imported_by(*arguments) == {"typer"}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_ready_gallery_identifies_without_the_training_libraries(gallery, preset):
    gallery.rebuild(preset)
    heavy = {"onnxruntime", "sklearn", "simpful", "torch", "matplotlib", "scipy.signal", "scipy.optimize"}
    assert heavy & imported_by("identify", gallery.path, PROBES[0]) == {"onnxruntime"}


def test_identify_reads_standard_input(run, enrolled, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(recording("john", "other").read_bytes())))
    status, out, _ = run("identify", enrolled, "-", "--json")
    assert (status, json.loads(out)["speaker"]) == (0, "john")


@pytest.mark.parametrize("command", [["identify", "-"], ["listen"]], ids=lambda each: each[0])
def test_a_closed_standard_input_is_an_empty_one(run, enrolled, monkeypatch, command):
    def answer(stdin):
        monkeypatch.setattr(sys, "stdin", stdin)
        return run(command[0], enrolled, *command[1:])

    assert (closed := answer(None)) == answer(io.TextIOWrapper(io.BytesIO())) and closed[0] == 1


def test_a_config_of_changes_alone_is_told_what_to_extend(run, tmp_path):
    (config := tmp_path / "mine.toml").write_text("stranger_rate = 0.05")
    status, _, err = run("enroll", tmp_path / "new.earmark", "john", recording("john", "other"), "--config", config)
    assert (status, 'extends = "default"' in err) == (1, True)


def test_a_gallery_gives_back_its_config_and_says_that_it_uses_that_copy(run, tmp_path):
    (config := tmp_path / "site.toml").write_text(text := 'extends = "default"\nmembers.noisy.weight = 0\n')
    assert (
        "does not switch it off"
        in run("enroll", tmp_path / "g", "john", recording("john", "other"), "--config", config)[2]
    )
    config.write_text('extends = "paper"')
    assert "own copy of site.toml" in run("rebuild", tmp_path / "g")[2]
    assert run("config", tmp_path / "g")[:2] == (0, text)


def test_a_listener_that_cannot_learn_says_so_before_anyone_speaks(run, tmp_path):
    run("enroll", tmp_path / "g", "john", recording("john", "other"), "--config", "telephone")
    status, _, message = run("listen", tmp_path / "g", "--learn")
    assert (status, "can learn" in message, "Listening" in message) == (1, True, False)


def test_a_tilde_that_the_shell_left_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("# mine")
    status, _, message = run("train", tmp_path, "--out=~")
    assert (status, "already holds a config" in message) == (1, True)
