"""How many tokens there are, and what share each part of a prompt may take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from threadkeep.context.attachments import Attached, Attachment
from threadkeep.context.documents import attach, whole_tokens
from threadkeep.context.history import HistoryMessage, message_tokens, this_group, trim_context
from threadkeep.context.layout import standing_text
from threadkeep.errors import ContextOverflowError
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter, load_counter

MAX_SUMMARY_TOKENS = 4000
FOLD_DUE_SHARE = 0.8
RECENT_SHARE = 0.2
LEFT_OVER_SHARE = 0.1
PROFILE_SHARE = 1 / 8

_MAX_FACTOR = 8.0
_MARGIN = 1.05
# A chat template adds a few dozen tokens whatever the text, which would distort a short prompt's ratio.
_SHORT_PROMPT_TOKENS = 200
_TEMPLATE_TOKENS = 40


@dataclass(frozen=True)
class Budget:
    """The limits of one model. Its methods speak in the counter's tokens, before the safety factor."""

    window: int
    output_reserve: int = 0
    count: TokenCounter = field(default_factory=load_counter)
    factor: float = 1.0
    """The provider's tokens for each one of the counter's."""
    max_messages: int | None = None
    recall_tokens: int = 2500
    summarizer_window: int | None = None
    summary_share: float = 1 / 4
    earlier_images: Literal["all", "stored", "none"] = "all"
    """Which images of earlier messages may be sent."""

    @property
    def tokens(self) -> int:
        """The most that a prompt may hold."""
        return self.unscaled(self.window - self.output_reserve)

    def scaled(self, tokens: int) -> int:
        return math.ceil(round(tokens * self.factor, 6))

    def unscaled(self, tokens: int) -> int:
        return int(tokens / self.factor)

    def taken_by_images(self, tokens: int) -> int:
        """Their cost is in the provider's tokens already, so the factor must not raise it."""
        return math.ceil(tokens / self.factor)

    def standing_tokens(self, system: str | None, pinned: Sequence[HistoryMessage]) -> int:
        text = standing_text(system, pinned)
        return self.count(text) + MESSAGE_OVERHEAD if text else 0

    def room(
        self, system: str | None, pinned: Sequence[HistoryMessage], documents: Sequence[Attachment] = ()
    ) -> int:
        room = self.tokens - self.standing_tokens(system, pinned)
        return room - self.attach(documents, room, room)[1]

    def attach(self, documents: Sequence[Attachment], room: int, most: int) -> tuple[Attached, int]:
        """What a prompt with this `room` shows of the documents, and its size, which is at most `most`."""
        for_pinned = self.tokens // 2 - max(0, self.tokens - room - MESSAGE_OVERHEAD)
        return attach(documents, self.count, room=room, for_pinned=for_pinned, most=most)

    def summary_limit(self, room: int) -> int:
        limit = min(MAX_SUMMARY_TOKENS, self.summarizer_window // 4 if self.summarizer_window else math.inf)
        return max(0, min(int(room * self.summary_share), self.unscaled(int(limit))))

    def check_standing(
        self, system: str | None, pinned: Sequence[HistoryMessage], documents: Sequence[Attachment] = ()
    ) -> None:
        """`documents` are the pinned ones, each with all its text or with more than fits."""
        half = self.tokens // 2
        size = self.count(standing_text(system, pinned), stop_after=half)
        if size + whole_tokens(documents, self.count) > half or not all(each.is_whole for each in documents):
            raise ContextOverflowError(
                f"The system prompt and what is pinned may take half the budget, "
                f"{self.scaled(half)} tokens, and would take more. "
                "Shorten the prompt, unpin a message or a document, or use a larger window."
            )

    def fold_is_due(self, room: int, tokens: int, messages: int) -> bool:
        """`tokens` is the size of the summary and the unsummarised messages; `messages` is their number."""
        return tokens >= room * FOLD_DUE_SHARE or messages > (self.max_messages or math.inf)

    def left_by_fold(self, room: int, messages: Sequence[HistoryMessage]) -> list[HistoryMessage]:
        """The newest messages, which a fold leaves word for word."""
        half = self.max_messages and self.max_messages // 2
        start = len(messages) - len(
            trim_context(messages, max_tokens=int(room * RECENT_SHARE), max_messages=half, count=self.count)
        )
        # An answer goes into the summary with its question.
        if 0 < start < len(messages) and messages[start].role == "assistant":
            start += 1
        spoken = [index for index, message in enumerate(messages) if not message.is_blank][-2:]
        is_exchange = [messages[index].role for index in spoken] in (
            ["user", "assistant"],
            ["tool", "assistant"],
        )
        newest = spoken if is_exchange else spoken[-1:]
        return list(messages[this_group(messages, min([start, *newest])) :])

    def can_wait(self, room: int, messages: Sequence[HistoryMessage]) -> bool:
        """Whether what a fold left over is too little for a call of its own, and can go with the next."""
        return not self.max_messages and self.size_of(messages) <= room * LEFT_OVER_SHARE

    def size_of(self, messages: Sequence[HistoryMessage]) -> int:
        return sum(message_tokens(message, self.count) for message in messages)

    def corrected(self, counted: int, reported: int) -> "Budget":
        """Learn from a provider's own count of a prompt. The factor rises at once and falls slowly."""
        if reported <= 0:
            return self
        allowance = _TEMPLATE_TOKENS if counted < _SHORT_PROMPT_TOKENS else 0
        at_least, at_most = _with_margin((reported - allowance) / counted), _with_margin(reported / counted)
        if at_least > self.factor:
            return self._with_factor(at_least)
        if at_most < self.factor:
            return self._with_factor(at_most + (self.factor - at_most) * 0.75)
        return self

    def shrunk(self, counted: int, prompt_tokens: int | None, limit_tokens: int | None) -> "Budget":
        """After a provider refused a prompt of `counted` tokens, with its own figures if it gave them."""
        share = 0.65
        if prompt_tokens and limit_tokens and limit_tokens > self.output_reserve:
            share = min(0.9, (limit_tokens - self.output_reserve) / prompt_tokens / _MARGIN)
        return replace(self, factor=(self.window - self.output_reserve) / max(1, counted * share))

    def _with_factor(self, factor: float) -> "Budget":
        return replace(self, factor=round(min(factor, _MAX_FACTOR), 3))


def _with_margin(ratio: float) -> float:
    return ratio * _MARGIN if ratio > 1 else 1.0
