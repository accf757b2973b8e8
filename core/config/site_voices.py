"""How people sound at a site, in a form that can lie in a rule folder.

Such folders are copied and shared, and outlive a person's removal from the gallery. So each voice is encrypted under
the digest of one of that person's enrolled recordings, and only a gallery that still holds the recording can read it.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earmark.arrays import Arrays, from_bytes, prefixed, to_bytes, under

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV


class SiteVoice(NamedTuple):
    vectors: Arrays
    """By the id of each member that reads vectors: their mean over the person's speech at the site."""
    seconds: float

    def encrypted(self, digest: str) -> bytes:
        vectors = {member: vector.astype(np.float32) for member, vector in self.vectors.items()}
        arrays = prefixed("vector.", vectors) | {"seconds": np.array(self.seconds)}
        return _cipher(digest).encrypt(to_bytes(arrays), None)

    @classmethod
    def decrypted(cls, encrypted: bytes, digests: Iterable[str]) -> "SiteVoice | None":
        """None unless one of these is the key."""
        from cryptography.exceptions import InvalidTag

        for digest in digests:
            with suppress(InvalidTag):
                arrays = from_bytes(_cipher(digest).decrypt(encrypted, None))
                return cls(under("vector.", arrays), float(arrays["seconds"]))
        return None


def _cipher(digest: str) -> "AESSIV":
    """It needs no nonce, so tuning twice writes the same file."""
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(digest.encode())
