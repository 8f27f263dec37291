"""Chat completions: a resent history becomes a turn, or passes through to the model with no memory."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from threadkeep.context import layout, matching
from threadkeep.context.history import HistoryMessage
from threadkeep.errors import ContextOverflowError
from threadkeep.frames import DeltaFrame, MessageFrame
from threadkeep.objects import ConversationSettings, Error, Status, Usage
from threadkeep.providers.base import Call, Finished, PromptTooLargeError, Text
from threadkeep.service.assembly import Service
from threadkeep.service.live.bus import Changed
from threadkeep.service.turns.prompting import check_fits, count_text
from threadkeep.store.audit.events import Actor
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.turns import marks
from threadkeep.store.turns.history import pinned_messages
from threadkeep.store.turns.resending import Resent, Resumed, accept_resent, find_named


@dataclass(frozen=True)
class Ended:
    status: Status
    usage: Usage | None
    error: Error | None = None


Pieces = AsyncGenerator[str | Ended, None]
"""A reply's text, and then how it ended."""


async def begin_turn(
    service: Service, actor: Actor, resent: Resent, output_limit: int | None
) -> tuple[str, Pieces]:
    """Returns the conversation's id once the turn is stored."""
    service.runner.check_accepting()
    database = service.database
    named = await database.read(find_named, actor.owner, resent.name) if resent.name else None
    resent = await _with_output_limit(service, resent, named, output_limit)
    _, budget = await service.model_with(_overrides(resent, named), named.token_factors if named else None)
    pinned = await database.read(pinned_messages, named.id) if named and named.has_pins else []
    system = resent.system or (named.system if named else None)
    budget.check_standing(system, pinned)
    newest = resent.history[-1]
    content = newest.content if newest.role == "user" else ""
    tokens = await count_text(budget.count, content, stop_after=budget.tokens)
    check_fits(budget, system, pinned, content, tokens)

    resumed = await database.write(accept_resent, actor, resent, tokens, budget)
    conversation = resumed.conversation
    if resumed.cancelled is not None:
        service.undoing.after_rewind(conversation, resumed.cancelled)
    if resumed.accepted.is_new:
        service.bus.publish(conversation.id, Changed())
        service.runner.wake(conversation.id)
    return conversation.id, _reply(service, resent, resumed)


async def pass_through(service: Service, actor: Actor, resent: Resent, output_limit: int | None) -> Pieces:
    """Stores nothing but the call's usage."""
    resent = await _with_output_limit(service, resent, None, output_limit)
    model, budget = await service.model_with(_overrides(resent, None, resent.turn_settings))
    recent = [HistoryMessage(each.role, each.content, name=each.name) for each in resent.history]
    prompt = layout.render(layout.PromptParts(system=resent.system, recent=recent))
    tokens = budget.scaled(await asyncio.to_thread(model.count.request, prompt))
    if tokens > model.budget:
        raise ContextOverflowError(
            f"The messages take {tokens:,} tokens, and {model.budget:,} fit. Without memory nothing is "
            "summarised, so send fewer."
        )
    calls: list[Call] = []
    try:
        async with aclosing(
            model.stream(prompt, input_tokens=tokens, purpose="reply", calls=calls)
        ) as events:
            async for event in events:
                if isinstance(event, Text):
                    yield event.text
                elif isinstance(event, Finished):
                    ended = Ended(event.reason, event.usage)
    except PromptTooLargeError as error:
        raise ContextOverflowError(error.message) from None
    finally:
        await asyncio.shield(service.database.write(record_calls, actor.owner, None, calls))
    yield ended


async def _with_output_limit(
    service: Service, resent: Resent, named: ConversationRecord | None, output_limit: int | None
) -> Resent:
    """A lower limit is this turn's alone. A higher one stays, since folds must leave room for it."""
    if output_limit is None:
        return resent
    model, _ = await service.model_with(_overrides(resent, named))
    if output_limit <= model.output_reserve:
        return replace(resent, turn_settings=resent.turn_settings | {"output_reserve": output_limit})
    reserve = max(model.output_reserve, min(output_limit, model.window // 2))
    return replace(resent, settings=resent.settings | {"output_reserve": reserve})


def _overrides(
    resent: Resent, named: ConversationRecord | None, extra: dict[str, Any] | None = None
) -> ConversationSettings:
    return ConversationSettings(**((named and named.settings) or {}) | resent.settings | (extra or {}))


async def _reply(service: Service, resent: Resent, resumed: Resumed) -> Pieces:
    conversation, turn = resumed.conversation, resumed.accepted.turn
    reply, length = turn.reply, 0
    async with aclosing(service.runner.turn_frames(conversation.id, turn)) as frames:
        async for frame in frames:
            text = frame.text if isinstance(frame, DeltaFrame) else ""
            if isinstance(frame, MessageFrame) and frame.message.seq == reply.seq:
                reply = frame.message
                text = reply.content[length:]
            if text:
                length += len(text)
                yield text
    said = [*resent.said, matching.Said("assistant", reply.content.strip())]
    mark = matching.marks(conversation.owner, conversation.user, said).get(len(said) - 1)
    # A named conversation is not offered to strangers who merely open it the same way.
    is_findable = conversation.user or not resent.name or len(said) >= matching.ENOUGH
    if mark is not None and length and is_findable:
        await service.database.write(marks.mark_reply, conversation.id, reply.seq, mark)
    yield Ended(reply.status, reply.usage, reply.error)
