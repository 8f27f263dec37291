"""A reply as plain pieces, for vendors' protocols: a stored turn's, or the model's own with no memory."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime

from threadkeep.bodies import TurnOptions
from threadkeep.context import layout
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout.instructions import instructions_of
from threadkeep.context.pictures import Picture, marked
from threadkeep.errors import ContextOverflowError, ProviderError
from threadkeep.frames import DeltaFrame, MessageFrame, StatusFrame
from threadkeep.objects import ConversationSettings, Error, Message, PromptMessage, Status, ToolCall, Usage
from threadkeep.providers.base import Call, Finished, Image, PromptTooLargeError, Reasoning, Text
from threadkeep.providers.catalog import Model
from threadkeep.providers.model import Extras
from threadkeep.providers.structured import (
    CutOffAnswerError,
    RefusedAnswerError,
    ResponseSchema,
    complete_structured,
)
from threadkeep.service.resources import Resources
from threadkeep.service.turns import seeing
from threadkeep.service.turns.admitting import with_output_limit
from threadkeep.service.turns.continuing import going_on, with_beginning
from threadkeep.service.turns.marking import mark_reply
from threadkeep.service.turns.runner import TurnRunner
from threadkeep.service.turns.structuring import schema_of
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.turns.admission import Accepted
from threadkeep.store.turns.chaining import Chained
from threadkeep.store.turns.groups import link_results
from threadkeep.store.turns.submission import Resent, Submission


@dataclass(frozen=True)
class Ended:
    status: Status
    usage: Usage | None
    error: Error | None = None
    tool_calls: Sequence[ToolCall] = ()


Pieces = AsyncGenerator[str | Ended, None]
"""A reply's text, and then how it ended. An empty piece says that the model thinks, or that a fold runs."""


async def pass_through(resources: Resources, submission: Submission, resent: Resent) -> Pieces:
    """Stores nothing but the call's usage."""
    schema = await schema_of(submission.options)
    model, budget, recent, options = await _set_up(resources, submission, resent)
    owner = submission.actor.owner
    await resources.check_may_spend(owner, resent.user)
    extras: Extras = {
        "tools": options.tools,
        "tool_choice": options.tool_choice,
        "sampling": options.sampling,
        "images": {url: Image(file.media_type, file.data) for url, file in resent.files.items()},
    }
    calls: list[Call] = []
    has_text = False
    try:
        while True:
            shown, prompt, tokens = await asyncio.to_thread(
                _whole_prompt, recent, resent, options, model, budget
            )
            if tokens > model.budget:
                raise ContextOverflowError(
                    f"The messages take {tokens:,} tokens, and {model.budget:,} fit. Without memory nothing "
                    "is summarised, so send fewer."
                )
            events = (
                _held_back(
                    schema, resources.settings.max_schema_retries, model, prompt, tokens, calls, extras
                )
                if schema
                else model.stream(prompt, input_tokens=tokens, purpose="reply", calls=calls, **extras)
            )
            if resent.begun:
                events = going_on(resent.begun, events)
            try:
                async with aclosing(events):
                    async for event in events:
                        if isinstance(event, Text):
                            has_text = True
                            yield event.text
                        elif isinstance(event, Reasoning):
                            yield ""
                        elif isinstance(event, Finished):
                            ended = Ended(event.reason, event.usage, None, options.kept_of(event.tool_calls))
                break
            except ProviderError as error:
                if has_text or not (fewer := seeing.with_fewer_images(budget, shown[:-1], error)):
                    raise
                budget = fewer
    except PromptTooLargeError as error:
        raise ContextOverflowError(error.message) from None
    finally:
        await asyncio.shield(resources.database.write(record_calls, owner, None, calls, resent.user))
    yield ended


async def count_plain(resources: Resources, submission: Submission, resent: Resent) -> int:
    """The size of the prompt that `pass_through` would send, whether or not it fits."""
    model, budget, recent, options = await _set_up(resources, submission, resent)
    return (await asyncio.to_thread(_whole_prompt, recent, resent, options, model, budget))[2]


