"""Seeds derived from a position in the work, so that no random state has to be saved."""

import hashlib


def derive_seed(*position: int | str) -> int:
    """Return a 31-bit seed that depends on every part of `position` and on nothing else."""
    digest = hashlib.blake2b(repr(position).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "big") >> 1
