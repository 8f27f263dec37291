"""The hashes by which a resent history finds its conversation. Stored rows depend on these recipes."""

import hashlib
import json
from collections.abc import Sequence

from threadkeep.context.matching import ENOUGH, Said, squeezed


def marks(owner: str, user: str | None, sent: Sequence[Said]) -> dict[int, int]:
    """By index, a hash for each reply: of the last few messages if the user is known, else of them all.

    Calls and results are no part of it, since some clients leave them out. A call's own is of its ids.
    """
    start = hashlib.blake2b(json.dumps([owner, user]).encode(), digest_size=8)
    digests: list[bytes] = []
    running, found, has_user_spoken = start.copy(), {}, False
    for index, each in enumerate(sent):
        if each.ids:
            if each.role == "assistant":
                (mark := start.copy()).update(json.dumps(each.ids).encode())
                found[index] = int.from_bytes(mark.digest(), signed=True)
            continue
        digests.append(hashlib.blake2b(json.dumps(each[:2]).encode(), digest_size=16).digest())
        running.update(digests[-1])
        has_user_spoken |= each.role == "user"
        # An opening greeting alone is the same for everyone.
        if each.role == "assistant" and has_user_spoken:
            mark = running
            if user:
                mark = start.copy()
                mark.update(b"".join(digests[-ENOUGH:]))
            found[index] = int.from_bytes(mark.digest(), signed=True)
    return found


def reply_mark(owner: str, user: str | None, text: str) -> int:
    """Of a reply alone, so it outlasts whatever a client does to the messages around it."""
    hashed = json.dumps([owner, user, squeezed(text)]).encode()
    return int.from_bytes(hashlib.blake2b(hashed, digest_size=8).digest(), signed=True)
