"""Gathers what a stream tells besides its text: calls, thoughts to send back, usage and how it ended."""

from dataclasses import dataclass, field
from typing import Any

from threadkeep.objects import MAX_MESSAGE_BYTES, Usage
from threadkeep.providers.base import ChatRequest, Finished, FinishReason, TransientProviderError
from threadkeep.providers.reply_text import mended
from threadkeep.providers.tool_calls import Draft

Json = dict[str, Any]

MAX_CALLS = 128
"""In one reply. A model that makes more is in a loop."""


@dataclass(slots=True)
class Reading:
    may_call: bool = False
    """If not, neither calls nor thoughts are kept."""
    reason: FinishReason | None = None
    is_done: bool = False
    """The server closed the stream on purpose, perhaps with no finish reason."""
    has_refused: bool = False
    has_text: bool = False
    """Noted only where a thought's place depends on it."""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    counts: Json = field(default_factory=dict)
    """The vendor's own figures, where it sends them a few at a time."""
    drafts: list[Draft] = field(default_factory=list)
    open_drafts: dict[Any, Draft] = field(default_factory=dict)
    """By the index under which the vendor sends the rest."""
    thoughts: Json = field(default_factory=dict)
    """What the vendor wants back along with the calls, in its own shape."""
    kept_length: int = 0
    """Of the drafts and the thoughts."""

    def begin_call(self, draft: Draft, arguments: Any = None, index: Any = None) -> None:
        self.drafts.append(draft)
        self.open_drafts[index] = draft
        self.kept_length += 1 + draft.add(arguments)

    def think(self, holder: Json, key: str, text: str) -> None:
        if self.may_call:
            holder[key] = (holder.get(key) or "") + text
            self.kept_length += len(text)

    @property
    def is_endless(self) -> bool:
        return self.kept_length > MAX_MESSAGE_BYTES or len(self.drafts) > MAX_CALLS

    def reason_untold(self, request: ChatRequest) -> FinishReason:
        if self.has_refused:
            return "filtered"
        return "truncated" if self.output_tokens >= request.max_output_tokens else "complete"

    def finished(self, request: ChatRequest, has_text: bool) -> Finished:
        assert self.reason
        if self.reason != "complete" or not (request.must_call or (self.may_call and self.drafts)):
            return Finished(self.reason, self.usage)
        whole = [(draft, call) for draft in self.drafts if (call := draft.whole())]
        if request.must_call:
            names = {tool.name for tool in request.chosen_tools}
            if not (whole := [(draft, call) for draft, call in whole if call.name in names]):
                raise TransientProviderError(
                    "The model did not make the call that `tool_choice` requires, and its provider did not "
                    "force it to. Ask for the call in the message, or use a stronger model.",
                    reason="bad_answer",
                )
        if not whole and has_text:
            return Finished("truncated", self.usage)
        if not whole:
            raise TransientProviderError(
                "The model wrote a tool call that cannot be read. Try again.", reason="bad_answer"
            )
        state = None
        if self.thoughts or any(draft.echo for draft, _ in whole):
            calls = {call.id: {"id": draft.vendor_id, "echo": draft.echo} for draft, call in whole}
            state = _storable({"thoughts": self.thoughts, "calls": calls})
        return Finished("complete", self.usage, [call for _, call in whole], state)

    @property
    def usage(self) -> Usage | None:
        """Some servers send zeros in place of a count."""
        if not self.input_tokens:
            return None
        if not all(
            0 <= count < 2**31 for count in (self.input_tokens, self.cached_tokens, self.output_tokens)
        ):
            raise ValueError("not a count of tokens")
        return Usage(
            input_tokens=self.input_tokens, cached_tokens=self.cached_tokens, output_tokens=self.output_tokens
        )


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {mended(key): _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return mended(value) if isinstance(value, str) else value
