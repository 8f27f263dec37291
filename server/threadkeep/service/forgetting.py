"""Forgets a phrase: finds it, stores the steps that erase it, takes them, and looks again."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from threadkeep.bodies import MIN_PHRASE_CHARS, Forget
from threadkeep.errors import ConflictError, InvalidRequestError
from threadkeep.objects import Forgotten
from threadkeep.service.deleting import finish_erasing
from threadkeep.service.turns.runner import SAVE_SECONDS
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import forgetting, tracing
from threadkeep.store.conversations.erasure import Erased
from threadkeep.store.conversations.staging import abandon_staged, sweep
from threadkeep.store.conversations.tracing import Traces
from threadkeep.store.db.database import Database
from threadkeep.store.db.scrubbing import scrub_leftovers
from threadkeep.store.db.steps import in_steps, size_of
from threadkeep.text.phrases import Phrase
from threadkeep.text.tokens import TokenCounter

_MAX_PASSES = 5

Touched = dict[str, bool]
"""The conversations that were changed, and whether each must be folded again."""


class Forgetter:
    """Needs no server, so the command line uses it too."""

    def __init__(
        self,
        database: Database,
        counter_for: Callable[[str], Awaitable[TokenCounter]],
        announce: Callable[[str, Erased], None] = lambda conversation_id, erased: None,
        refold: Callable[[Touched], Awaitable[None]] | None = None,
    ) -> None:
        self._database = database
        self._counter_for = counter_for
        self._announce = announce
        self._refold = refold

    async def forget(self, actor: Actor, request: Forget) -> Forgotten:
        phrase = Phrase(request.text)
        if len(phrase.folded) < MIN_PHRASE_CHARS:
            raise InvalidRequestError(f"`text` needs {MIN_PHRASE_CHARS} visible characters or more.")
        found = first = await self._trace(actor.owner, request, phrase)
        if not request.confirm:
            return first.public(erased=False)

        await self._database.write(abandon_staged, first.hidden_ids)
        await self._database.run_job(sweep)
        touched: Touched = {}
        # A reply, a fold or a fork may have copied the phrase before its step came.
        for _ in range(_MAX_PASSES):
            if not (found.parts or found is first):
                break
            if found.parts:
                await self._database.write(forgetting.plan_steps, actor, request.conversation_id, found)
            await self._take_steps(actor.owner, touched, phrase.is_in)
            found = await self._trace(actor.owner, request, phrase)
        await self._begin_folds(touched)
        if found.parts or found.hidden_ids:
            raise ConflictError(
                "What was stored is erased, but an import or new messages are bringing the phrase in again. "
                "Repeat this request when they have ended."
            )
        return first.public(erased=True)

    async def finish_owed(self) -> None:
        """Takes the steps that a stopped or killed process left."""
        touched: Touched = {}
        await self._take_steps(None, touched, None)
        await self._begin_folds(touched)

    async def _trace(self, owner: str, request: Forget, phrase: Phrase) -> Traces:
        read = self._database.read
        reach = await read(tracing.reach_of, owner, request.user, request.conversation_id)
        if await read(tracing.is_any_replying, owner, reach.conversation_ids):
            # By then, whichever process runs a reply has saved all that clients had seen of it.
            await asyncio.sleep(2 * SAVE_SECONDS)

        def trace_all() -> Traces:
            traces = Traces()
            for id in reach.conversation_ids:
                with self._database.transaction(write=False) as connection:
                    tracing.trace(connection, id, phrase, traces)
            with self._database.transaction(write=False) as connection:
                tracing.trace_profile(connection, reach, phrase, traces)
            return traces

        # Not in one of the readers' threads, which turns need.
        return await asyncio.to_thread(trace_all)

    async def _take_steps(
        self, owner: str | None, touched: Touched, is_secret: Callable[[str], bool] | None
    ) -> None:
        steps = await self._database.read(forgetting.owed_steps, owner)
        for step in steps:
            count = await self._counter_for(step.conversation_id)
            erased = await self._database.run_job(Database.write_and_wait, forgetting.take_step, step, count)
            self._announce(step.conversation_id, erased)
            touched[step.conversation_id] = touched.get(step.conversation_id) or erased.needs_folding
        # With no step too: an earlier erasure may have left the phrase in the log.
        if steps or owner:
            await self._database.run_job(_scrub_and_close, steps, is_secret)

    async def _begin_folds(self, touched: Touched) -> None:
        """Last, so that no fold sends a model what a later step erases."""
        if self._refold:
            await self._refold(touched)


def _scrub_and_close(
    database: Database, steps: Sequence[forgetting.Step], is_secret: Callable[[str], bool] | None
) -> None:
    """If a long read prevents the scrub, the steps stay open, and a later round does without the phrase."""
    if finish_erasing(database) and scrub_leftovers(database, is_secret):
        for some in in_steps(steps, size_of):
            database.write_and_wait(forgetting.close_steps, some)
