"""Brings a summary within its limit, in a bounded number of calls."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from threadkeep.context.layout import summary_block
from threadkeep.errors import ContextOverflowError, InvalidRequestError
from threadkeep.memory.summary.answers import Note, is_looping, read_answer
from threadkeep.memory.summary.batches import longest
from threadkeep.memory.summary.citations import (
    MAX_INHERITED_SOURCES,
    Source,
    SourceIndex,
    inherited_sources,
    is_supported,
)
from threadkeep.memory.summary.dating import dated
from threadkeep.memory.summary.drafts import BadAnswerError, Summarizer, SummaryDraft
from threadkeep.memory.summary.notes import keeps_code, labelled, shows_effort
from threadkeep.memory.summary.prompts import COMPRESS_SCHEMA, compress_request
from threadkeep.memory.summary.revision import Revision
from threadkeep.memory.summary.worth import HARD_FACT, VITAL, drop_to_limit, is_quotation, worths
from threadkeep.objects import Intervention, Statement
from threadkeep.text.languages import is_other_language
from threadkeep.text.sayings import share_in, split_label, wording_of, words_of
from threadkeep.text.tokens import TokenCounter, load_counter
from threadkeep.text.wording import Wording, read_wording

# Well below the limit, so that the next few folds need no compression.
_TARGET_SHARE = 0.6
_REFILLED_SHARE = 0.85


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

    Locked statements are never changed or dropped, even if they alone are over the limit. Standing requests
    and a person's health and name are never shown to the summariser, and are the last to be dropped.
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
        values = await asyncio.to_thread(worths, draft.statements)
        exempt = {
            each.id for each in draft.statements if each.locked or each.standing or values[each.id] >= VITAL
        }
        fixed = size([statement for statement in draft.statements if statement.id in exempt])
        draft.interventions = faults = draft.interventions.copy()
        rewritten: set[str] = set()
        for _ in range(max_retries if fixed < limit_tokens else 0):
            before = size(draft.statements)
            share = _TARGET_SHARE * (limit_tokens - fixed) / (before - fixed)
            free = [statement for statement in draft.statements if statement.id not in exempt]
            shown = _next_to_shorten(free, rewritten, summarizer, share)
            if not shown:
                break
            draft.attempts += 1
            try:
                answer = await summarizer.answer(compress_request(shown, share), COMPRESS_SCHEMA)
            except BadAnswerError:
                continue
            if answer.cut_off or is_looping(answer.text):
                faults["loop" if is_looping(answer.text) else "cut_off"] += 1
                continue
            revision = await asyncio.to_thread(_apply, answer.text, draft.statements, shown, faults)
            if revision is None or (after := size(revision.statements)) >= before:
                continue
            waiting = {statement.id for statement in draft.statements} - rewritten - {old.id for old in shown}
            rewritten = {statement.id for statement in revision.statements} - waiting
            draft.statements, draft.removed = revision.statements, draft.removed + revision.removed
            draft.reason = "compress"
            if after <= limit_tokens:
                return await asyncio.to_thread(_with_lost_facts, draft, values, limit_tokens, count)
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
    """As many statements as one request holds, starting with those that no call has had yet."""
    queue = sorted(statements, key=lambda each: each.id in rewritten)
    fitting = longest(
        lambda size: summarizer.fits(compress_request(queue[:size], share)), len(queue), guess=len(queue)
    )
    return queue[:fitting]


def shed_quotations(draft: SummaryDraft, limit_tokens: int, count: TokenCounter) -> SummaryDraft:
    """Drops the quoted sentences that have no room, which are not worth a call to shorten."""
    if count(summary_block(draft.statements)) <= limit_tokens:
        return draft
    spare = {
        each.id: each
        for each in drop_to_limit(draft.statements, limit_tokens, count)[1]
        if is_quotation(each)
    }
    return replace(
        draft,
        statements=[each for each in draft.statements if each.id not in spare],
        removed=[*draft.removed, *((each, "no_room") for each in spare.values())],
    )


def _apply(
    answer: str, statements: Sequence[Statement], shown: Sequence[Statement], faults: Counter[Intervention]
) -> Revision | None:
    """The list with `shown` rewritten as the answer says, or None if the answer is a refusal."""
    revision = Revision(statements)
    index = SourceIndex(Source.of_statement(*pair) for pair in enumerate(shown, 1))
    said = "\n".join(split_label(statement.text)[1] for statement in shown)
    reading = read_answer(answer, said)
    kept, used = set(), labelled(shown, reading.dropped)
    answered = bool(used)
    for note in reading.notes:
        used += labelled(shown, note.labels) if note.is_change else []
        claim = read_wording(note.text)
        statement = revision.same_as(note.text)
        if statement is None:
            statement, parents = _merged(note, claim, shown, index)
            is_foreign = is_other_language(note.text, said)
            if is_foreign or (not statement.supported and all(parent.supported for parent in parents)):
                faults["other_language" if is_foreign else "unsupported"] += 1
                kept |= {parent.id for parent in parents}
                continue
            revision.add(statement)
            used += parents
        kept.add(statement.id)
        answered |= shows_effort(note, claim, supported=statement.supported)
    # Some models answer with changes, as in a fold. What those leave unmentioned stays.
    is_changes = reading.dropped or any(note.is_change for note in reading.notes)
    revision.remove((each for each in (used if is_changes else shown) if each.id not in kept), "compressed")
    return revision if answered else None


def _merged(
    note: Note, claim: Wording, shown: Sequence[Statement], index: SourceIndex
) -> tuple[Statement, list[Statement]]:
    sources = index.find_parents(claim, {*note.labels, *note.hints}, MAX_INHERITED_SOURCES)
    parents = [shown[source.number - 1] for source in sources]
    is_exact = keeps_code(note.text, [parent.text for parent in parents])
    statement = Statement(
        kind=note.kind or (parents[0].kind if parents else "fact"),
        text=note.text,
        sources=inherited_sources(parent.sources for parent in parents),
        supported=is_exact and all(parent.supported for parent in parents) and is_supported(claim, sources),
        replaces=tuple(parent.id for parent in parents),
    )
    return dated(statement, (), parents), parents


def _with_lost_facts(
    draft: SummaryDraft, values: dict[str, float], limit_tokens: int, count: TokenCounter
) -> SummaryDraft:
    """Puts back the hard facts that the model left out, as far as there is room."""
    said = {key for statement in draft.statements for key in wording_of(statement.text).keys}
    lost = [
        old
        for old, why in draft.removed
        if why == "compressed" and old.supported and values.get(old.id, 0) >= HARD_FACT
        if (wording := wording_of(split_label(old.text)[1]))
        and share_in(wording.details or words_of(wording), said) < (1 if wording.details else 0.5)
    ]
    statements = list(draft.statements)
    for old in sorted(lost, key=lambda each: -values[each.id]):
        if count(summary_block([*statements, old])) <= limit_tokens * _REFILLED_SHARE:
            statements.append(old)
    back = {each.id for each in statements[len(draft.statements) :]}
    return replace(
        draft,
        statements=statements,
        removed=[(old, why) for old, why in draft.removed if old.id not in back],
        interventions=draft.interventions + Counter[Intervention](["missed"] * len(back)),
    )
