"""Nothing is lost: real processes that are killed, that compete, or that cannot write."""

import contextlib
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest
from conftest import NAMES, recording

from earmark import ConfigError, Gallery, GalleryError

# Kills its own process just before the Nth statement that writes. A tiny page cache makes SQLite
# spill a half-done transaction into the file, as a large one would.
KILLED_AT = """
import os, sys, earmark
gallery, countdown = earmark.Gallery.open(sys.argv[1]), int(sys.argv[2])
def trace(statement):
    global countdown
    countdown -= statement.startswith(("INSERT", "UPDATE", "DELETE", "COMMIT"))
    if not countdown:
        os.kill(os.getpid(), 9)
gallery.database._connection.execute("PRAGMA cache_size = 2")
gallery.database._connection.set_trace_callback(trace)
"""


def command(*arguments):
    return [sys.executable, "-m", "earmark", *map(str, arguments)]


def alter(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(sql)


def assert_whole(path, names=NAMES):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Gallery.open(path) as gallery:
        assert [gallery.identify(recording(name, "probe")).speaker for name in names] == list(names)
        return gallery.database.digests()


@pytest.mark.parametrize(
    ("change", "stride"),
    [
        (f"gallery.enroll('john', {str(recording('john', 'other'))!r})", 3),
        ("gallery.remove('john')", 2),
        ("gallery.rebuild()", 9),
    ],
    ids=["enroll", "remove", "rebuild"],
)
def test_killed_at_any_moment(enrolled, tmp_path, change, stride):
    before = assert_whole(enrolled)
    for moment in range(2, 99, stride):
        path = shutil.copy(enrolled, tmp_path / f"{moment}.earmark")
        status = subprocess.run([sys.executable, "-c", KILLED_AT + change, path, str(moment)]).returncode
        if status == 0:
            break
        assert status == -signal.SIGKILL
        assert assert_whole(path) == before
    assert moment > 2 + stride
    assert_whole(path, ["cori", "ljspeech"])


def test_writers_and_readers_at_once(tmp_path):
    path = tmp_path / "new.earmark"
    writers = [subprocess.Popen(command("enroll", path, name, recording(name, "enrol"))) for name in NAMES]
    assert [process.wait() for process in writers] == [0] * 3
    writers = [subprocess.Popen(command("enroll", path, "john", recording("john", p))) for p in ("other", "probe")]
    reading = command("identify", path, *[recording("cori", "probe")] * 100)
    readers = [subprocess.Popen(reading, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0].count("  cori  ") for process in readers] == [100] * 2
    assert [process.wait() for process in writers + readers] == [0] * 4
    assert len(assert_whole(path)) == 5


def test_a_full_disk(gallery):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (gallery.path.stat().st_size + 20_000,) * 2)

    before = assert_whole(gallery.path)
    enrol = command("enroll", gallery.path, "john", recording("john", "other"))
    done = subprocess.run(enrol, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert done.returncode == 1
    assert "the disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert assert_whole(gallery.path) == before


def test_a_read_only_gallery_answers_and_refuses_changes(gallery):
    alter(gallery.path, "DELETE FROM cache")
    gallery.path.chmod(0o400)
    before = gallery.path.read_bytes()
    # Root may write anywhere, unless it gives that power up.
    plain_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    asked, told = (
        subprocess.run([*plain_user, *command(verb, gallery.path, what)], capture_output=True, text=True)
        for verb, what in (("identify", recording("john", "probe")), ("remove", "john"))
    )
    assert (asked.returncode, told.returncode) == (0, 1)
    assert "  john  " in asked.stdout
    assert "read-only" in told.stderr
    assert gallery.path.read_bytes() == before


def test_damaged_models_are_made_again(gallery):
    alter(gallery.path, "UPDATE cache SET arrays = substr(arrays, 1, 50)")
    assert_whole(gallery.path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:50_000]), "damaged"),
        (lambda path: alter(path, "DROP TABLE speakers"), "damaged"),
        (lambda path: shutil.copy(recording("john", "probe"), path), "not an earmark gallery"),
        (lambda path: alter(path, "PRAGMA application_id = 0"), "damaged"),
        (lambda path: (path.write_bytes(b""), alter(path, "CREATE TABLE other (x)")), "not an earmark gallery"),
        (lambda path: alter(path, "PRAGMA user_version = 3"), "upgrade earmark"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_as_it_is(gallery, run, spoil, message):
    spoil(gallery.path)
    before = gallery.path.read_bytes()
    with pytest.raises(GalleryError, match=message):
        Gallery.open(gallery.path).identify(recording("john", "probe"))
    status, _, said = run("enroll", gallery.path, "john", recording("john", "other"))
    assert status == 1
    assert message in said
    assert gallery.path.read_bytes() == before


def test_a_gallery_whose_plugin_is_not_installed_can_be_rescued(gallery, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "default"\nfusion = "sum"')
    gallery.rebuild(tmp_path / "mine.toml")
    alter(gallery.path, "UPDATE setup SET content = CAST(replace(content, 'sum', 'os.system') AS BLOB)")
    orphan = Gallery.open(gallery.path)
    with pytest.raises(ConfigError, match=r"no fusion plugin 'os\.system' is installed"):
        orphan.identify(recording("john", "probe"))
    assert orphan.speakers == list(NAMES)
    orphan.rebuild("default")
    assert_whole(gallery.path)
