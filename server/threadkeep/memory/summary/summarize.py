"""One fold: takes the next messages into a summary."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from threadkeep.context.history import HistoryMessage
from threadkeep.errors import ContextOverflowError
from threadkeep.memory.summary.answers import is_looping, read_answer
from threadkeep.memory.summary.batches import batch_tokens, shown_statements, take_batch
from threadkeep.memory.summary.drafts import (
    DEFAULT_LIMIT_TOKENS,
    BadAnswerError,
    Summarizer,
    SummarizerAnswer,
    SummaryDraft,
)
from threadkeep.memory.summary.extractive import best_sentences, opening_question
from threadkeep.memory.summary.missed import missed_sentences
from threadkeep.memory.summary.notes import check_notes
from threadkeep.memory.summary.prompts import FOLD_SCHEMA, fold_request
from threadkeep.memory.summary.sentences import Sentence, Transcript
from threadkeep.memory.summary.settle import Proposal, settle
from threadkeep.memory.summary.worth import VITAL, WORTH_A_PLACE
from threadkeep.objects import Statement
from threadkeep.text.tokens import TokenCounter, load_counter

__all__ = [
    "BadAnswerError",
    "Summarizer",
    "SummarizerAnswer",
    "SummaryDraft",
    "batch_tokens",
    "summarize_messages",
    "take_batch",
]

_LEAST_COUNTED = 8


async def summarize_messages(
    messages: Sequence[HistoryMessage],
    statements: Sequence[Statement] = (),
    *,
    summarizer: Summarizer | None = None,
    limit_tokens: int = DEFAULT_LIMIT_TOKENS,
    count: TokenCounter | None = None,
    keep_missed: bool = False,
    must_keep: Callable[[str], bool] | None = None,
) -> SummaryDraft:
    """Fold `messages` into the summary `statements`, and check the sources of each new statement.

    With a `summarizer` this makes one call, or none if every message is blank. Without one it keeps the most
    informative sentences word for word. Statements cite messages by `seq`, so give each message its own.

    What a model misses of a person's health, name, requests and changes is kept word for word. With
    `keep_missed`, so is whatever else of weight `extractive` would have kept.

    `must_keep` is for messages that were picked already. `extractive` then keeps every sentence, and this
    says which of them a model may not pass over.

    `limit_tokens`, by the chat model's counter `count`, guides how much is written. The result may be
    larger: `compress_summary` enforces the limit.

    Raises `ContextOverflowError` if the request would be over the summariser's budget (`take_batch` picks
    messages that fit), and `BadAnswerError` if the answer is blank, cut off or a refusal.
    """
    spoken = [message for message in messages if not message.is_blank]
    if not spoken:
        return SummaryDraft(list(statements))
    fold = _Fold(spoken, statements, limit_tokens, count or load_counter(), must_keep)
    # Reading a large batch takes long enough to hold up other conversations, so it is done in a thread.
    if summarizer is None:
        return await asyncio.to_thread(fold.extracted)
    shown = shown_statements(statements, summarizer, limit_tokens)
    request = fold_request(shown, spoken, limit_tokens, summarizer.budget_tokens)
    if not summarizer.fits(request):
        raise ContextOverflowError(
            f"These messages do not fit the summariser's budget of {summarizer.budget_tokens} tokens. "
            "Fold fewer at a time: take_batch picks as many as fit."
        )
    answer = await summarizer.answer(request, FOLD_SCHEMA)
    return await asyncio.to_thread(fold.answered, answer, shown, keep_missed)


def _counts_on(proposals: Sequence[Proposal]) -> bool:
    """A loop with a counter in it. Only the messages tell it from a true list of parcels."""
    invented = (each.statement.text for each in proposals if not each.statement.supported)
    shapes = Counter(re.sub(r"\d+", "", text) for text in invented)
    return max(shapes.values(), default=0) >= _LEAST_COUNTED


@dataclass
class _Fold:
    messages: Sequence[HistoryMessage]
    statements: Sequence[Statement]
    limit_tokens: int
    count: TokenCounter
    must_keep: Callable[[str], bool] | None

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript(self.messages)

    def extracted(self) -> SummaryDraft:
        return self._settled(self._quoted(self.transcript.sentences, None))

    def answered(
        self, answer: SummarizerAnswer, shown: Sequence[Statement], keep_missed: bool
    ) -> SummaryDraft:
        reading = read_answer(answer.text, "\n".join(message.content for message in self.messages))
        checked = check_notes(reading, self.transcript, self.statements, shown)
        faults = checked.interventions
        went_astray = answer.cut_off or not checked.is_an_answer
        if is_looping(answer.text) or (went_astray and _counts_on(checked.proposals)):
            faults["loop"] += 1
            checked.proposals = [each for each in checked.proposals if each.statement.supported]
        elif answer.cut_off:
            faults["cut_off"] += 1

        is_spoiled = any(faults[cause] for cause in ("copy", "loop", "other_language"))
        if is_spoiled and not any(each.statement.supported for each in checked.proposals):
            return replace(self.extracted(), reason="fallback", interventions=+faults, is_extracted=True)
        if not checked.is_an_answer:
            raise BadAnswerError("The summariser declined, or wrote nothing that the messages support.")

        uncovered = [each for each in self.transcript.sentences if not checked.covers(each)]
        rescued = self._quoted(uncovered, WORTH_A_PLACE if keep_missed or is_spoiled else VITAL)
        rescued += [
            Proposal(each.quoted(), each)
            for each in dict.fromkeys(checked.garbled)
            if keep_missed
            and not checked.covers(each)
            and all(each is not other.sentence for other in rescued)
        ]
        draft = self._settled([*checked.proposals, *rescued], checked.dropped)
        ours = {each.statement.id for each in checked.proposals} | {each.id for each in self.statements}
        faults["missed"] += sum(
            each.id not in ours and not (each.standing or each.replaces) for each in draft.statements
        )
        draft.interventions += faults
        draft.written = [each.statement for each in checked.proposals]
        return draft

    def _quoted(self, sentences: Sequence[Sentence], least_worth: float | None) -> list[Proposal]:
        if self.must_keep:
            chosen = [each for each in sentences if least_worth is None or self.must_keep(each.text)]
        else:
            chosen = best_sentences(
                sentences, self.transcript, self.statements, self.limit_tokens, self.count, least_worth
            )
        return [Proposal(sentence.quoted(), sentence) for sentence in chosen]

    def _settled(self, proposals: Sequence[Proposal], dropped: Sequence[Statement] = ()) -> SummaryDraft:
        draft = settle(self.statements, self.transcript, proposals, dropped)
        is_empty = not (self.statements or draft.statements or draft.removed or self.must_keep)
        if is_empty and (asked := opening_question(self.transcript)):
            draft = settle((), self.transcript, [Proposal(asked.quoted(), asked)])
        taken = [*draft.statements, *(statement for statement, _ in draft.removed)]
        draft.missed = missed_sentences(self.transcript.index, taken)
        return draft
