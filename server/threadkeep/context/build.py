"""Shares out the budget by priority, and builds a prompt that fits it.

1. The system prompt, pinned messages and this turn's instructions: never cut.
2. The current message: never cut.
3. The person's profile, then the summary, each up to its share: statements are left out.
4. Recent messages: the oldest are omitted.
5. Passages, then recalled text: they get what is left.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from operator import attrgetter

from threadkeep.context import layout
from threadkeep.context.budget import PROFILE_SHARE, Budget
from threadkeep.context.history import (
    HistoryMessage,
    Quotation,
    message_tokens,
    newest_within,
    trim_context,
)
from threadkeep.context.quotations import absent, joined, pack
from threadkeep.errors import ContextOverflowError
from threadkeep.objects import PromptMessage, RecalledPassage, Statement, TokenCounts
from threadkeep.text.tokens import MESSAGE_OVERHEAD, REQUEST_OVERHEAD, TokenCounter

_SEPARATOR_TOKENS = 2
_LONGEST_BREAK_SECONDS = 360 * 86400
_A_WEDNESDAY = date(2000, 10, 25)


@dataclass(frozen=True)
class ContextInput:
    """All that a prompt may be built from."""

    history: Sequence[HistoryMessage] = ()
    """The messages after the summary's end, oldest first, without the current one."""
    current: HistoryMessage | None = None
    system: str | None = None
    pinned: Sequence[HistoryMessage] = ()
    statements: Sequence[Statement] = ()
    instructions: str | None = None
    passages: Sequence[str] = ()
    idle_seconds: int | None = None
    has_older: bool = False
    """Whether more unsummarised messages come before `history`."""
    conversation_id: str | None = None
    now: datetime | None = None
    """Gives the model today's date, if the last message does not."""
    zone: tzinfo | None = None
    """Whose days the prompt speaks of. With none, each time's own."""
    profile: Sequence[Statement] = ()
    """What is known of the person, the most important first."""
    summarised_through: int = 0
    """Messages of `history` up to this `seq` are in the summary too, so none of them is ever omitted."""


@dataclass(frozen=True)
class Selection:
    """What a prompt will hold, before it is written out."""

    source: ContextInput
    parts: layout.PromptParts
    """What was chosen from `source`."""
    statements_left_out: list[Statement]
    omitted: list[HistoryMessage]
    recall_room: int
    """How many tokens passages and recalled text may take."""
    spare_tokens: int


@dataclass(frozen=True)
class Context(Selection):
    messages: list[PromptMessage]
    tokens: TokenCounts
    """By the budget's counter, before the safety factor."""


def build_context(source: ContextInput, budget: Budget, recalled: Sequence[Quotation] = ()) -> Context:
    """Raises `ContextOverflowError` if the parts that are never cut do not fit. `recalled` is best first."""
    return write_out(select_context(source, budget), budget, recalled)


def select_context(source: ContextInput, budget: Budget) -> Selection:
    """Enough to tell whether to fold, and what to recall."""
    return _share_out(source, budget, free_tokens(source, budget))


def write_out(selection: Selection, budget: Budget, recalled: Sequence[Quotation]) -> Context:
    held_back = 0
    while True:
        whole, quoted_tokens = _add_quotations(selection, recalled, budget.count)
        messages = layout.render(whole.parts)
        tokens = _measure(messages, whole, budget, quoted_tokens)
        # Joined text can take a token or two more than its parts did, so the whole is what is judged.
        if tokens.total <= budget.tokens:
            return Context(**vars(whole), messages=messages, tokens=tokens)
        free = free_tokens(selection.source, budget)
        if held_back >= free:
            raise _overflow(budget)
        held_back = min(free, held_back + tokens.total - budget.tokens)
        selection = _share_out(selection.source, budget, free - held_back)


def free_tokens(source: ContextInput, budget: Budget) -> int:
    """What priorities 1 and 2 leave for the rest. Raises `ContextOverflowError` if they do not fit."""
    count = budget.count
    fixed_lines = (layout.OMISSION_LINE, layout.CLOSING_LINE, layout.break_line(_LONGEST_BREAK_SECONDS))
    free = budget.room(source.system, source.pinned) - REQUEST_OVERHEAD
    free -= count("\n\n".join(fixed_lines)) + 2 * MESSAGE_OVERHEAD
    if source.now or (source.current and source.current.created_at):
        free -= _day_tokens(count)
    if source.instructions:
        free -= count(source.instructions, stop_after=free) + _SEPARATOR_TOKENS
    if source.current:
        free -= message_tokens(source.current, count)
    if free < 0:
        raise _overflow(budget)
    return free


def _day_tokens(count: TokenCounter) -> int:
    return count(layout.date_line(_A_WEDNESDAY)) + 1


def _overflow(budget: Budget) -> ContextOverflowError:
    return ContextOverflowError(
        f"The message does not fit the budget of {budget.window - budget.output_reserve} tokens "
        "beside the system prompt, pinned messages and instructions. "
        "Shorten it, add it as a document, or use a larger window."
    )


