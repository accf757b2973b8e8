"""Encoded bytes and binary file objects are taken wherever a path is."""

import io
import tempfile
import zipfile

import numpy as np
import pytest
from conftest import recording, speech

from earmark import AudioError, limits
from earmark.audio.entrance import read

PROBE = recording("john", "probe")
DATA = PROBE.read_bytes()


class Body:
    """A request's body: it can only be read, and comes a little at a time."""

    def __init__(self, data):
        self._file = io.BytesIO(data)

    def read(self, size):
        return self._file.read(min(size, 1000))


def just_written(file):
    file.write(DATA)
    return file


def in_an_archive():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("clip", DATA)
    return zipfile.ZipFile(buffer).open("clip")


FORMS = {
    "bytes": lambda: DATA,
    "bytearray": lambda: bytearray(DATA),
    "memoryview": lambda: memoryview(DATA),
    "BytesIO": lambda: io.BytesIO(DATA),
    "not rewound": lambda: just_written(io.BytesIO()),
    "spooled": lambda: just_written(tempfile.SpooledTemporaryFile()),  # noqa: SIM115
    "archive": in_an_archive,
    "body": lambda: Body(DATA),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_upload_reads_as_its_file_does(form):
    np.testing.assert_array_equal(read(FORMS[form]()), speech("john", "probe"))


def test_a_file_object_is_left_open_and_where_it_stood():
    with PROBE.open("rb") as file:
        file.read(4)
        np.testing.assert_array_equal(read(file), read(file))
        assert file.tell() == 4


def test_uploads_are_enrolled_alone_or_in_a_list_and_identified(gallery):
    gallery.remove("john")
    with recording("john", "enrol").open("rb") as file:
        first = gallery.enroll("john", file)
    assert gallery.identify(DATA).speaker == "john"
    second = gallery.enroll("john", [DATA, io.BytesIO(recording("john", "other").read_bytes())])
    assert first.added_seconds > 15 and second.added_seconds > 6


def test_a_file_object_that_cannot_give_bytes(tmp_path):
    class Upload:
        async def read(self, size):
            return DATA

    with PROBE.open() as text, (tmp_path / "new.wav").open("wb") as written, PROBE.open("rb") as closed:
        closed.close()
        for file, message in [
            (text, r'probe\.opus: .*open it with "rb"'),
            (written, r"new\.wav: .*open for reading"),
            (closed, "closed file"),
            (Upload(), "await"),
        ]:
            with pytest.raises(AudioError, match=message):
                read(file)


def test_the_limit_of_a_stream(monkeypatch):
    monkeypatch.setattr(limits, "STREAM_BYTES", len(DATA) - 1)
    with pytest.raises(AudioError, match="save it as a file"):
        read(Body(DATA))
