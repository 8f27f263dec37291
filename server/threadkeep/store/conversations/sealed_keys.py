"""A message's key may hold text, so an erasure leaves only its hash, by which a repeat is still known."""

import hashlib

_PREFIX = "sealed-key:"


def is_sealed(key: str) -> bool:
    return key.startswith(_PREFIX)


def sealed(key: str) -> str:
    return key if is_sealed(key) else _PREFIX + hashlib.sha256(key.encode()).hexdigest()[:32]
