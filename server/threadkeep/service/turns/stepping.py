"""Runs the memory tools for a reply or an `ask`.

Room for the steps is kept when the prompt is built, so each request is the one before it and one more step.
The last one's receipt then accounts for them all, and the provider's cache keeps hitting.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from threadkeep.bodies import TurnOptions
from threadkeep.context.budget import Budget
from threadkeep.context.history import ERROR_TOKENS, Quotation
from threadkeep.context.layout.steps import NAMES, TOOLS, Result, Step, render_steps, result_text
from threadkeep.context.quotations import absent, joined
from threadkeep.errors import InvalidRequestError
from threadkeep.memory.recall.arguments import read_call
from threadkeep.memory.recall.narrowing import passage_of
from threadkeep.memory.recall.query import Lookup, Passage, RecallQuery
from threadkeep.objects import RecallScope, ToolCall
from threadkeep.providers.catalog import Model
from threadkeep.providers.model import Completion
from threadkeep.service.resources import Resources
from threadkeep.service.turns.prompt import MemoryUse, Prompt
from threadkeep.service.turns.seeing import tokens_of_shown
from threadkeep.settings import Settings
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.turns.history import Recollection
from threadkeep.text.tokens import REQUEST_OVERHEAD

_KEPT_SHARE = 1 / 4
_SHARE_OF_A_STEP = 2 / 3
"""Of the room that is left, unless no step can follow."""
_LEAST_TOKENS = 100
_MAX_CALLS = 8
_MAX_HITS = 40
_MAX_READ = 400
_SPARE_TOKENS = 1000


def is_on(settings: Settings, chosen: bool | None) -> bool:
    return settings.memory_tools if chosen is None else chosen


def refusal_of(options: TurnOptions, model: Model) -> InvalidRequestError | None:
    """Why this turn cannot be taken with `memory_tools`."""
    if name := next((tool.name for tool in options.tools if tool.name in NAMES), None):
        return InvalidRequestError(f"`{name}` is one of the memory tools. Give your tool another name.")
    if model.takes_tools is False:
        return InvalidRequestError(
            "This model takes no tools. Turn `memory_tools` off, or use another model."
        )
    return None


def recall_scope(settings: Settings, conversation: ConversationRecord) -> RecallScope:
    scope = conversation.overrides.recall or settings.recall
    return "conversation" if scope == "user" and (conversation.isolated or not conversation.user) else scope


def to_offer(
    settings: Settings, past: Recollection, options: TurnOptions, model: Model
) -> RecallScope | None:
    """Which memory tools a turn gets, if any."""
    if not is_on(settings, (past.conversation.settings or {}).get("memory_tools")):
        return None
    if refusal := refusal_of(options, model):
        raise refusal
    scope = recall_scope(settings, past.conversation)
    can_find = settings.recall_tokens and (scope != "off" or past.documents)
    return scope if can_find and options.tool_choice in (None, "auto") else None


def room_to_keep(budget: Budget) -> int:
    return min(int(budget.tokens * _KEPT_SHARE), 2 * budget.unscaled(budget.recall_tokens))


def with_memory(prompt: Prompt, memory: MemoryUse, model: Model) -> Prompt:
    base = memory.base
    added = render_steps(memory.steps, base.parts, is_last=not memory.offered)
    tokens = prompt.budget.count.request(added) - REQUEST_OVERHEAD
    tokens += ERROR_TOKENS * sum("is_error" in each for each in added)
    tokens += sum(map(model.state_tokens, memory.states.values()))
    tools = model.tool_tokens([*prompt.options.tools, *(TOOLS[memory.offered] if memory.offered else ())])
    shares = {
        "tools": tools,
        "recalled": base.tokens.recalled + tokens,
        "total": base.tokens.total - base.tokens.tools + tools + tokens,
    }
    context = replace(base, messages=base.messages + added, tokens=base.tokens.model_copy(update=shares))
    return replace(prompt, context=context, memory=memory)


class Stepper:
    def __init__(self, resources: Resources, model: Model) -> None:
        self._resources = resources
        self._model = model
        self._steps_left = resources.settings.max_tool_steps
        self._seen: defaultdict[str, set[Passage]] = defaultdict(set)

    def first(self, prompt: Prompt) -> Prompt:
        """A prompt that is built again, after a provider's refusal, has only the steps that are left."""
        self._seen.clear()
        return prompt if self._steps_left else self._closed(prompt)

    async def after(self, prompt: Prompt, answer: Completion) -> Prompt:
        """With these calls and their results. If even the calls do not fit, without them or the tools."""
        assert prompt.memory and prompt.memory.offered
        self._steps_left -= 1
        memory, limit, calls = prompt.memory, self._limit(prompt, answer), answer.tool_calls[:_MAX_CALLS]
        if answer.vendor_state and len(calls) == len(answer.tool_calls):
            memory = replace(memory, states={**memory.states, calls[0].id: answer.vendor_state})

        def with_step(results: Sequence[Result]) -> Prompt:
            steps = [*memory.steps, Step(answer.text, results)]
            return with_memory(prompt, replace(memory, steps=steps), self._model)

        asked = [self._read(prompt, call) for call in calls]
        results = [
            each if isinstance(each, Result) else Result(call, has_more=True)
            for call, each in zip(calls, asked, strict=True)
        ]
        free = limit - with_step(results).context.tokens.total
        if free < 0:
            return self._closed(prompt)
        if self._steps_left and free > 3 * _LEAST_TOKENS:
            free = int(free * _SHARE_OF_A_STEP)
        free = min(free, prompt.budget.unscaled(prompt.budget.recall_tokens))
        lookups = [(index, each) for index, each in enumerate(asked) if not isinstance(each, Result)]
        for done, (index, (words, lookup)) in enumerate(lookups):
            room = free // (len(lookups) - done)
            seen = self._seen[calls[index].name]
            offered = await self._find(prompt, words, replace(lookup, seen=frozenset(seen)), room)
            results[index], taken, spent = await asyncio.to_thread(
                _fitted, prompt, calls[index], offered, room, in_order=not words
            )
            seen.update(taken)
            free -= spent
        following = with_step(results)
        has_room = limit - following.context.tokens.total >= _LEAST_TOKENS
        return following if self._steps_left and has_room else self._closed(following)

    def _closed(self, prompt: Prompt) -> Prompt:
        """The line that tells the model so is shorter than the definitions that go."""
        memory = prompt.memory
        return with_memory(prompt, replace(memory, offered=None), self._model) if memory else prompt

    def _limit(self, prompt: Prompt, answer: Completion) -> int:
        """The most that the next prompt may hold, by our count and by the one that the provider just gave."""
        budget = prompt.budget
        if prompt.with_images:
            return budget.tokens - budget.taken_by_images(tokens_of_shown(self._model, prompt.with_images))
        reported = 0 if answer.usage.estimated else answer.usage.input_tokens
        return min(budget.tokens, budget.corrected(prompt.context.tokens.total, reported).tokens)

    def _read(self, prompt: Prompt, call: ToolCall) -> tuple[str, Lookup] | Result:
        if any(tool.name == call.name for tool in prompt.options.tools):
            return Result(call, fault="later")
        if all(tool.name != call.name for tool in prompt.extras["tools"]):
            return Result(call, fault="unknown")
        asked = read_call(call)
        return asked if isinstance(asked, tuple) else Result(call, fault=asked)

    async def _find(self, prompt: Prompt, words: str, lookup: Lookup, room: int) -> list[Quotation]:
        past, context = prompt.past, prompt.context
        conversation, current = past.conversation, context.source.current
        query = RecallQuery(
            conversation=conversation,
            scope=recall_scope(self._resources.settings, conversation),
            text=words,
            before_seq=current.seq if current else past.before_seq,
            # Well over the room, so that what is cut off is seen to be there.
            max_tokens=2 * room + _SPARE_TOKENS,
            max_quotations=_MAX_HITS if words else _MAX_READ,
            count=prompt.budget.count,
            now=datetime.now(conversation.zone),
            documents={each.id for each in past.documents},
            lookup=lookup,
        )
        found = await self._resources.recall.look_up(query)
        shown = {each.id for each in context.parts.statements}
        return absent(found, conversation.id, (), [each for each in past.statements if each.id not in shown])


def _fitted(
    prompt: Prompt, call: ToolCall, offered: Sequence[Quotation], room: int, *, in_order: bool
) -> tuple[Result, list[Passage], int]:
    """The result, what it holds, and how much longer it is than one that had no room: at most `room`."""
    parts, count = prompt.context.parts, prompt.budget.count
    least = count(result_text(Result(call, has_more=True), parts))
    taken: dict[Passage, Quotation] = {}
    has_more = len(offered) >= _MAX_READ
    for each in offered:
        more = taken | {passage_of(one): one for one in (*each.successors, each)}
        if (
            count(result_text(Result(call, joined(list(more.values())), has_more=True), parts)) - least
            <= room
        ):
            taken = more
            continue
        has_more = True
        if in_order:
            break
    result = Result(call, joined(list(taken.values())), has_more)
    return result, list(taken), count(result_text(result, parts)) - least