async def _set_up(
    resources: Resources, submission: Submission, resent: Resent
) -> tuple[Model, Budget, list[HistoryMessage], TurnOptions]:
    resources.models.check_allowed(submission.settings)
    submission = await with_output_limit(resources, submission, ConversationSettings())
    model, budget = await resources.model_with(submission.settings.under(submission.options.settings))
    now = datetime.now(UTC)
    said = [each.at(seq, now) for seq, each in enumerate(resent.history[: -1 if resent.begun else None], 1)]
    link_results(said)
    return (
        model,
        budget,
        [_as_history(each, resent) for each in said],
        with_beginning(submission, budget).options,
    )


async def _held_back(
    schema: ResponseSchema,
    max_repairs: int,
    model: Model,
    prompt: list[PromptMessage],
    tokens: int,
    calls: list[Call],
    extras: Extras,
) -> AsyncGenerator[Text | Finished, None]:
    """The answer in one piece, once it is valid."""
    try:
        answer = await complete_structured(
            model,
            prompt,
            schema,
            input_tokens=tokens,
            purpose="reply",
            calls=calls,
            max_repairs=max_repairs,
            **extras,
        )
    except (CutOffAnswerError, RefusedAnswerError) as error:
        yield Finished("truncated" if isinstance(error, CutOffAnswerError) else "filtered", error.usage)
        return
    if answer.text:
        yield Text(answer.text)
    yield Finished("complete", answer.usage, answer.tool_calls)


def _whole_prompt(
    recent: Sequence[HistoryMessage], resent: Resent, options: TurnOptions, model: Model, budget: Budget
) -> tuple[Sequence[HistoryMessage], list[PromptMessage], int]:
    """The messages as they are shown, the prompt and its size. Only earlier images are ever left out."""

    def rendered() -> list[PromptMessage]:
        parts = layout.PromptParts(system=resent.system, recent=recent, instructions=instructions_of(options))
        return layout.render(parts)

    prompt = rendered()
    text_tokens = model.count.request(prompt) + model.tool_tokens(options.tools)
    if any(each.images for each in recent):
        recent = seeing.show(recent, True, text_tokens, model, budget)
        prompt = rendered()
    return recent, prompt, budget.scaled(text_tokens) + seeing.tokens_of_shown(model, recent)


def _as_history(message: Message, resent: Resent) -> HistoryMessage:
    return HistoryMessage(
        message.role,
        marked(message.content, message.images),
        message.seq,
        message.name,
        tool_calls=message.tool_calls,
        tool_call_id=message.tool_call_id,
        is_error=message.is_error,
        images=[resent.files[url].picture if url in resent.files else Picture(url) for url in message.images],
    )


async def reply_pieces(
    resources: Resources, runner: TurnRunner, accepted: Accepted, resent: Resent
) -> Pieces:
    """Also marks the reply, so that the client's next history finds this conversation."""
    conversation, turn = accepted.conversation, accepted.turn
    reply, length = turn.reply, 0
    known = len(resent.begun)
    async with aclosing(runner.turn_frames(conversation.id, turn)) as frames:
        async for frame in frames:
            text = frame.text if isinstance(frame, DeltaFrame) else ""
            if isinstance(frame, MessageFrame) and frame.message.seq == reply.seq:
                reply = frame.message
                text = reply.content[length:]
            if text or (isinstance(frame, StatusFrame) and frame.state != "retrying"):
                yield text[max(known - length, 0) :]
                length += len(text)
    if not isinstance(resent, Chained):
        await mark_reply(resources.database, conversation, reply, resent)
    # To these protocols a filter and the output limit are finish reasons, even before any text.
    error = None if reply.status in ("truncated", "filtered") else reply.error
    yield Ended(reply.status, reply.usage, error, reply.tool_calls)
