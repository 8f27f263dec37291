"""Brings a summary within its limit, in a bounded number of calls."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from threadkeep.context.layout import summary_block
from threadkeep.errors import ContextOverflowError, InvalidRequestError
from threadkeep.memory.summary.answers import Line, read_answer
from threadkeep.memory.summary.batches import longest
from threadkeep.memory.summary.citations import (
    MAX_INHERITED_SOURCES,
    Source,
    SourceIndex,
    inherited_sources,
    is_supported,
)
from threadkeep.memory.summary.drafts import BadAnswerError, Summarizer, SummaryDraft
from threadkeep.memory.summary.prompts import compress_request
from threadkeep.memory.summary.revision import Revision, shows_effort
from threadkeep.memory.summary.worth import drop_to_limit
from threadkeep.objects import Statement
from threadkeep.text.tokens import TokenCounter, load_counter
from threadkeep.text.wording import Wording, read_wording

# Well below the limit, so that the next few folds need no compression.
_TARGET_SHARE = 0.6


async def compress_summary(
    summary: SummaryDraft | Sequence[Statement],
    *,
    limit_tokens: int,
    summarizer: Summarizer | None = None,
    count: TokenCounter | None = None,
    max_retries: int = 2,
    on_overflow: Literal["fallback", "error"] = "fallback",
) -> SummaryDraft:
    """Shorten a draft, or a list of statements, to `limit_tokens` by the chat model's counter `count`.

    A summary within the limit comes back as it is. Otherwise the summariser is asked for a shorter list, at
    most `max_retries` times; a bad answer uses one up, and a provider's error is raised. If the summary is
    still too long, `fallback` drops unsupported statements and then the least valuable, and `error` raises
    `ContextOverflowError`. With no summariser, dropping is the normal way and never raises.

    Locked statements are never changed or dropped, even if they alone are over the limit.
    """
    if on_overflow not in ("fallback", "error"):
        raise InvalidRequestError(f"on_overflow must be 'fallback' or 'error', not {on_overflow!r}.")
    count = count or load_counter()
    draft = replace(summary) if isinstance(summary, SummaryDraft) else SummaryDraft(list(summary))

    def size(statements: Sequence[Statement]) -> int:
        return count(summary_block(statements))

    if size(draft.statements) <= limit_tokens:
        return draft
    if summarizer:
        fixed = size([statement for statement in draft.statements if statement.locked])
        rewritten: set[str] = set()
        for _ in range(max_retries if fixed < limit_tokens else 0):
            before = size(draft.statements)
            share = _TARGET_SHARE * (limit_tokens - fixed) / (before - fixed)
            shown = _next_to_shorten(draft.statements, rewritten, summarizer, share)
            if not shown:
                break
            draft.attempts += 1
            try:
                answer = await summarizer.ask(compress_request(shown, share))
            except BadAnswerError:
                continue
            revision = await asyncio.to_thread(_apply, answer, draft.statements, shown)
            if revision is None or (after := size(revision.statements)) >= before:
                continue
            waiting = {statement.id for statement in draft.statements} - rewritten - {old.id for old in shown}
            rewritten = {statement.id for statement in revision.statements} - waiting
            draft.statements, draft.removed = revision.statements, draft.removed + revision.removed
            draft.reason = "compress"
            if after <= limit_tokens:
                return draft
        if on_overflow == "error":
            raise ContextOverflowError(
                f"The summary is still over its limit of {limit_tokens} tokens after {draft.attempts} "
                "tries to shorten it. Remove some statements, use a larger window, or set "
                "THREADKEEP_ON_SUMMARY_OVERFLOW=fallback."
            )
        draft.reason = "fallback"
    draft.statements, dropped = await asyncio.to_thread(drop_to_limit, draft.statements, limit_tokens, count)
    draft.removed = [*draft.removed, *((statement, "no_room") for statement in dropped)]
    return draft


def _next_to_shorten(
    statements: Sequence[Statement], rewritten: set[str], summarizer: Summarizer, share: float
) -> list[Statement]:
    """As many unlocked statements as one request holds, starting with those that no call has had yet."""
    queue = sorted((each for each in statements if not each.locked), key=lambda each: each.id in rewritten)
    fitting = longest(
        lambda size: summarizer.fits(compress_request(queue[:size], share)), len(queue), guess=len(queue)
    )
    return queue[:fitting]


def _apply(answer: str, statements: Sequence[Statement], shown: Sequence[Statement]) -> Revision | None:
    """The list with `shown` rewritten as the answer says, or None if the answer is a refusal."""
    revision = Revision(statements, shown)
    index = SourceIndex(Source.of_statement(*pair) for pair in enumerate(shown, 1))
    lines = read_answer(answer, range(1, len(shown) + 1)).lines
    kept, used = set(), []
    answered = False
    for line in lines:
        if line.action != "add":
            used += revision.named_by(line)
        if line.action == "drop":
            answered = True
            continue
        claim = read_wording(line.text)
        statement = revision.same_as(line.text)
        if statement is None:
            statement, parents = _merged(line, claim, shown, index)
            revision.add(statement)
            used += parents
        kept.add(statement.id)
        answered |= shows_effort(line, claim, supported=statement.supported)
    # Some models answer with changes, as in a fold. What those leave unmentioned stays.
    gone = shown if all(line.action == "add" for line in lines) else used
    revision.remove((statement for statement in gone if statement.id not in kept), "compressed")
    return revision if answered else None


def _merged(
    line: Line, claim: Wording, shown: Sequence[Statement], index: SourceIndex
) -> tuple[Statement, list[Statement]]:
    sources = index.find_parents(claim, {*line.notes, *line.hints}, MAX_INHERITED_SOURCES)
    parents = [shown[source.number - 1] for source in sources]
    statement = Statement(
        kind=line.kind or (parents[0].kind if parents else "fact"),
        text=line.text,
        sources=inherited_sources(parent.sources for parent in parents),
        supported=all(parent.supported for parent in parents) and is_supported(claim, sources),
        replaces=tuple(parent.id for parent in parents),
    )
    return statement, parents
