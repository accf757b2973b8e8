"""The gallery's file among other programs, and under the file rules of Windows."""

import os
import signal
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from earmark import GalleryError
from earmark.gallery import file
from earmark.gallery.database import Database

HOLDS = {"writer": "BEGIN IMMEDIATE", "committer": "BEGIN EXCLUSIVE", "reader": "BEGIN; SELECT * FROM state"}


@pytest.fixture
def ours(tmp_path):
    with closing(Database(tmp_path / "50% #1?.earmark", {"preset": b"default"})) as opened:
        yield opened


@pytest.fixture(params=HOLDS)
def other(request, ours):
    with closing(sqlite3.connect(ours.path, isolation_level=None, check_same_thread=False)) as connection:
        for statement in HOLDS[request.param].split(";"):
            connection.execute(statement).fetchall()
        yield connection


def add(opened):
    with opened.change():
        opened.add_speaker("Ada")


def test_a_change_waits_its_turn(ours, other):
    threading.Timer(0.5, other.rollback).start()
    add(ours)
    assert [row.name for row in ours.speakers()] == ["Ada"]


def test_ctrl_c_ends_the_wait_and_changes_nothing(ours, other):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        add(ours)
    signal.signal(signal.SIGINT, usual)
    other.rollback()
    assert (ours.speakers(), ours.revision()) == ([], 0)


def test_patience_has_an_end(ours, other, monkeypatch):
    monkeypatch.setattr(file, "_PATIENCE_SECONDS", 0)
    with pytest.raises(GalleryError, match="keeps the gallery locked"):
        add(ours)


def test_an_unused_gallery_goes_where_an_open_file_cannot_be_deleted(ours, monkeypatch):
    def unlink(path):
        try:
            ours.revision()
        except GalleryError:
            return os.remove(path)  # noqa: PTH107
        raise PermissionError("the file is being used by another process")

    monkeypatch.setattr(Path, "unlink", unlink)
    ours.delete_if_unused()
    assert not ours.path.exists()


def test_a_drive_without_permissions(tmp_path, monkeypatch):
    def chmod(path, mode):
        raise PermissionError("operation not permitted")

    monkeypatch.setattr(Path, "chmod", chmod)
    assert Database(tmp_path / "card.earmark", {"preset": b"default"}).setup() == {"preset": b"default"}
