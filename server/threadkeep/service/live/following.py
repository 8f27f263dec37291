"""Follows a conversation, or one turn: live events where they suffice, and the database where they do not."""

from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from typing import Protocol, assert_never

from threadkeep.frames import (
    DeltaFrame,
    MessageFrame,
    ReadyFrame,
    ResetFrame,
    ServerFrame,
    StatusFrame,
    SummaryFrame,
)
from threadkeep.objects import Message, Turn
from threadkeep.service.live.bus import Acknowledge, Bus, Changed, Subscription
from threadkeep.service.live.view import View
from threadkeep.store.conversations.following import Position, changes_since, positions, read_message
from threadkeep.store.db.database import Database

WATCH_SECONDS = 1.0
_IDS_PER_QUERY = 1000


class RunningReply(Protocol):
    seq: int
    length: int
    waiting_for: StatusFrame | None

    @property
    def text(self) -> str: ...


class Follower:
    """`running` holds this process's replies by conversation: their text is ahead of what is saved."""

    def __init__(
        self,
        database: Database,
        running: Mapping[str, RunningReply],
        conversation_id: str,
        subscription: Subscription,
    ) -> None:
        self._database = database
        self._running = running
        self._conversation_id = conversation_id
        self._subscription = subscription
        self._view = View()
        self._epoch: int | None = None
        self._summary_version = 0
        self._heard_a_delta = False

    async def conversation_frames(
        self, after: int | None, epoch: int | None
    ) -> AsyncGenerator[ServerFrame, None]:
        """The replay, `ready`, then every change. Raises `NotFoundError` once the conversation is deleted."""
        self._epoch = epoch
        self._view = View(after or 0)
        frames: Iterable[ServerFrame] = await self._catch_up(after, is_replay=True)
        while True:
            for frame in frames:
                yield frame
            event = await self._subscription.next()
            view, frames, is_behind = self._view, (), False
            match event:
                case DeltaFrame():
                    self._heard_a_delta = True
                    frames = view.take_delta(event)
                    is_behind = event.seq > view.last_seq
                case MessageFrame(message=message):
                    is_behind = message.seq > view.last_seq + 1
                    frames = view.take_message(message)
                case Acknowledge(message=message):
                    # Catching up first keeps an old copy from replacing a newer one, or one that was erased.
                    frames = await self._catch_up(view.last_seq)
                    frames.append(MessageFrame(message=await self._as_it_stands(message)))
                case StatusFrame():
                    frames = [event] if event.seq in view.open_seqs else []
                case SummaryFrame():
                    frames = self._summary(event.version, event.through_seq)
                case Position():
                    seen = (
                        view.last_seq,
                        self._epoch,
                        self._summary_version,
                        next(iter(view.open_seqs), None),
                    )
                    is_behind = self._is_waiting_on_elsewhere() or event != seen
                case Changed():
                    is_behind = True
                case _:
                    assert_never(event)
            if is_behind:
                frames = await self._catch_up(view.last_seq)

    async def turn_frames(self, turn: Turn) -> AsyncGenerator[ServerFrame, None]:
        """The frames of one turn, ending with its final reply."""
        seq = turn.reply.seq
        for message in turn.stored:
            for frame in self._view.take_message(message):
                yield frame
        # The reply may have moved on before the subscription began.
        event: object = Changed()
        while self._view.open_seqs:
            frames: Iterable[ServerFrame] = ()
            if isinstance(event, DeltaFrame):
                self._heard_a_delta = True
                frames = self._view.take_delta(event)
            elif isinstance(event, MessageFrame) and event.message.seq == seq:
                frames = self._view.take_message(event.message)
            elif isinstance(event, SummaryFrame) or (isinstance(event, StatusFrame) and event.seq == seq):
                frames = [event]
            elif isinstance(event, Changed) or (
                isinstance(event, Position)
                and (self._is_waiting_on_elsewhere() or event.oldest_open_seq != seq)
            ):
                frames = list(
                    self._take([await self._database.read(read_message, self._conversation_id, seq)])
                )
            for each in frames:
                yield each
            if self._view.open_seqs:
                event = await self._subscription.next()

    async def _catch_up(self, after: int | None, *, is_replay: bool = False) -> list[ServerFrame]:
        changes = await self._database.read(
            changes_since, self._conversation_id, after, self._epoch, self._view.open_seqs
        )
        conversation = changes.conversation
        self._epoch = conversation.epoch
        frames: list[ServerFrame] = []
        if changes.is_reset:
            self._view = View()
            frames.append(ResetFrame(epoch=conversation.epoch))
        frames += self._take(changes.messages)
        self._view.last_seq = conversation.last_seq
        if is_replay:
            self._summary_version = conversation.summary_version
        if is_replay or changes.is_reset:
            frames.append(ReadyFrame(last_seq=conversation.last_seq, epoch=conversation.epoch))
            running = self._running.get(self._conversation_id)
            if running and running.waiting_for and running.seq in self._view.open_seqs:
                frames.append(running.waiting_for)
        return frames + self._summary(conversation.summary_version, conversation.summary_through_seq)

    async def _as_it_stands(self, message: Message) -> Message:
        stored = await self._database.read(read_message, self._conversation_id, message.seq)
        # The sender knows it by its key, which an erasure has sealed.
        return self._view.as_seen(stored.model_copy(update={"key": message.key}))

    def _take(self, messages: Iterable[Message]) -> Iterator[ServerFrame]:
        running = self._running.get(self._conversation_id)
        for message in messages:
            if (
                running
                and running.seq == message.seq
                and message.status == "streaming"
                and running.length > len(message.content)
            ):
                message = message.model_copy(update={"content": running.text})
            yield from self._view.take_message(message)

    def _summary(self, version: int, through_seq: int) -> list[ServerFrame]:
        if version <= self._summary_version:
            return []
        self._summary_version = version
        return [SummaryFrame(version=version, through_seq=through_seq)]

    def _is_waiting_on_elsewhere(self) -> bool:
        """Whether a reply runs in another process, and its latest deltas did not all arrive."""
        heard, self._heard_a_delta = self._heard_a_delta, False
        is_elsewhere = bool(self._view.open_seqs) and self._conversation_id not in self._running
        return self._view.has_gap or (is_elsewhere and not heard)


async def announce_positions(database: Database, bus: Bus) -> None:
    """Tells subscribers where their conversations stand, so that no change by another process goes unseen."""
    followed = list(bus.followed)
    for start in range(0, len(followed), _IDS_PER_QUERY):
        batch = followed[start : start + _IDS_PER_QUERY]
        found = await database.read(positions, batch)
        for conversation_id in batch:
            bus.deliver(conversation_id, found.get(conversation_id) or Changed())
