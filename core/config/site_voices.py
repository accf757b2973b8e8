"""How people sound at a site, in a form that can lie in a rule folder.

Such folders are copied and shared, and outlive a person's removal from the gallery. So each voice is encrypted under
the digest of one of that person's enrolled recordings, and only a gallery that still holds the recording can read it.
"""

import hashlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earmark.arrays import Arrays, from_bytes, prefixed, to_bytes, under
from earmark.errors import RuleError
from earmark.fuzzy.files import ADAPTATION

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV


class SiteVoice(NamedTuple):
    vectors: Arrays
    """By the id of each member that reads vectors: their mean over the person's speech at the site."""
    seconds: float

    @classmethod
    def pooled(cls, voices: Sequence[SiteVoice]) -> SiteVoice:
        """Of people who have been merged. They were tuned together, and so have the same members."""
        seconds = sum(each.seconds for each in voices)
        means = {key: sum(each.seconds / seconds * each.vectors[key] for each in voices) for key in voices[0].vectors}
        return cls({key: np.asarray(mean) for key, mean in means.items()}, seconds)

    def encrypted(self, digest: str) -> bytes:
        vectors = {member: vector.astype(np.float32) for member, vector in self.vectors.items()}
        arrays = prefixed("vector.", vectors) | {"seconds": np.array(self.seconds)}
        return _cipher(digest).encrypt(to_bytes(arrays), None)

    @classmethod
    def decrypted(cls, encrypted: bytes, digest: str) -> SiteVoice:
        from cryptography.exceptions import InvalidTag

        try:
            arrays = from_bytes(_cipher(digest).decrypt(encrypted, None))
        except InvalidTag as error:
            raise RuleError(f"{ADAPTATION}: voices.{key_id(digest)} is damaged; run `earmark tune` again") from error
        return cls(under("vector.", arrays), float(arrays["seconds"]))


def key_id(digest: str) -> str:
    """Says which recording is the key, to those who hold it."""
    return hashlib.sha256(digest.encode()).hexdigest()[:16]


def _cipher(digest: str) -> AESSIV:
    """It needs no nonce, so tuning twice writes the same file."""
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return AESSIV(digest.encode())
