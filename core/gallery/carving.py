"""Finding recordings in the pages of a gallery whose tables no longer lead to them.

What does not fit a row's own page lies in a chain of overflow pages, each of which begins with the number of the next.
The padding puts all of a recording there. Its last page may be filled up with zeros.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PAGE, _LINK = 4096, 4
_SEARCHED_PAGES = 8192  # past any config with its trained models
_FLAC = b"fLaC\0\0\0\x22"  # with the header of its first block, which has 34 bytes


def carve(path: Path) -> Iterator[bytes]:
    """Every FLAC file that begins in a page, whole or not."""
    with path.open("rb") as file:
        pages = -(-path.stat().st_size // _PAGE)
        for number in range(2, pages + 1):
            following, content = _page(file, number)
            ahead = _page(file, following)[1][: len(_FLAC) - 1] if 1 < following <= pages else b""
            if (start := (content + ahead).find(_FLAC)) < 0:
                continue
            chain = {number: content[start:]}
            while 1 < following <= pages and following not in chain:
                here, (following, content) = following, _page(file, following)
                chain[here] = content
            yield b"".join(chain.values())


def holds_recordings(path: Path) -> bool:
    """Whether one begins in the first pages. A FLAC file given by mistake has its own mark before them."""
    with path.open("rb") as file:
        return _FLAC in file.read(_SEARCHED_PAGES * _PAGE)[_PAGE:]


def _page(file: BinaryIO, number: int) -> tuple[int, bytes]:
    file.seek((number - 1) * _PAGE)
    page = file.read(_PAGE)
    return int.from_bytes(page[:_LINK]), page[_LINK:]
