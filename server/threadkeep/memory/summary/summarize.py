"""One fold: takes the next messages into a summary."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Sequence

from threadkeep.context.history import HistoryMessage
from threadkeep.errors import ContextOverflowError
from threadkeep.memory.summary.answers import Line, read_answer
from threadkeep.memory.summary.batches import batch_tokens, shown_statements, take_batch
from threadkeep.memory.summary.citations import Source, SourceIndex, inherited_sources, is_supported
from threadkeep.memory.summary.drafts import (
    DEFAULT_LIMIT_TOKENS,
    BadAnswerError,
    Summarizer,
    SummarizerAnswer,
    SummaryDraft,
)
from threadkeep.memory.summary.extractive import extract_statements
from threadkeep.memory.summary.prompts import fold_request
from threadkeep.memory.summary.revision import Revision, shows_effort
from threadkeep.objects import Statement
from threadkeep.text.memo import memoized
from threadkeep.text.tokens import TokenCounter, load_counter
from threadkeep.text.wording import Wording, read_wording

__all__ = [
    "BadAnswerError",
    "Summarizer",
    "SummarizerAnswer",
    "SummaryDraft",
    "batch_tokens",
    "summarize_messages",
    "take_batch",
]

MAX_MISSED = 30
# Most statements go through many folds unchanged.
_standing_wording = memoized(1024)(read_wording)


async def summarize_messages(
    messages: Sequence[HistoryMessage],
    statements: Sequence[Statement] = (),
    *,
    summarizer: Summarizer | None = None,
    limit_tokens: int = DEFAULT_LIMIT_TOKENS,
    count: TokenCounter | None = None,
) -> SummaryDraft:
    """Fold `messages` into the summary `statements`, and check the sources of each new statement.

    With a `summarizer` this makes one call, or none if every message is blank. Without one it keeps the most
    informative sentences word for word. Statements cite messages by `seq`, so give each message its own.

    `limit_tokens`, by the chat model's counter `count`, guides how much is written. The result may be
    larger: `compress_summary` enforces the limit.

    Raises `ContextOverflowError` if the request would be over the summariser's budget (`take_batch` picks
    messages that fit), and `BadAnswerError` if the answer is blank, cut off or a refusal.
    """
    spoken = [message for message in messages if not message.is_blank]
    if not spoken:
        return SummaryDraft(list(statements))
    # Reading a large batch takes long enough to hold up other conversations, so it is done in a thread.
    if summarizer is None:
        return await asyncio.to_thread(_extract, spoken, statements, limit_tokens, count or load_counter())
    shown = shown_statements(statements, summarizer, limit_tokens)
    request = fold_request(shown, spoken, limit_tokens)
    if not summarizer.fits(request):
        raise ContextOverflowError(
            f"These messages do not fit the summariser's budget of {summarizer.budget_tokens} tokens. "
            "Fold fewer at a time: take_batch picks as many as fit."
        )
    answer = await summarizer.ask(request)
    return await asyncio.to_thread(_apply, answer, spoken, Revision(statements, shown))


def _extract(
    messages: Sequence[HistoryMessage],
    statements: Sequence[Statement],
    limit_tokens: int,
    count: TokenCounter,
) -> SummaryDraft:
    index = SourceIndex(map(Source.of_message, messages))
    added = extract_statements(messages, index, statements, limit_tokens=limit_tokens, count=count)
    return SummaryDraft([*statements, *added], missed=_missed(index, [*statements, *added]))


def _apply(answer: str, messages: Sequence[HistoryMessage], revision: Revision) -> SummaryDraft:
    index = SourceIndex(map(Source.of_message, messages))
    reading = read_answer(answer, {message.seq for message in messages})
    answered = False
    for line in reading.lines:
        if line.action == "drop":
            revision.remove(revision.named_by(line), "resolved")
            answered = True
            continue
        parents = revision.named_by(line) if line.action == "replace" else []
        claim = index.read_claim(line.text)
        statement = revision.same_as(line.text)
        if statement is None:
            statement = _cited(line, claim, parents, index)
            if reading.says_none and line.is_plain and not statement.supported:
                continue  # The model is explaining why it has nothing to add.
            revision.add(statement)
        revision.remove((parent for parent in parents if parent is not statement), "replaced")
        answered |= shows_effort(line, claim, supported=statement.supported)
    if not (answered or reading.says_none):
        raise BadAnswerError("The summariser declined, or wrote nothing that the messages support.")
    return SummaryDraft(revision.statements, revision.removed, _missed(index, revision.statements))


def _cited(line: Line, claim: Wording, parents: Sequence[Statement], index: SourceIndex) -> Statement:
    sources = index.find(claim, set(line.hints))
    seqs = [source.number for source in sources]
    supported = is_supported(claim, sources)
    if parents and not supported:
        # A correction may keep part of what it corrects, which older messages proved.
        earlier = [Source.of_statement(0, parent) for parent in parents if parent.supported]
        supported = is_supported(claim, [*sources, *earlier])
        seqs = list(inherited_sources([seqs, *(parent.sources for parent in parents)]))
    return Statement(
        kind=line.kind or (parents[0].kind if parents else "fact"),
        text=line.text,
        sources=tuple(sorted(set(seqs))),
        supported=supported,
        replaces=tuple(parent.id for parent in parents),
    )


def _missed(index: SourceIndex, statements: Sequence[Statement]) -> list[tuple[int, int, int]]:
    """Sentences with a name or number that no statement took up. Of too many, personal ones come first."""
    wordings = [_standing_wording(statement.text) for statement in statements]
    holders: dict[str, list[Wording]] = defaultdict(list)
    for wording in wordings:
        for key in wording.keys:
            holders[key].append(wording)
    missed = []
    for source in index.sources:
        for start, end, said in source.sentences:
            lost = sum(
                name.isdisjoint(index.speakers) and holders.keys().isdisjoint(name) for name in said.names
            )
            for number in said.numbers:
                # The same number in a statement about something else does not count.
                takers = (wording for key in number for wording in holders.get(key, ()))
                lost += not any(not said.substance or said.words_in(wording.keys) for wording in takers)
            if lost:
                missed.append((not said.first_person, -min(lost, 3), (source.number, start, end)))
    return sorted(span for *_, span in heapq.nsmallest(MAX_MISSED, missed))
