"""Starts folds in the background, keeps their leases, and lets turns and `compact` wait for them."""

import asyncio
import time
from contextlib import suppress

from threadkeep.bodies import MAX_SEQ
from threadkeep.service.folds.fold import FoldRevokedError, FoldRun
from threadkeep.service.folds.profile import ProfileFoldRun
from threadkeep.service.resources import Resources
from threadkeep.service.tasks import Tasks
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.summaries.folds import FoldLease, claim_fold, renew_fold
from threadkeep.text.lexicon import is_ordinary

# So that an imported archive cannot run up a bill unasked.
MAX_FOLDS_UNASKED = 8
_POLL_SECONDS = 0.25


class Folder:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._tasks = Tasks()
        self._runs: dict[str, tuple[FoldRun, asyncio.Task[bool]]] = {}
        self._compactions: dict[tuple[str, bool], asyncio.Task[None]] = {}

    def start(self) -> None:
        self._tasks.repeat(self._renew_leases, self._resources.settings.lease_seconds / 3)
        # Loading the word list takes half a second, which the first folds would otherwise each spend.
        self._tasks.spawn(asyncio.to_thread(is_ordinary, ""))

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def run(
        self, lease: FoldLease, max_folds: int | None = MAX_FOLDS_UNASKED, before_seq: int | None = None
    ) -> asyncio.Task[bool]:
        """The task's result is False if the lease was taken away."""
        run = (ProfileFoldRun if lease.is_profile else FoldRun)(self._resources, lease, max_folds, before_seq)

        async def work() -> bool:
            try:
                await run.run()
            except FoldRevokedError:
                return False
            finally:
                if self._runs.get(lease.conversation_id) == entry:
                    del self._runs[lease.conversation_id]
            return True

        entry = self._runs[lease.conversation_id] = (run, self._tasks.spawn(work()))
        return entry[1]

    async def begin(
        self, conversation_id: str, max_folds: int = MAX_FOLDS_UNASKED
    ) -> asyncio.Task[bool] | None:
        """None while another fold runs, or during the pause after a failure."""
        lease = await self._claim(conversation_id)
        return self.run(lease, max_folds) if lease else None

    def abandon(self, conversation_id: str, valid_fence: float) -> None:
        """Stops a fold whose lease was revoked, before it can send anything more to a model."""
        if (entry := self._runs.get(conversation_id)) and entry[0].lease.fence < valid_fence:
            del self._runs[conversation_id]
            entry[1].cancel()

    async def wait_for_version(self, seen: ConversationRecord, deadline: float) -> ConversationRecord:
        """Folds until there is a newer version than `seen` has, nothing more can be done, or the deadline."""
        has_begun = False
        while True:
            conversation = await self._resources.database.read(get_conversation, seen.id)
            if conversation.summary_version != seen.summary_version or time.monotonic() >= deadline:
                return conversation
            if not conversation.is_folding:
                if has_begun or (conversation.fold_retry_at or 0) > time.time():
                    return conversation
                has_begun = bool(await self.begin(seen.id))
            await self._pause(seen.id, deadline - time.monotonic())

    async def compact(self, conversation_id: str, wait_seconds: float | None, *, everything: bool) -> bool:
        """Folds all, or all but the recent share. False if it is still working. Raises a fold's error."""
        job = conversation_id, everything
        task = self._compactions.get(job)
        if task is None or task.done():
            task = self._compactions[job] = self._tasks.spawn(self._compact(*job))
        await asyncio.wait([task], timeout=wait_seconds)
        if task.done():
            task.result()
        return task.done()

    async def _compact(self, conversation_id: str, everything: bool) -> None:
        try:
            while True:
                if lease := await self._claim(conversation_id, despite_pause=True):
                    folding = self.run(lease, max_folds=None, before_seq=MAX_SEQ if everything else None)
                    await asyncio.wait([folding])
                    if not folding.cancelled() and folding.result():
                        return
                else:
                    await self._pause(conversation_id)
        finally:
            del self._compactions[conversation_id, everything]

    async def _claim(self, conversation_id: str, *, despite_pause: bool = False) -> FoldLease | None:
        lease_seconds = self._resources.settings.lease_seconds
        return await self._resources.database.write(
            claim_fold, conversation_id, lease_seconds, despite_pause=despite_pause
        )

    async def _pause(self, conversation_id: str, at_most_seconds: float = _POLL_SECONDS) -> None:
        """Until this process's fold moves on. One in another process can only be polled."""
        entry = self._runs.get(conversation_id)
        progressed = entry[0].progressed if entry else asyncio.Event()
        with suppress(TimeoutError):
            await asyncio.wait_for(progressed.wait(), min(at_most_seconds, _POLL_SECONDS))
        progressed.clear()

    async def _renew_leases(self) -> None:
        for run, _ in list(self._runs.values()):
            await self._resources.database.write(
                renew_fold, run.lease, self._resources.settings.lease_seconds
            )
