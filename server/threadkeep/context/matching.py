"""Lines a history that a client resent up with the stored one.

Clients trim, wrap, reorder and summarise, so the two are covered with runs on which they agree, the longest
first. What is new begins after the run that reaches furthest into the stored history.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threadkeep.objects import ToolCall

ENOUGH = 4
"""How many messages in a row identify a place in a conversation."""

_LEAST_WRAPPING = 20
_PLACES_TRIED = 6
_MOST_PAST_THE_END = 12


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


def squeezed(text: str) -> str:
    return "".join(text.split())


@dataclass(frozen=True)
class Run:
    """The two agree on `length` messages, which end just before these two indexes."""

    sent_end: int
    stored_end: int
    length: int
    solid: int = 0
    """How many of them are evidence: neither erased nor the request's newest."""

    @property
    def sent_start(self) -> int:
        return self.sent_end - self.length

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [(self.sent_end - n, self.stored_end - n) for n in range(self.length, 0, -1)]

    @property
    def is_from_the_start(self) -> bool:
        return self.length == self.sent_end == self.stored_end


@dataclass(frozen=True)
class Alignment:
    last: Run
    """What was sent after it is new, or has moved. It is empty if nothing is in common."""
    others: Sequence[Run] = ()

    @classmethod
    def of_nothing(cls, stored: Sequence[Said]) -> "Alignment":
        return cls(Run(0, len(stored), 0))

    @property
    def runs(self) -> list[Run]:
        return [*self.others, self.last]


def newest_start(sent: Sequence[Said]) -> int:
    """Where the user's newest message, or the newest results, begin."""
    start = len(sent)
    while start and sent[start - 1].role == "tool":
        start -= 1
    return start - 1 if start == len(sent) and sent and sent[-1].role == "user" else start


def run_around(sent: Sequence[Said], stored: Sequence[Said], at_sent: int, at_stored: int) -> Run:
    """The longest run of agreement on both sides of a boundary."""
    shift, past, solid = at_stored - at_sent, newest_start(sent), 0
    ends = []
    for index, step in ((at_sent - 1, -1), (at_sent, 1)):
        while 0 <= index < len(sent) and 0 <= index + shift < len(stored):
            mine, theirs = sent[index], stored[index + shift]
            # An edit of the last message may well be a part of what it replaces.
            if mine != theirs and not _stands_for(mine, theirs, loosely=index < len(sent) - 1):
                break
            solid += theirs.text is not None and index < past
            index += step
        ends.append(index)
    before, after = ends
    return Run(after, after + shift, after - before - 1, solid)


def run_at_the_end(sent: Sequence[Said], stored: Sequence[Said], *, is_retry: bool) -> Run | None:
    """The usual case: what was sent is stored, up to the stored end, but the newest message or results."""
    past = newest_start(sent)
    # A retry's newest message is stored too, and perhaps its reply.
    new = len(sent) - past
    ends = [len(stored) - new - 1, len(stored) - new] if is_retry else []
    for end in (*ends, len(stored)):
        run = run_around(sent, stored, past, max(end, 0))
        if run.length == run.sent_end >= past + (end != len(stored)):
            return run
    return None


def align(sent: Sequence[Said], stored: Sequence[Said], *, is_retry: bool = False) -> Alignment:
    usual = run_at_the_end(sent, stored, is_retry=is_retry)
    # Erased messages agree with anything, so with some in it, another place may have more to show.
    if usual and usual.solid == newest_start(sent):
        return Alignment(usual)
    runs = _tiled(sent, stored, _runs(sent, stored) | ({usual} if usual else set()))
    if not runs:
        return Alignment(usual) if usual else Alignment.of_nothing(stored)
    last = max(runs, key=lambda run: (_last_solid(run, stored), run.sent_end))
    return Alignment(last, [run for run in runs if run is not last])


def _last_solid(run: Run, stored: Sequence[Said]) -> int:
    within = range(run.stored_end - 1, run.stored_end - run.length - 1, -1)
    return next((index for index in within if stored[index].text is not None), -1)


def _runs(sent: Sequence[Said], stored: Sequence[Said]) -> set[Run]:
    """Those worth weighing. The work is linear, however often a message repeats."""
    past, places = newest_start(sent), defaultdict(list)
    for index, each in enumerate(stored):
        places[each[:3]].append(index)
    found = {run_around(sent, stored, 0, 0)}
    # The stored end is tried whatever it says, since it may be wrapped or erased.
    for end in range(past, max(past - _MOST_PAST_THE_END, 0), -1):
        found.add(run_around(sent, stored, end, len(stored)))
    index = past - 1
    while index >= 0:
        seen = places.get(sent[index][:3], [])
        through = [run_around(sent, stored, index, at) for at in {*seen[:1], *seen[-_PLACES_TRIED:]}]
        found.update(through)
        index = min([index, *(run.sent_start for run in through if run.solid >= ENOUGH)]) - 1
    return found


def _tiled(sent: Sequence[Said], stored: Sequence[Said], runs: set[Run]) -> list[Run]:
    """The runs that are more than chance, less any whose last message a stronger one explains."""
    past, times_said = newest_start(sent), Counter(each[:3] for each in stored)
    end = _last_solid(Run(0, len(stored), len(stored)), stored)
    in_sent: set[int] = set()
    in_stored: set[int] = set()
    kept = []
    # Of equals, the one that retires least, and then the one that passes over least of what was sent.
    for run in sorted(runs, key=lambda run: (-run.solid, -run.stored_end, run.sent_end)):
        solid = [
            (mine, theirs) for mine, theirs in run.pairs if mine < past and stored[theirs].text is not None
        ]
        if not solid:
            continue
        mine, theirs = solid[-1]
        if mine in in_sent or theirs in in_stored:
            continue
        signs = (
            theirs == end,
            times_said[stored[theirs][:3]] == 1,
            run.sent_start == 0 or run.sent_start - 1 in in_sent,
            run.length > 1 and (run.sent_end > past or times_said[stored[theirs][:3]] == 1),
        )
        if len(solid) > 1 or run.is_from_the_start or sum(signs) > 1:
            kept.append(run)
            in_sent.update(mine for mine, _ in solid)
            in_stored.update(theirs for _, theirs in solid)
    return kept


def _stands_for(sent: Said, stored: Said, *, loosely: bool) -> bool:
    if sent.role != stored.role or stored.text is None:
        return sent.role == stored.role
    if sent.ids != stored.ids or len(sent.images) != len(stored.images):
        return False
    if not all(theirs in (None, mine) for mine, theirs in zip(sent.images, stored.images, strict=True)):
        return False
    if sent.text == stored.text or not loosely or sent.ids or not sent.text:
        return sent.text == stored.text
    if sent.role == "user":
        return _is_wrapped(sent.text, stored.text)
    # A client that gave a reply's beginning may keep only the rest, or join the two in its own way.
    return sent.text[-1] == stored.text[-1:] and squeezed(stored.text).endswith(squeezed(sent.text))


def _is_wrapped(plain: str, stored: str) -> bool:
    """Clients put retrieved context or a reminder around the newest message, and resend it without."""
    if len(stored) - len(plain) < _LEAST_WRAPPING or "\n" not in stored:
        return False
    for at in (stored.rfind(plain), stored.find(plain)):
        beside = stored[max(at - 1, 0) : at] + stored[at + len(plain) :][:1]
        if at >= 0 and not any(each.isascii() and each.isalnum() for each in beside):
            return True
    return False
