"""Lines a history that a client resent up with the stored one."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threadkeep.objects import ToolCall

ENOUGH = 4
"""How many messages in a row identify a conversation whose client is known."""


class Said(NamedTuple):
    role: str
    text: str | None
    """Stripped. None for an erased message, which matches whatever the client still holds."""
    ids: tuple[str, ...] = ()
    """Of the calls that it makes, or of the one that it answers."""
    images: tuple[str | None, ...] = ()
    """Their URLs in a prompt. None for an erased one, which matches any."""


def said_in(
    role: str, content: str, calls: Sequence[ToolCall], call_id: str | None, images: Sequence[str | None] = ()
) -> Said:
    """A call is known without the text beside it, which some clients drop."""
    if calls:
        return Said(
            role,
            " ".join(call.name + _normal(call.arguments) for call in calls),
            tuple(call.id for call in calls),
        )
    return Said(role, content.strip(), (call_id,) if call_id else (), tuple(images))


def _normal(arguments: str) -> str:
    """Clients parse the arguments and write them out again."""
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments


@dataclass(frozen=True)
class Match:
    """The two agree on `length` messages, which end just before these two indexes."""

    sent_end: int
    stored_end: int
    length: int

    @property
    def is_from_the_start(self) -> bool:
        return self.length == self.sent_end == self.stored_end


def match_around(sent: Sequence[Said], stored: Sequence[Said], at_sent: int, at_stored: int) -> Match:
    """The longest run of agreement on both sides of a boundary."""
    behind = _agreeing(reversed(sent[:at_sent]), reversed(stored[:at_stored]))
    ahead = _agreeing(iter(sent[at_sent:]), iter(stored[at_stored:]))
    return Match(at_sent + ahead, at_stored + ahead, behind + ahead)


def match_at_the_end(sent: Sequence[Said], stored: Sequence[Said], *, is_retry: bool) -> Match | None:
    """The usual case: what was sent is stored, up to the stored end, but the newest message or results."""
    past = len(sent) - 1
    while past and sent[past].role == sent[past - 1].role == "tool":
        past -= 1
    # A retry's newest message is stored too, and perhaps its reply.
    new = len(sent) - past
    ends = [len(stored) - new - 1, len(stored) - new] if is_retry else []
    for end in (*ends, len(stored)):
        match = match_around(sent, stored, past, max(end, 0))
        if match.length == match.sent_end >= past + (end != len(stored)):
            return match
    return None


def match_anywhere(sent: Sequence[Said], stored: Sequence[Said]) -> Match | None:
    """For a conversation that is named: the match that explains most of what was sent."""
    found = [match_around(sent, stored, 0, 0)]
    if boundary := _latest_shared_run(sent, stored):
        found.append(match_around(sent, stored, *boundary))
    # A client that trims hard may overlap the stored end by fewer messages, or repeat its last request.
    for overlap in range(1, min(ENOUGH + 2, len(stored) + 1)):
        match = match_around(sent, stored, 0, len(stored) - overlap)
        if match.stored_end == len(stored) or match.length >= max(2, len(sent) - 1):
            found.append(match)
    best = max(found, key=lambda match: (match.sent_end, match.length, match.stored_end))
    return best if best.length else None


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


def _latest_shared_run(sent: Sequence[Said], stored: Sequence[Said]) -> tuple[int, int] | None:
    """Where `ENOUGH` messages in a row end on each side. Up to half of the stored ones may be erased."""
    # The caller's match checks the images, of which any may be erased.
    sent, stored = (
        [each._replace(images=()) if each.images else each for each in side] for side in (sent, stored)
    )
    places = {tuple(stored[end - ENOUGH : end]): end for end in range(ENOUGH, len(stored) + 1)}
    erasures = {tuple(each.text is None for each in run) for run in places}
    masks = sorted((mask for mask in erasures if sum(mask) <= ENOUGH // 2), key=lambda it: (sum(it), it))
    for end in range(len(sent), ENOUGH - 1, -1):
        for mask in masks:
            pairs = zip(sent[end - ENOUGH : end], mask, strict=True)
            if place := places.get(tuple(Said(each.role, None) if gone else each for each, gone in pairs)):
                return end, place
    return None


def _agreeing(sent: Iterator[Said], stored: Iterator[Said]) -> int:
    count = 0
    for mine, theirs in zip(sent, stored, strict=False):
        if mine.role != theirs.role or (
            theirs.text is not None and theirs != mine and not _is_but_for_erased_images(mine, theirs)
        ):
            break
        count += 1
    return count


def _is_but_for_erased_images(sent: Said, stored: Said) -> bool:
    return (
        sent[:3] == stored[:3]
        and len(sent.images) == len(stored.images)
        and all(theirs in (None, mine) for mine, theirs in zip(sent.images, stored.images, strict=True))
    )
