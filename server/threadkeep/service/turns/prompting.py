"""Builds one turn's prompt from the store."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from threadkeep.bodies import TurnOptions
from threadkeep.context import layout
from threadkeep.context.budget import Budget
from threadkeep.context.build import ContextInput, Offer, Selection
from threadkeep.context.groups import step_start
from threadkeep.context.history import HistoryMessage, Quotation, trim_context
from threadkeep.context.layout.calls import CutMessage
from threadkeep.context.layout.instructions import instructions_of
from threadkeep.context.layout.steps import TOOLS
from threadkeep.context.pictures import unmarked
from threadkeep.errors import ContextOverflowError
from threadkeep.memory.documents.asking import asked_about
from threadkeep.memory.profile.ranking import most_important_first
from threadkeep.memory.recall.finding import RecallQuery
from threadkeep.objects import RecalledDocument, Statement
from threadkeep.providers.base import Image
from threadkeep.providers.catalog import Model
from threadkeep.service.resources import Resources
from threadkeep.service.turns import seeing, stepping
from threadkeep.service.turns.gaps import GapCloser
from threadkeep.service.turns.looping import carried_on, in_loop
from threadkeep.service.turns.prepare import prepare_context
from threadkeep.service.turns.prompt import MemoryUse, Prompt
from threadkeep.store.turns.attachments import openings
from threadkeep.store.turns.history import Recollection, recollect
from threadkeep.store.turns.loops import LoopSoFar, load_loop
from threadkeep.store.turns.pictures import files_of
from threadkeep.text.references import read_reference


@dataclass(frozen=True)
class Prompter:
    resources: Resources
    model: Model
    gaps: GapCloser
    conversation_id: str
    at: datetime
    options: TurnOptions
    reply_seq: int | None = None
    """Set for a stored reply, with the message that it answers."""
    reply_to: int | None = None
    unstored: HistoryMessage | None = None
    """The message of a preview or a question, which is not in the conversation."""
    may_embed: bool = True

    async def build(self, budget: Budget) -> Prompt:
        past, tools = await self._recollect(budget, "steady"), self.options.tools
        if scope := stepping.to_offer(self.resources.settings, past, self.options, self.model):
            kept = self.model.tool_tokens([*tools, *TOOLS[scope]]) + stepping.room_to_keep(budget)
            # A message that leaves no room for the steps is answered without them, and is not cut for them.
            with suppress(ContextOverflowError):
                prompt = await self._build(past, budget, kept)
                loop = prompt.context.source.loop
                if not (loop and isinstance(loop.request, CutMessage)):
                    return stepping.with_memory(prompt, MemoryUse(prompt.context, scope), self.model)
        return await self._build(past, budget, self.model.tool_tokens(tools) if tools else 0)

    async def _build(self, past: Recollection, budget: Budget, tool_tokens: int) -> Prompt:
        idle_seconds = self._break_before(past)
        known = await self.resources.feeder.known_to(past.conversation)
        profile = most_important_first(known.statements, known.unread) if known else ()
        loop = await self._loop_so_far(past)
        source = self._input(past, idle_seconds, profile, loop, tool_tokens)
        if (
            loop
            and loop.earlier
            and (context := carried_on(source, loop, self.model, budget))
            and seeing.still_fits(context, self.model, budget)
        ):
            return Prompt(context, past, budget, self.options, known, loop.states, loop.earlier.plan)

        async def fold(selection: Selection) -> ContextInput | None:
            nonlocal past
            if not (past.has_newer_summary or await self.gaps.fold(past, selection, budget)):
                return None
            past = await self._recollect(budget, "to show")
            return self._input(past, idle_seconds, profile, loop, tool_tokens)

        context = await prepare_context(
            source,
            budget,
            fold=fold,
            recall=lambda each: self._recall(past, each, budget),
        )
        context = seeing.with_images(context, self.model, budget)
        return Prompt(context, past, budget, self.options, known, loop.states if loop else None)

    async def build_to_send(self, budget: Budget) -> Prompt:
        """With the bytes of its images, which a preview does not need."""
        prompt = await self.build(budget)
        if not (ids := prompt.image_ids):
            return prompt
        files = await self.resources.database.read(files_of, self.conversation_id, ids)
        return replace(prompt, files={url: Image(*file) for url, file in files.items()})

    async def _loop_so_far(self, past: Recollection) -> LoopSoFar | None:
        if self.unstored or (start := step_start(past.messages)) is None:
            return None
        return await self.resources.database.read(
            load_loop, past, past.messages[start].seq, self.options, self.at
        )

    async def _recollect(self, budget: Budget, summary: Literal["to show", "steady"]) -> Recollection:
        read = self.resources.database.read
        return await read(
            recollect, self.conversation_id, self.reply_seq, budget.count, budget.tokens, summary=summary
        )

    def _input(
        self,
        past: Recollection,
        idle_seconds: int | None,
        profile: Sequence[Statement],
        loop: LoopSoFar | None,
        tool_tokens: int,
    ) -> ContextInput:
        history, current = past.messages, self.unstored and replace(self.unstored, seq=past.before_seq)
        if history and history[-1].seq == self.reply_to and history[-1].role != "tool":
            history, current = history[:-1], history[-1]
        source = ContextInput(
            history=history,
            current=current,
            system=past.conversation.system,
            pinned=past.pinned,
            statements=past.statements,
            instructions=instructions_of(self.options),
            passages=self.options.passages,
            idle_seconds=idle_seconds,
            has_older=past.has_older,
            conversation_id=self.conversation_id,
            now=self.at,
            profile=profile,
            zone=past.conversation.zone,
            summarised_through=past.conversation.summary_through_seq,
            documents=past.documents,
            tool_tokens=tool_tokens,
            image_tokens=seeing.image_tokens(self.model, current.images) if current and current.images else 0,
        )
        return in_loop(source, loop, self.model) if loop else source

    def _break_before(self, past: Recollection) -> int | None:
        earlier = (
            each for each in reversed(past.messages) if each.seq != self.reply_to and not each.is_blank
        )
        last = next((each.created_at for each in earlier), None)
        seconds = int((self.at - last).total_seconds()) if last else 0
        return seconds if seconds > 0 and layout.break_line(seconds) else None

    async def _recall(self, past: Recollection, selection: Selection, budget: Budget) -> Sequence[Offer]:
        recent = safe = selection.parts.recent
        if selection.parts.has_omitted:
            # Recalled text will push out the oldest of these, so they are searched too.
            unpushed = budget.size_of(recent) - selection.recall_room
            safe = trim_context(recent, max_tokens=unpushed, count=budget.count) or recent[-1:]
        current = selection.source.current or selection.parts.request
        whole = {each.id for each in selection.parts.attached.whole}
        query = RecallQuery(
            conversation=past.conversation,
            scope=stepping.recall_scope(self.resources.settings, past.conversation),
            text=unmarked(current.content, current.images) if current else _unanswered(recent),
            before_seq=past.first_seq(safe),
            max_tokens=selection.recall_room,
            count=budget.count,
            recent=selection.source.history,
            may_embed=self.may_embed,
            now=self.at.astimezone(past.conversation.zone),
            documents={each.id for each in past.documents} - whole,
        )
        found = await self.resources.recall.find(query)
        return await self._with_documents(past, selection, budget, query, found) if query.documents else found

    async def _with_documents(
        self,
        past: Recollection,
        selection: Selection,
        budget: Budget,
        query: RecallQuery,
        found: list[Quotation],
    ) -> Sequence[Offer]:
        """Adds the opening of each document that the message is about as a whole."""
        said = read_reference(query.text, [each.name for each in past.documents]) if query.text else None
        if said and said.mentions and said.subject and not _documents_in(found):
            # Words such as "the attached file" are not in it, and make a good match look poor.
            narrowed = replace(query, text=f"{said.subject}?", scope="off", may_embed=False)
            found = [*await self.resources.recall.find(narrowed), *found]
        earlier = [each for each in past.messages if each.seq != self.reply_to and not each.is_blank]
        if said and not selection.source.current:
            earlier = earlier[:-1]
        whole = {each.id for each in selection.parts.attached.whole}
        asked = asked_about(said, past.documents, earlier, whole=whole, found=_documents_in(found))
        if not asked.documents:
            return found
        opened = await self.resources.database.read(
            openings, self.conversation_id, asked.documents, budget.count, selection.reading_room(budget)
        )
        return [*opened, *(found if asked.has_subject else ())]


def _documents_in(found: Sequence[Quotation]) -> set[str]:
    return {each.source.document_id for each in found if isinstance(each.source, RecalledDocument)}


def _unanswered(recent: Sequence[HistoryMessage]) -> str | None:
    """A turn with no message of its own answers the last one."""
    last = next((message for message in reversed(recent) if not message.is_blank), None)
    return unmarked(last.content, last.images) if last and last.role == "user" else None
