"""The one turn runner behind every transport: accepts sends, and works through each conversation's queue."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress
from functools import partial

from threadkeep import metrics
from threadkeep.errors import NotFoundError, UnavailableError
from threadkeep.frames import MessageFrame, ServerFrame
from threadkeep.objects import Message, Turn
from threadkeep.service.folds.folder import Folder
from threadkeep.service.live.bus import Changed, Subscription
from threadkeep.service.live.following import WATCH_SECONDS, Follower, announce_positions
from threadkeep.service.profiles import Profiles
from threadkeep.service.resources import Resources
from threadkeep.service.tasks import Tasks
from threadkeep.service.turns.admitting import Admitter
from threadkeep.service.turns.reply import RunningReply
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.turns.admission import Accepted
from threadkeep.store.turns.queue import survey_queue
from threadkeep.store.turns.replies import (
    Claim,
    Lapsed,
    claim_reply,
    release_reply,
    request_cancel,
    save_progress,
    still_wanted,
)
from threadkeep.store.turns.submission import Submission

SAVE_SECONDS = 0.5
_LAST_WRITES_SECONDS = 5


class TurnRunner:
    def __init__(self, resources: Resources, folder: Folder, profiles: Profiles) -> None:
        self._resources = resources
        self._database = resources.database
        self._bus = resources.bus
        self._lease_seconds = resources.settings.lease_seconds
        self._heartbeat_seconds = min(SAVE_SECONDS, self._lease_seconds / 4)
        self._folder = folder
        self._profiles = profiles
        self._upkeep = Tasks()
        self._workers = Tasks()
        self._running: dict[str, RunningReply] = {}
        self._admitter = Admitter(resources)
        self._claimed: dict[str, Claim] = {}
        """Replies that their sends claimed, until a worker starts them."""
        self._has_work: dict[str, bool] = {}
        """The conversations that have a worker here, and whether it should look at the queue again."""
        self.is_stopping = False

    def start(self) -> None:
        metrics.RUNNING_REPLIES.set_function(lambda: len(self._running))
        self._upkeep.repeat(self._heartbeat, self._heartbeat_seconds)
        self._upkeep.repeat(self._sweep, min(WATCH_SECONDS, self._lease_seconds / 2))
        self._upkeep.repeat(partial(announce_positions, self._database, self._bus), WATCH_SECONDS)

    async def stop(self, grace_seconds: float) -> None:
        """Refuses new sends and lets running replies finish. Queued ones stay for the next process."""
        self.is_stopping = True
        await self._workers.wait(grace_seconds)
        for running in self._running.values():
            running.stop("interrupted")
        await self._workers.wait(_LAST_WRITES_SECONDS)
        await self._workers.aclose()
        await self._upkeep.aclose()
        self._bus.end_all("The server is stopping.")

    async def send(self, submission: Submission) -> Accepted:
        """Once this returns, the turn is stored and will be answered, whatever becomes of the caller."""
        if self.is_stopping:
            raise UnavailableError("The server is stopping. Send again shortly, under the same key.")
        # The server's own task, so that a caller who leaves cannot strand the claim.
        return await asyncio.shield(self._workers.spawn(self._accept(submission)))

    async def _accept(self, submission: Submission) -> Accepted:
        accepted = await self._admitter.store(submission)
        conversation = accepted.conversation
        if accepted.cancelled is not None:
            self.after_rewind(conversation, accepted.cancelled)
        if accepted.cancelled is not None or accepted.became_a_group:
            self._upkeep.spawn(self._profiles.mend(conversation))
        if accepted.claim and self.is_stopping:
            await self._database.write(release_reply, accepted.claim.lease)
        elif accepted.claim:
            self._claimed[conversation.id] = accepted.claim
        if accepted.is_new:
            self._resources.feeder.notice(conversation)
            self._bus.publish_messages(conversation.id, *accepted.turn.stored)
            self.wake(conversation.id)
        return accepted

    def after_rewind(self, conversation: ConversationRecord, cancelled: Iterable[int]) -> None:
        self._folder.abandon(conversation.id, conversation.fold_fence)
        self.announce(conversation.id, ((conversation.id, seq) for seq in cancelled))

    def announce(self, conversation_id: str, cancelled: Iterable[tuple[str, int]]) -> None:
        """After a change to the past: stops the replies that it ended, anywhere, and tells subscribers."""
        changed = {conversation_id}
        for its_conversation_id, seq in cancelled:
            self._stop_reply(its_conversation_id, seq)
            metrics.TURNS.labels("cancelled").inc()
            changed.add(its_conversation_id)
        for each in changed:
            self._bus.publish(each, Changed())

    async def cancel(self, conversation_id: str, owner: str, seq: int | None) -> None:
        reply = await self._database.write(request_cancel, conversation_id, owner, seq)
        if reply and reply.is_final:
            metrics.TURNS.labels(reply.status).inc()
            self._bus.publish_messages(conversation_id, reply)
        elif reply:
            self._stop_reply(conversation_id, reply.seq)

    def _stop_reply(self, conversation_id: str, seq: int) -> None:
        """Without Redis, another process finds out at its next heartbeat."""
        if not self.stop_own_reply(conversation_id, seq) and self._bus.relay:
            self._bus.relay.send_stop(conversation_id, seq)

    def stop_own_reply(self, conversation_id: str, seq: int) -> bool:
        running = self._running.get(conversation_id)
        if running and running.seq == seq:
            running.stop()
            return True
        return False

    def follower(self, conversation_id: str, subscription: Subscription) -> Follower:
        return Follower(self._database, self._running, conversation_id, subscription)

    async def turn_frames(self, conversation_id: str, turn: Turn) -> AsyncGenerator[ServerFrame, None]:
        with self._bus.subscribe(conversation_id) as subscription:
            async with aclosing(self.follower(conversation_id, subscription).turn_frames(turn)) as frames:
                async for frame in frames:
                    yield frame

    async def finished(self, conversation_id: str, turn: Turn) -> Turn:
        """The turn, once its reply is final."""
        reply = turn.reply
        async with aclosing(self.turn_frames(conversation_id, turn)) as frames:
            async for frame in frames:
                reply = frame.message if isinstance(frame, MessageFrame) else reply
        return Turn(message=turn.message, reply=reply, results=turn.results)

    def wake(self, conversation_id: str) -> None:
        if self.is_stopping:
            return
        if conversation_id not in self._has_work:
            self._workers.spawn(self._work(conversation_id))
        self._has_work[conversation_id] = True

    async def _work(self, conversation_id: str) -> None:
        try:
            with suppress(NotFoundError):
                while conversation_id in self._claimed or (
                    self._has_work[conversation_id] and not self.is_stopping
                ):
                    self._has_work[conversation_id] = False
                    if await self._run_next(conversation_id):
                        self._has_work[conversation_id] = True
        finally:
            del self._has_work[conversation_id]

    async def _run_next(self, conversation_id: str) -> bool:
        ended: list[Message] = []
        if not (claim := self._claimed.pop(conversation_id, None)):
            claim, ended = await self._claim(conversation_id)
        for reply in ended:
            metrics.TURNS.labels(reply.status).inc()
        self._bus.publish_messages(conversation_id, *ended, claim.reply if claim else None)
        if claim is None:
            return False
        running = self._running[conversation_id] = RunningReply(
            self._resources, self._folder, self._profiles, claim
        )
        try:
            return await running.finish()
        finally:
            running.stop()
            del self._running[conversation_id]

    async def _claim(self, conversation_id: str) -> tuple[Claim | None, list[Message]]:
        """A holder that is alive gets two heartbeats in which the database takes writes."""
        lapsed, all_ended = None, []
        while True:
            found, ended = await self._database.write(
                claim_reply, conversation_id, self._lease_seconds, lapsed
            )
            all_ended += ended
            if not isinstance(found, Lapsed):
                return found, all_ended
            lapsed = found
            await asyncio.sleep(2 * self._heartbeat_seconds)

    async def _heartbeat(self) -> None:
        """One transaction saves the text and renews the leases of all running replies."""
        replies = list(self._running.values())
        if not replies:
            return
        now = time.monotonic()
        due = [
            (reply, reply.text if reply.length > reply.saved_length else None)
            for reply in replies
            if reply.length > reply.saved_length or now - reply.renewed_at > self._lease_seconds / 4
        ]
        if due:
            await self._database.write(
                save_progress, [(reply.lease, text) for reply, text in due], self._lease_seconds
            )
        for reply, text in due:
            reply.renewed_at = now
            reply.saved_length = max(reply.saved_length, len(text or ""))
        wanted = await self._database.read(still_wanted, [reply.lease.conversation_id for reply in replies])
        for reply in replies:
            if reply.lease not in wanted:
                reply.stop()

    async def _sweep(self) -> None:
        """Picks up replies that a stopped or dead process left behind."""
        unattended, queued = await self._database.read(survey_queue)
        metrics.QUEUE_DEPTH.set(queued)
        for conversation_id in unattended:
            self.wake(conversation_id)