def _share_out(source: ContextInput, budget: Budget, free: int) -> Selection:
    """Priorities 3 and 4."""
    room = budget.room(source.system, source.pinned)
    profile, profile_tokens = _fit_profile(
        source, min(int(room * PROFILE_SHARE), free) - MESSAGE_OVERHEAD, budget.count
    )
    if profile:
        free -= profile_tokens + MESSAGE_OVERHEAD
    limit = min(budget.summary_limit(room), free - MESSAGE_OVERHEAD)
    statements, left_out, summary_tokens = _fit_statements(source, limit, budget.count)
    if statements:
        free -= summary_tokens + MESSAGE_OVERHEAD

    max_messages = budget.max_messages and budget.max_messages - bool(source.current)
    allowed = trim_context(source.history, max_messages=max_messages)
    recent, recent_tokens = newest_within(allowed, free, budget.count, _day_tokens(budget.count), source.zone)
    omitted = list(source.history[: len(source.history) - len(recent)])
    if source.summarised_through:
        omitted = [message for message in omitted if message.seq > source.summarised_through]
        source = replace(source, history=[*omitted, *recent])
    has_omitted = source.has_older or bool(omitted)
    spare = free - recent_tokens
    # With a gap either way, what is relevant is worth more than what is merely recent.
    recall_room = min(budget.unscaled(budget.recall_tokens), min(free, room // 2) if has_omitted else spare)

    parts = layout.PromptParts(
        system=source.system,
        pinned=source.pinned,
        statements=statements,
        recent=[*recent, source.current] if source.current else recent,
        has_omitted=has_omitted,
        instructions=source.instructions,
        idle_seconds=source.idle_seconds,
        now=source.now,
        zone=source.zone,
        conversation_id=source.conversation_id,
        profile=profile,
    )
    return Selection(source, parts, left_out, omitted, recall_room, spare)


def _add_quotations(
    selection: Selection, recalled: Sequence[Quotation], count: TokenCounter
) -> tuple[Selection, int]:
    """Priority 5. Also returns what the quotations cost."""
    source, spare = selection.source, selection.spare_tokens
    offered = [Quotation(RecalledPassage(passage=index), text) for index, text in enumerate(source.passages)]
    offered += recalled
    if not offered:
        return selection, 0
    omitted = len(selection.omitted)
    if selection.parts.has_omitted:
        _, wanted = pack(offered, selection.recall_room, count, source.zone)
        while spare < wanted and omitted < len(source.history):
            spare += message_tokens(source.history[omitted], count)
            omitted += 1
    recent = selection.parts.recent[omitted - len(selection.omitted) :]
    present = {message.seq for message in (*recent, *source.pinned)}
    missing = absent(offered, source.conversation_id, present, selection.statements_left_out)
    quotations, cost = pack(missing, min(selection.recall_room, spare), count, source.zone)
    parts = replace(selection.parts, recent=recent, quotations=joined(quotations))
    return replace(
        selection, parts=parts, omitted=list(source.history[:omitted]), spare_tokens=spare - cost
    ), cost


def _fit_statements(
    source: ContextInput, limit: int, count: TokenCounter
) -> tuple[list[Statement], list[Statement], int]:
    """Those kept, those left out, and the size. The unsupported go first, and standing requests last."""
    statements, zone = source.statements, source.zone
    kept, dropped = list(statements), set()
    size = count(layout.summary_block(kept, zone))
    while kept and size > limit:
        for statement in sorted(kept, key=lambda each: (each.standing, each.locked, each.supported)):
            dropped.add(statement.id)
            size -= count(layout.statement_line(statement, zone)) + 1
            if size <= limit:
                break
        kept = [statement for statement in kept if statement.id not in dropped]
        size = count(layout.summary_block(kept, zone))
    return kept, [statement for statement in statements if statement.id in dropped] if dropped else [], size


def _fit_profile(source: ContextInput, limit: int, count: TokenCounter) -> tuple[list[Statement], int]:
    """The most important statements that fit, in the order of their ids, and their size."""

    def block(number: int) -> str:
        return layout.profile_block(sorted(source.profile[:number], key=attrgetter("id")), source.zone)

    number = len(source.profile)
    if number and count(block(number), stop_after=limit) > limit:
        number = bisect_right(range(1, number), limit, key=lambda each: count(block(each), stop_after=limit))
    return sorted(source.profile[:number], key=attrgetter("id")), count(block(number))


def _measure(
    messages: Sequence[PromptMessage], selection: Selection, budget: Budget, quoted_tokens: int
) -> TokenCounts:
    count, parts, source = budget.count, selection.parts, selection.source
    known = {message.content: message.tokens for message in parts.recent}
    system_message = dialogue = 0
    for message in messages:
        text = message["content"]
        if message["role"] == "system":
            system_message = count(text) + MESSAGE_OVERHEAD
        else:
            dialogue += (known.get(text) or count(text)) + MESSAGE_OVERHEAD

    standing = min(system_message, budget.standing_tokens(parts.system, parts.pinned))
    profile = system_message - standing
    if parts.statements or not parts.profile:
        profile = min(profile, count(layout.profile_block(parts.profile, parts.zone)))
    current = min(dialogue, message_tokens(source.current, count) if source.current else 0)
    instructions = min(dialogue - current, count(parts.instructions or ""))
    recalled = min(dialogue - current - instructions, quoted_tokens)
    return TokenCounts(
        system=REQUEST_OVERHEAD + standing + instructions,
        profile=profile,
        summary=system_message - standing - profile,
        recent=dialogue - current - instructions - recalled,
        recalled=recalled,
        current=current,
        total=REQUEST_OVERHEAD + system_message + dialogue,
    )
