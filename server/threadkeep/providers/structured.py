"""Gets an answer that is valid against a schema: asks, validates, and repairs a bounded number of times."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Unpack

from pydantic_core import from_json

from threadkeep.errors import ProviderError, ProviderReason
from threadkeep.logs import log
from threadkeep.objects import MAX_MESSAGE_BYTES, PromptMessage, Purpose, Status, ToolCall, Usage
from threadkeep.providers.base import Call, VendorState
from threadkeep.providers.failures import ParameterRefusedError
from threadkeep.providers.model import Completion, Extras, Model
from threadkeep.providers.validation.schema import ResponseSchema

__all__ = [
    "REPAIR_TOKENS",
    "CutOffAnswerError",
    "InvalidAnswerError",
    "RefusedAnswerError",
    "ResponseSchema",
    "StructuredCompletion",
    "UnusableAnswerError",
    "complete_structured",
]

REPAIR_TOKENS = 100
"""Leave this much of the budget free, and a repair has room to say what was wrong."""

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_NOT_JSON = "It is not one well-formed JSON value."


@dataclass(frozen=True, slots=True)
class StructuredCompletion:
    parsed: Any
    text: str
    """The JSON alone."""
    usage: Usage
    """Summed over the tries."""
    tool_calls: Sequence[ToolCall] = ()
    """Set if the model calls tools before it answers. There is then no JSON."""
    vendor_state: VendorState | None = None


class UnusableAnswerError(ProviderError):
    """`text` is the last answer, which the message never quotes. `usage` is summed over the tries."""

    status: ClassVar[Status] = "failed"
    reason: ClassVar[ProviderReason] = "bad_answer"

    def __init__(self, message: str, text: str, usage: Usage) -> None:
        super().__init__(message, reason=self.reason)
        self.text = text
        self.usage = usage


class RefusedAnswerError(UnusableAnswerError):
    """The model declined, or the provider's filter stopped it."""

    status = "filtered"
    reason = "filtered"


class CutOffAnswerError(UnusableAnswerError):
    """The answer reached the output limit."""

    status = "truncated"


class InvalidAnswerError(UnusableAnswerError):
    """It was still invalid after the last repair."""


async def complete_structured(
    model: Model,
    messages: Sequence[PromptMessage],
    schema: ResponseSchema,
    *,
    input_tokens: int,
    purpose: Purpose,
    calls: list[Call],
    max_repairs: int,
    on_repair: Callable[[], None] = lambda: None,
    **extras: Unpack[Extras],
) -> StructuredCompletion:
    """`messages` go as they are, so they must describe the answer: some providers never show the schema.

    `input_tokens` is their size with the safety factor applied.
    """
    if (lasting := model.refused) is not None:
        # That a provider refuses this schema says nothing about the next.
        model = replace(model, refused=set(lasting))
    enforced: dict[str, Any] | None = schema.mapping
    request, tokens = messages, input_tokens
    usages: list[Usage] = []
    for repairs in range(max_repairs + 1):
        if repairs:
            on_repair()
        ask = partial(
            model.complete,
            request,
            input_tokens=tokens,
            purpose=purpose,
            calls=calls,
            **extras,
        )
        try:
            # Where a schema is enforced, many models can make no call. So only repairs are held to it.
            answer = await ask(schema=None if extras.get("tools") else enforced)
        except ParameterRefusedError as error:
            if error.parameter != "schema":
                raise
            enforced = None
            answer = await ask()
        if lasting is not None and model.refused:
            lasting |= model.refused - {"schema"}
        usages.append(answer.usage)
        _check_is_whole(answer, sum(usages, Usage()))
        if answer.tool_calls and extras.get("tools") and extras.get("tool_choice") != "none":
            return StructuredCompletion(None, "", answer.usage, answer.tool_calls, answer.vendor_state)
        extras = extras | {"tools": (), "tool_choice": None}
        problems = [_NOT_JSON]
        if found := _json_in(answer.text):
            text, parsed = found
            if not (problems := await schema.problems(parsed)):
                return StructuredCompletion(parsed, text, sum(usages, Usage()))
        log.info("answer_invalid", purpose=purpose, repairs=repairs)
        first_size = max(input_tokens, usages[0].input_tokens)
        request, tokens = _repair(model, messages, first_size, answer.text, problems)
    raise InvalidAnswerError(
        f"The model's answer did not match the schema in {len(usages)} {'tries' if max_repairs else 'try'}. "
        "Use a stronger model or raise THREADKEEP_MAX_SCHEMA_RETRIES. If the schema is yours, simplify it.",
        answer.text,
        sum(usages, Usage()),
    )


def _check_is_whole(answer: Completion, usage: Usage) -> None:
    if answer.reason == "filtered":
        raise RefusedAnswerError(
            "The model refused to answer, or its provider stopped it.", answer.text, usage
        )
    if answer.reason == "truncated" or len(answer.text.encode()) > MAX_MESSAGE_BYTES:
        raise CutOffAnswerError(
            "The model's answer was cut off. Ask for less, or raise THREADKEEP_OUTPUT_RESERVE.",
            answer.text,
            usage,
        )


def _json_in(answer: str) -> tuple[str, Any] | None:
    """A model that nothing constrains tends to put its JSON in a fence, or between two sentences."""
    candidates = [answer]
    if fenced := _FENCED.search(answer):
        candidates.append(fenced[1])
    if opening := re.search(r"[{\[]", answer):
        candidates.append(answer[opening.start() : answer.rfind("}" if opening[0] == "{" else "]") + 1])
    for candidate in candidates:
        with suppress(ValueError):
            parsed = from_json(text := candidate.strip(), allow_inf_nan=False, cache_strings=False)
            plain = json.dumps(parsed, ensure_ascii=False, allow_nan=False)  # 1e999 parses, as infinity
            # Search and forget would not find words that are written as escapes.
            return plain if "\\u" in text or "\\/" in text else text, parsed
    return None


def _repair(
    model: Model, messages: Sequence[PromptMessage], size: int, answer: str, problems: Sequence[str]
) -> tuple[Sequence[PromptMessage], int]:
    """The most helpful request that fits, and its size. With no room at all, it is the first one again."""
    counted = model.count.request(messages)
    factor = max(model.initial_factor, size / counted)
    for request in _repairs(messages, answer, problems):
        tokens = size + math.ceil((model.count.request(request) - counted) * factor)
        if tokens <= model.budget:
            return request, tokens
    return messages, size


def _repairs(
    messages: Sequence[PromptMessage], answer: str, problems: Sequence[str]
) -> Iterator[list[PromptMessage]]:
    def note(shown: Sequence[str]) -> str:
        ask = "Answer again in full, with only JSON that is valid against the schema."
        return "\n".join(["Your last answer was not accepted.", *shown, ask])

    if answer.strip():
        yield [
            *messages,
            {"role": "assistant", "content": answer},
            {"role": "user", "content": note(problems)},
        ]
    *earlier, last = messages
    for count in range(len(problems), -1, -1):
        yield [*earlier, last | {"content": f"{last['content']}\n\n{note(problems[:count])}"}]
