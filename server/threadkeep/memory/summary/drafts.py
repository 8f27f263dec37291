"""The summarising model as a fold sees it, and what a fold hands back."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from threadkeep.errors import ProviderError
from threadkeep.memory.summary.answers import is_looping, read_answer
from threadkeep.objects import Intervention, PromptMessage, Statement, Why
from threadkeep.text.tokens import TokenCounter, load_counter

DEFAULT_LIMIT_TOKENS = 1000

Schema = Mapping[str, Any]


class BadAnswerError(ProviderError):
    """The summariser's answer was blank, cut off or a refusal. A smaller batch may do better."""

    def __init__(self, cause: str, remedy: str = "change THREADKEEP_SUMMARY_MODEL") -> None:
        super().__init__(f"{cause} If this goes on, {remedy}.")
        self.cause = cause


@dataclass(frozen=True)
class SummarizerAnswer:
    text: str
    cut_off: bool = False
    """The model reached its output limit."""
    refused: bool = False
    """The provider's filter stopped the answer."""


@dataclass(frozen=True)
class Summarizer:
    """A model that writes summaries. Wherever one is asked for, `None` means `extractive`."""

    complete: Callable[[list[PromptMessage]], Awaitable[SummarizerAnswer | str]]
    budget_tokens: int
    """The most that a request may hold, by `count.request`: the window less the output limit."""
    count: TokenCounter = field(default_factory=load_counter)
    complete_json: Callable[[list[PromptMessage], Schema], Awaitable[SummarizerAnswer | str]] | None = None
    """If given, it is called in place of `complete`, with the JSON Schema that the answer should keep to."""

    def fits(self, request: list[PromptMessage]) -> bool:
        # Asking with `stop_after` first keeps a huge message from being counted to its end.
        last = self.count(request[-1]["content"], stop_after=self.budget_tokens)
        return (
            last + self.count.request([*request[:-1], {"role": "user", "content": ""}]) <= self.budget_tokens
        )

    async def ask(self, request: list[PromptMessage]) -> str:
        """The text of a whole answer, or `BadAnswerError`."""
        return (await self.answer(request)).text

    async def answer(self, request: list[PromptMessage], schema: Schema | None = None) -> SummarizerAnswer:
        """An answer that is worth reading, or `BadAnswerError`."""
        answer = await (
            self.complete_json(request, schema) if schema and self.complete_json else self.complete(request)
        )
        if isinstance(answer, str):
            answer = SummarizerAnswer(answer)
        if answer.refused:
            raise BadAnswerError("The summariser's provider refused to answer.")
        # JSON shows which notes were finished. A line does not.
        if answer.cut_off and not (
            schema and (is_looping(answer.text) or read_answer(answer.text).has_json_notes)
        ):
            raise BadAnswerError(
                "The summariser's answer was cut off at its output limit.",
                "name a THREADKEEP_SUMMARY_MODEL that reasons less or writes less",
            )
        if not answer.text.strip():
            raise BadAnswerError("The summariser's answer was blank.")
        return answer


@dataclass
class SummaryDraft:
    """A summary's next version, before it is stored."""

    statements: list[Statement]
    removed: list[tuple[Statement, Why]] = field(default_factory=list)
    """Includes statements that were both written and dropped on the way to this draft."""
    missed: list[tuple[int, int, int]] = field(default_factory=list)
    """`(seq, start, end)` of sentences with a name or a number that no statement took up."""
    attempts: int = 0
    """Compression calls made."""
    reason: Literal["fold", "compress", "fallback"] = "fold"
    interventions: Counter[Intervention] = field(default_factory=Counter)
    """How often the server stepped in for the model, by cause."""
    is_extracted: bool = False
    """Nothing of the model's answer could be used, so `extractive` wrote this fold."""
    written: list[Statement] = field(default_factory=list)
    """The model's own notes, before they were settled."""
