"""Carries live events to a conversation's subscribers. The database stays the only truth."""

import asyncio
from collections import deque
from collections.abc import Iterator, KeysView
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from threadkeep.errors import UnavailableError
from threadkeep.frames import DeltaFrame, MessageFrame, StatusFrame, SummaryFrame
from threadkeep.objects import Message
from threadkeep.store.conversations.following import Position

MAX_UNREAD_BYTES = 1024 * 1024
_FRAME_BYTES = 60
_MESSAGE_BYTES = 300


@dataclass(frozen=True)
class Changed:
    """Something changed that no frame describes: read it from the database."""


@dataclass(frozen=True)
class Acknowledge:
    """For one subscriber, whose repeated send must be answered with the message again."""

    message: Message


SharedEvent = MessageFrame | DeltaFrame | StatusFrame | SummaryFrame | Changed
LiveEvent = SharedEvent | Acknowledge | Position


class Subscription:
    """A bounded queue. Publishing never waits for it: one that falls too far behind is ended."""

    def __init__(self) -> None:
        self._events: deque[tuple[LiveEvent, int]] = deque()
        self._unread_bytes = self._largest_bytes = 0
        self._arrived = asyncio.Event()
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Resolves to the reason, once no more events will be queued."""

    def put(self, event: LiveEvent, size: int = _FRAME_BYTES) -> None:
        if self.ended.done():
            return
        self._events.append((event, size))
        self._unread_bytes += size
        self._largest_bytes = max(self._largest_bytes, size)
        # One message may itself be as large as the limit.
        if self._unread_bytes - self._largest_bytes > MAX_UNREAD_BYTES:
            self._events.clear()
            self.end("The client reads too slowly.")
        self._arrived.set()

    def end(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
        self._arrived.set()

    async def next(self) -> LiveEvent:
        """Deltas that are waiting together come out as one."""
        while not self._events:
            if self.ended.done():
                raise UnavailableError(f"{self.ended.result()} Connect again, and resend under the same key.")
            self._arrived.clear()
            await self._arrived.wait()
        event = self._pop()
        if not isinstance(event, DeltaFrame):
            return event
        texts, last = [event.text], event
        while self._events and isinstance(more := self._events[0][0], DeltaFrame) and more.follows(last):
            self._pop()
            texts.append(more.text)
            last = more
        return (
            event if len(texts) == 1 else DeltaFrame(seq=event.seq, offset=event.offset, text="".join(texts))
        )

    def _pop(self) -> LiveEvent:
        event, size = self._events.popleft()
        self._unread_bytes -= size
        if not self._events:
            self._largest_bytes = 0
        return event


class OtherProcesses(Protocol):
    def send(self, conversation_id: str, event: SharedEvent) -> None: ...
    def send_stop(self, conversation_id: str, seq: int) -> None: ...
    def note_followed(self) -> None: ...
    async def count(self, name: str, seconds: int) -> int: ...


class Bus:
    def __init__(self) -> None:
        self._subscriptions: dict[str, set[Subscription]] = {}
        self.relay: OtherProcesses | None = None

    @property
    def followed(self) -> KeysView[str]:
        return self._subscriptions.keys()

    @contextmanager
    def subscribe(self, conversation_id: str) -> Iterator[Subscription]:
        subscription = Subscription()
        self._subscriptions.setdefault(conversation_id, set()).add(subscription)
        if self.relay:
            self.relay.note_followed()
        try:
            yield subscription
        finally:
            self._subscriptions[conversation_id].discard(subscription)
            if not self._subscriptions[conversation_id]:
                del self._subscriptions[conversation_id]
                if self.relay:
                    self.relay.note_followed()

    def publish(self, conversation_id: str, event: SharedEvent) -> None:
        self.deliver(conversation_id, event)
        if self.relay:
            self.relay.send(conversation_id, event)

    def publish_messages(self, conversation_id: str, *messages: Message | None) -> None:
        for message in filter(None, messages):
            self.publish(conversation_id, MessageFrame(message=message))

    def deliver(self, conversation_id: str, event: LiveEvent) -> None:
        """To this process's subscribers alone."""
        if subscriptions := self._subscriptions.get(conversation_id):
            size = _size_of(event)
            for subscription in subscriptions:
                subscription.put(event, size)

    def end_all(self, reason: str) -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions:
                subscription.end(reason)


def _size_of(event: LiveEvent) -> int:
    if isinstance(event, DeltaFrame):
        return _FRAME_BYTES + len(event.text.encode())
    if isinstance(event, MessageFrame):
        return _MESSAGE_BYTES + len(event.message.content.encode())
    return _FRAME_BYTES
