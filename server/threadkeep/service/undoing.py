"""Erasing, rewinding and forking. The first two win over any reply or fold that is running."""

import asyncio
import math
from contextlib import suppress

from threadkeep.errors import NotFoundError, UnavailableError
from threadkeep.logs import log
from threadkeep.objects import Message
from threadkeep.service.conversations import Conversations
from threadkeep.service.deleting import Selection, delete_selected, finish_erasing
from threadkeep.service.folds.folder import Folder
from threadkeep.service.forgetting import Forgetter, Touched
from threadkeep.service.profiles import Profiles
from threadkeep.service.reports.reporter import Reporter
from threadkeep.service.resources import Resources
from threadkeep.service.turns.runner import TurnRunner
from threadkeep.store.audit.events import Actor, erasures_after
from threadkeep.store.conversations import erasure, forking, rewinding
from threadkeep.store.conversations.records import (
    ConversationRecord,
    get_conversation,
)
from threadkeep.store.conversations.transcripts import forks_holding
from threadkeep.store.reports.records import delete_report
from threadkeep.store.search.backlog import sweep_terms


class Undoing:
    def __init__(
        self,
        resources: Resources,
        conversations: Conversations,
        runner: TurnRunner,
        folder: Folder,
        profiles: Profiles,
        reporter: Reporter,
    ) -> None:
        self._resources = resources
        self._database = resources.database
        self._conversations = conversations
        self._runner = runner
        self._folder = folder
        self._profiles = profiles
        self._reporter = reporter
        self._newest_event = 0
        self.forgetter = Forgetter(self._database, resources.counter_for, self._announce, self._refold)

    async def follow_erasures(self) -> None:
        """Drops from this process's caches what another process, or the command line, has erased."""
        erasures, self._newest_event = await self._database.read(erasures_after, self._newest_event)
        if erasures:
            self._database.forget_text()

    async def erase_message(self, conversation_id: str, actor: Actor, seq: int) -> None:
        conversation, budget = await self._conversations.with_budget(conversation_id, actor.owner)
        erased = await self._database.write(erasure.erase_message, conversation_id, actor, seq, budget.count)
        self._announce(conversation_id, erased)
        if erased.needs_folding:
            await self._folder.begin(conversation_id)
        await self._profiles.mend(conversation)
        await self._finish()

    async def erase_with_copies(self, conversation_id: str, actor: Actor, message: Message) -> None:
        """For clients that fork without knowing it. The original goes last, so a call can be repeated."""
        for id in await self._database.read(forks_holding, conversation_id, actor.owner, message):
            with suppress(NotFoundError):
                await self.erase_message(id, actor, message.seq)
        await self.erase_message(conversation_id, actor, message.seq)

    async def erase_document(self, conversation_id: str, actor: Actor, document_id: str) -> None:
        erased = await self._database.write(erasure.erase_document, conversation_id, actor, document_id)
        self._runner.announce(conversation_id, erased.cancelled)
        await self._finish()

    async def erase_image(self, conversation_id: str, actor: Actor, image_id: str) -> None:
        erased = await self._database.write(erasure.erase_image, conversation_id, actor, image_id)
        self._runner.announce(conversation_id, erased.cancelled)
        await self._finish()

    async def delete_report(self, conversation_id: str, actor: Actor, report_id: str) -> None:
        await self._database.write(delete_report, conversation_id, actor, report_id)
        await self._finish()

    async def delete_conversation(self, conversation_id: str, actor: Actor) -> None:
        conversation = await self._database.read(get_conversation, conversation_id, actor.owner)
        erased = await self._database.write(erasure.erase_conversation, conversation_id, actor)
        self._after_delete(conversation_id, erased)
        await self._profiles.mend(conversation)
        await self._finish()

    async def discard(self, conversation_id: str, last_seq: int, actor: Actor) -> bool:
        """Deletes one that a failed request made, unless it has gone past `last_seq`. False if it stays."""
        try:
            conversation = await self._database.read(get_conversation, conversation_id, actor.owner)
            if not await self._database.write(
                erasure.erase_unless_added_to, conversation_id, actor, last_seq
            ):
                return False
        except (NotFoundError, UnavailableError) as error:
            return isinstance(error, NotFoundError)
        self._folder.abandon(conversation_id, math.inf)
        self._runner.announce(conversation_id, ())
        await self._profiles.mend(conversation)
        await self._finish()
        return True

    async def delete_selected(self, selection: Selection, actor: Actor | None = None) -> int:
        """Returns how many conversations it deleted. With no actor, the operator asked for it."""
        loop = asyncio.get_running_loop()

        def announce(conversation_id: str, erased: erasure.Erased) -> None:
            loop.call_soon_threadsafe(self._after_delete, conversation_id, erased)

        deleted = await self._database.run_job(delete_selected, selection, actor, announce=announce)
        await self._finish()
        return deleted

    async def enforce_retention(self, days: float) -> None:
        if deleted := await self.delete_selected(Selection.idle_for(days)):
            log.info("retention", deleted=deleted)

    async def rewind(
        self, conversation_id: str, actor: Actor, seq: int, epoch: int | None
    ) -> ConversationRecord:
        _, budget = await self._conversations.with_budget(conversation_id, actor.owner)
        rewound = await self._database.write(
            rewinding.rewind, conversation_id, actor, seq, epoch, budget.count
        )
        self._runner.after_rewind(rewound.conversation, rewound.cancelled)
        await self._profiles.mend(rewound.conversation)
        await self._database.run_job(sweep_terms)
        return rewound.conversation

    async def unrewind(self, conversation_id: str, actor: Actor, epoch: int | None) -> ConversationRecord:
        _, budget = await self._conversations.with_budget(conversation_id, actor.owner)
        undone = await self._database.write(rewinding.unrewind, conversation_id, actor, epoch, budget)
        self._runner.after_rewind(undone.conversation, undone.cancelled)
        self._resources.feeder.notice(undone.conversation)
        await self._profiles.mend(undone.conversation)
        await self._resources.recall.take_in(undone.conversation)
        return undone.conversation

    async def fork(self, conversation_id: str, actor: Actor, seq: int | None) -> ConversationRecord:
        _, budget = await self._conversations.with_budget(conversation_id, actor.owner)
        child = await self._database.run_job(forking.fork_in_steps, conversation_id, actor, seq, budget.count)
        # The fork is made. If this fails, the next search does it.
        with suppress(UnavailableError):
            await self._resources.recall.take_in(child)
        return child

    async def _finish(self) -> None:
        await self._reporter.renew_leases()
        await self._database.run_job(finish_erasing)

    def _after_delete(self, conversation_id: str, erased: erasure.Erased) -> None:
        self._folder.abandon(conversation_id, math.inf)
        self._runner.announce(conversation_id, erased.cancelled)

    def _announce(self, conversation_id: str, erased: erasure.Erased) -> None:
        self._folder.abandon(conversation_id, erased.fold_fence)
        self._runner.announce(conversation_id, erased.cancelled)

    async def _refold(self, touched: Touched) -> None:
        await self._reporter.renew_leases()
        by_person = {}
        for conversation_id, needs_folding in touched.items():
            with suppress(NotFoundError):
                conversation = await self._database.read(get_conversation, conversation_id)
                by_person[conversation.owner, conversation.user] = conversation
                if needs_folding:
                    await self._folder.begin(conversation_id)
        for conversation in by_person.values():
            await self._profiles.mend(conversation)
