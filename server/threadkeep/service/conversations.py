"""Making and changing conversations: the steps that need a budget, or that subscribers must hear of."""

import asyncio
from contextlib import suppress

from threadkeep.bodies import (
    MAX_SEQ,
    ConversationChanges,
    NewConversation,
    NewMessage,
    SummaryEdit,
    SystemPrompt,
)
from threadkeep.context.budget import Budget
from threadkeep.errors import UnavailableError
from threadkeep.frames import SummaryFrame
from threadkeep.memory.recall.finding import catch_up
from threadkeep.memory.summary.settle import settle_edit
from threadkeep.memory.templates import Templates
from threadkeep.objects import (
    Conversation,
    ConversationSettings,
    Hit,
    Message,
    Page,
    Profile,
    Resume,
    Summary,
)
from threadkeep.service.live.bus import Changed
from threadkeep.service.profiles import Profiles
from threadkeep.service.resources import Resources
from threadkeep.service.resuming import RESUME_MESSAGES, where_it_stood
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations import appending, messages, records, updates
from threadkeep.store.conversations.listing import Listing, list_conversations
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.profiles.feeding import ensure_profile
from threadkeep.store.search import hits
from threadkeep.store.search.backlog import index_backlog
from threadkeep.store.search.entries import are_few
from threadkeep.store.search.hits import Scope
from threadkeep.store.summaries import edits, reads

# The system prompt and pinned messages may take half the budget. A template stays a little under that,
# so that a note can still be pinned, and it still fits if the provider counts higher than we do.
_TEMPLATE_SHARE = 0.45


class Conversations:
    def __init__(self, resources: Resources, templates: Templates, profiles: Profiles) -> None:
        self._resources = resources
        self._database = resources.database
        self._bus = resources.bus
        self._templates = templates
        self._profiles = profiles

    async def create(self, owner: str, new: NewConversation) -> tuple[ConversationRecord, bool]:
        """Returns the conversation, and whether it is new."""
        if new.key and (existing := await self._database.read(records.find_by_key, owner, new.key)):
            return existing, False
        overrides = new.settings or ConversationSettings()
        self._resources.models.check_allowed(overrides)
        _, budget = await self._resources.model_with(overrides)
        system, title = await self._fill(new, budget)
        budget.check_standing(system, [])
        return await self._database.write(
            records.create_conversation,
            owner,
            system=system,
            settings=overrides.model_dump(exclude_none=True),
            key=new.key,
            title=title if new.title is None else new.title,
            user=new.user,
            metadata=new.metadata or None,
        )

    async def _fill(self, wanted: SystemPrompt, budget: Budget) -> tuple[str | None, str | None]:
        """The system prompt, and the title that its template offers."""
        if not wanted.template:
            return wanted.system, None
        max_tokens = int(budget.tokens * _TEMPLATE_SHARE)
        variables = wanted.variables or {}
        return await asyncio.to_thread(
            self._templates.render, wanted.template, variables, max_tokens=max_tokens, count=budget.count
        )

    async def find(self, wanted: Listing, *, after: str | None, limit: int) -> Page[Conversation]:
        if wanted.owner and wanted.query:
            await catch_up(self._database, wanted.owner, wanted.user)
        return await self._database.read(list_conversations, wanted, after=after, limit=limit)

    async def search(self, scope: Scope, text: str, *, after: str | None, limit: int) -> Page[Hit]:
        if scope.conversation_id is None:
            await catch_up(self._database, scope.owner, scope.user)
        else:
            only = await self._database.read(records.get_conversation, scope.conversation_id, scope.owner)
            await self._resources.recall.take_in(only)

        def find() -> Page[Hit]:
            with self._database.transaction(write=False) as connection:
                return hits.search(connection, scope, text, after=after, limit=limit)

        # Not in one of the readers' threads, which turns need.
        return await asyncio.to_thread(find)

    async def update(
        self, conversation_id: str, actor: Actor, wanted: ConversationChanges
    ) -> ConversationRecord:
        conversation = await self._database.read(records.get_conversation, conversation_id, actor.owner)
        changes = wanted.model_dump(exclude_unset=True, exclude={"template", "variables"})
        overrides = conversation.overrides
        if "settings" in changes:
            overrides = wanted.settings or ConversationSettings()
            self._resources.models.check_allowed(overrides)
            changes["settings"] = overrides.model_dump(exclude_none=True)
        _, budget = await self._resources.model_with(overrides, conversation.token_factors)
        title = None
        if wanted.template:
            changes["system"], title = await self._fill(wanted, budget)
        updated = await self._database.write(
            updates.update_conversation, conversation_id, actor, changes, budget, title
        )
        if updated.isolated and not conversation.isolated:
            await self._profiles.mend(updated)
        self._resources.feeder.notice(updated)
        return updated

    async def append(self, conversation_id: str, owner: str, new: list[NewMessage]) -> list[Message]:
        conversation, budget = await self.with_budget(conversation_id, owner)
        sizes = await asyncio.to_thread(lambda: [budget.count(message.content) for message in new])
        batch = (conversation_id, owner, new, sizes, budget)
        stored = await (
            self._database.write(messages.append_messages, *batch)
            if appending.fits_a_step(new)
            else self._database.run_job(appending.append_in_steps, *batch)
        )
        self._bus.publish(conversation_id, Changed())
        self._resources.feeder.notice(conversation)
        if not are_few(sizes):
            # The batch is stored. If this fails, the next search does it.
            with suppress(UnavailableError):
                await self._database.run_job(index_backlog, conversation_id)
        self._resources.recall.note_new_text(conversation)
        return stored

    async def pin(self, conversation_id: str, actor: Actor, seq: int, pinned: bool) -> Message:
        _, budget = await self.with_budget(conversation_id, actor.owner)
        message = await self._database.write(messages.set_pinned, conversation_id, actor, seq, pinned, budget)
        self._bus.publish(conversation_id, Changed())
        return message

    async def edit_summary(self, conversation_id: str, actor: Actor, edit: SummaryEdit) -> Summary:
        conversation = await self._database.read(records.get_conversation, conversation_id, actor.owner)
        summary = await self._edit(conversation, actor, edit)
        self._bus.publish(
            conversation_id, SummaryFrame(version=summary.version, through_seq=summary.through_seq)
        )
        return summary

    async def edit_profile(self, user: str, actor: Actor, edit: SummaryEdit) -> Profile:
        summary = await self._edit(await self._database.write(ensure_profile, actor.owner, user), actor, edit)
        return await self._profiles.read(actor.owner, user, summary.version)

    async def _edit(self, holder: ConversationRecord, actor: Actor, edit: SummaryEdit) -> Summary:
        _, budget = await self._resources.model_for(holder)
        return await self._database.write(edits.edit_summary, holder.id, actor, edit, budget, settle_edit)

    async def resume(self, conversation_id: str, owner: str) -> Resume:
        summary = await self._database.read(reads.get_summary, conversation_id, owner)
        last = await self._database.read(
            messages.list_messages, conversation_id, owner, before=MAX_SEQ, limit=RESUME_MESSAGES
        )
        return where_it_stood(summary, last.data)

    async def with_budget(self, conversation_id: str, owner: str) -> tuple[ConversationRecord, Budget]:
        conversation = await self._database.read(records.get_conversation, conversation_id, owner)
        _, budget = await self._resources.model_for(conversation)
        return conversation, budget
