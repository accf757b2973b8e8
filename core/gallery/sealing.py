"""Cached arrays as a gallery stores them: safetensors, then a CRC-32. Neither SQLite nor safetensors would notice a
changed number."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from earmark.arrays import Arrays, from_bytes, to_bytes

_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end in their own
_LENGTH = 8  # bytes, in which safetensors gives the length of its JSON header


def seal(arrays: Arrays) -> bytes:
    content = to_bytes(arrays)
    return content + zlib.crc32(content).to_bytes(4, "little")


def unseal[K](entries: Iterable[tuple[K, object]]) -> dict[K, Arrays]:
    """What is damaged is left out, and so made again.

    Everyone's models mostly share one header. Parsing it once for them all halves the time that a large gallery
    takes to open.
    """
    by_header = defaultdict[bytes, dict[K, bytes]](dict)
    for key, sealed in entries:
        if isinstance(sealed, bytes) and len(sealed) > _LENGTH and zlib.crc32(sealed) == _RESIDUE:
            by_header[sealed[: _LENGTH + int.from_bytes(sealed[:_LENGTH], "little")]][key] = sealed
    found: dict[K, Arrays] = {}
    for header, alike in by_header.items():
        layout, stacks = json.loads(header[_LENGTH:]), {}
        data = np.frombuffer(b"".join(alike.values()), np.uint8).reshape(len(alike), -1)[:, len(header) :]
        for name, example in from_bytes(next(iter(alike.values()))[:-4]).items():
            start, end = layout[name]["data_offsets"]
            stacks[name] = data[:, start:end].copy().view(example.dtype).reshape(len(alike), *example.shape)
        found |= {key: {name: stack[row, ...] for name, stack in stacks.items()} for row, key in enumerate(alike)}
    return found
