"""One subscriber's view of a conversation: which frames bring it up to date, with no gap and no repeat.

Live events can come late, twice, out of order or not at all, and they race with reads of the database.
All of it passes through here, with no I/O.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from threadkeep.frames import DeltaFrame, MessageFrame
from threadkeep.objects import Message


@dataclass
class _OpenReply:
    message: Message
    pieces: list[str]
    length: int
    early: list[DeltaFrame] = field(default_factory=list)
    """Deltas from past a gap, kept until the saved text reaches them."""


class View:
    def __init__(self, last_seq: int = 0) -> None:
        self.last_seq = last_seq
        self._open: dict[int, _OpenReply] = {}

    @property
    def open_seqs(self) -> list[int]:
        return sorted(self._open)

    @property
    def has_gap(self) -> bool:
        return any(reply.early for reply in self._open.values())

    def as_seen(self, message: Message) -> Message:
        """An open reply with the text that this subscriber has so far."""
        reply = self._open.get(message.seq)
        return reply.message.model_copy(update={"content": "".join(reply.pieces)}) if reply else message

    def take_message(self, message: Message) -> Iterator[MessageFrame | DeltaFrame]:
        known = self._open.get(message.seq)
        if known is None and message.seq <= self.last_seq:
            return
        self.last_seq = max(self.last_seq, message.seq)
        if message.is_final:
            self._open.pop(message.seq, None)
            yield MessageFrame(message=message)
        elif known is None:
            self._open[message.seq] = _OpenReply(message, [message.content], len(message.content))
            yield MessageFrame(message=message)
        elif message.status == "streaming":
            yield from self._start(known)
            yield from self.take_delta(DeltaFrame(seq=message.seq, offset=0, text=message.content))

    def take_delta(self, delta: DeltaFrame) -> Iterator[MessageFrame | DeltaFrame]:
        reply = self._open.get(delta.seq)
        if reply is None:
            return
        yield from self._start(reply)
        waiting, reply.early = [*reply.early, delta], []
        waiting.sort(key=attrgetter("offset"))
        for each in waiting:
            if each.offset > reply.length:
                reply.early.append(each)
            elif text := each.text[reply.length - each.offset :]:
                offset = reply.length
                reply.pieces.append(text)
                reply.length += len(text)
                yield each if each.offset == offset else DeltaFrame(seq=each.seq, offset=offset, text=text)

    def _start(self, reply: _OpenReply) -> Iterator[MessageFrame]:
        if reply.message.status == "queued":
            reply.message = reply.message.model_copy(update={"status": "streaming"})
            yield MessageFrame(message=reply.message)
