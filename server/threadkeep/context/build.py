"""Shares out the budget by priority, and builds a prompt that fits it.

1. The system prompt, pinned messages, and this turn's instructions and tools: never cut.
2. The current message: never cut. In a loop of calls, the request and the least of the newest step.
3. Pinned and small documents: one that does not fit is only named.
4. The person's profile, then the summary, each up to its share: statements are left out.
5. Recent messages: the oldest are omitted, and a call with its results is cut if it is larger than the room.
6. Passages, a document that the turn is about, then recalled text: they get what is left.

The current message's images are never cut either. Earlier ones come last of all: see `showing`.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from operator import attrgetter

from threadkeep.context import layout
from threadkeep.context.attachments import Attachment
from threadkeep.context.budget import PROFILE_SHARE, Budget
from threadkeep.context.documents import read_within
from threadkeep.context.groups import (
    Loop,
    cut_within,
    fitted,
    group_tokens,
    least_tokens,
    with_large_groups_cut,
)
from threadkeep.context.history import (
    ERROR_TOKENS,
    HistoryMessage,
    Quotation,
    message_tokens,
    newest_within,
    next_group,
    trim_context,
)
from threadkeep.context.layout.calls import SKIPPED_STEPS_LINE
from threadkeep.context.layout.common import paragraphs
from threadkeep.context.layout.documents import attached_block, passages_line
from threadkeep.context.quotations import absent, fit_passages, joined, pack
from threadkeep.errors import ContextOverflowError
from threadkeep.objects import PromptMessage, RecalledDocument, RecalledPassage, Statement, TokenCounts
from threadkeep.text.tokens import MESSAGE_OVERHEAD, REQUEST_OVERHEAD, TokenCounter

_SEPARATOR_TOKENS = 2
_LONGEST_BREAK_SECONDS = 360 * 86400
_A_WEDNESDAY = date(2000, 10, 25)
_RECALL_BESIDE_A_READING = 1 / 3
_SHARE_BESIDE_A_GAP = 3 / 4

Offer = Quotation | Attachment
"""Recalled text, or the opening of a document that the turn is about."""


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
    documents: Sequence[Attachment] = ()
    """Oldest first."""
    tool_tokens: int = 0
    """The size of the tools' definitions."""
    loop: Loop | None = None
    """Its step is not in `history`, and there is then no `current`."""
    image_tokens: int = 0
    """What the provider counts for the images of `current`."""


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

    def reading_room(self, budget: Budget) -> int:
        """How many they may take together with a document that the turn is about."""
        source, spare = self.source, self.spare_tokens
        if not self.parts.has_omitted:
            return spare
        half = budget.room(source.system, source.pinned, source.documents) // 2
        free = spare + budget.size_of(source.history[len(self.omitted) :])
        return max(spare, self.recall_room, min(half, free))

    @property
    def passages_left_out(self) -> list[int]:
        """The indexes of the turn's passages that are cut or absent."""
        shown = (each.source for each in self.parts.quotations)
        whole = {each.passage for each in shown if isinstance(each, RecalledPassage) and not each.span}
        return [index for index in range(len(self.source.passages)) if index not in whole]


@dataclass(frozen=True)
class Context(Selection):
    messages: list[PromptMessage]
    tokens: TokenCounts
    """By the budget's counter, before the safety factor."""


def build_context(source: ContextInput, budget: Budget, recalled: Sequence[Offer] = ()) -> Context:
    """Raises `ContextOverflowError` if the parts that are never cut do not fit. `recalled` is best first."""
    return write_out(select_context(source, budget), budget, recalled)


def select_context(source: ContextInput, budget: Budget) -> Selection:
    """Enough to tell whether to fold, and what to recall."""
    if source.loop:
        source = _with_request_fitted(source, source.loop, budget)
    return _share_out(source, budget, free_tokens(source, budget))


def _with_request_fitted(source: ContextInput, loop: Loop, budget: Budget) -> ContextInput:
    """A request that all but filled the window has to leave some room for what the tools return."""
    if loop.request is None:
        return source
    count, free = budget.count, free_tokens(replace(source, loop=Loop(None, loop.step)), budget)
    free -= count(SKIPPED_STEPS_LINE) + _SEPARATOR_TOKENS
    limit = free - min(group_tokens(loop.step, count) - least_tokens(loop.step, count), free // 4)
    if message_tokens(loop.request, count) <= limit:
        return source
    [request] = cut_within([loop.request], limit, count)
    history = [request if each.seq == request.seq else each for each in source.history]
    return replace(source, history=history, loop=Loop(request, loop.step))


def extend(
    source: ContextInput, parts: layout.PromptParts, budget: Budget, quoted_tokens: int
) -> Context | None:
    """The prompt of `parts`, chosen for an earlier step and grown since. None if it is too large."""
    recent = [message for message in parts.recent if not message.is_blank]
    if len(recent) > (budget.max_messages or len(recent)) or budget.size_of(recent) > budget.tokens:
        return None
    selection, messages = Selection(source, parts, [], [], 0, 0), layout.render(parts)
    tokens = _measure(messages, selection, budget, quoted_tokens)
    return (
        Context(**vars(selection), messages=messages, tokens=tokens)
        if tokens.total <= budget.tokens
        else None
    )


def write_out(selection: Selection, budget: Budget, recalled: Sequence[Offer]) -> Context:
    held_back = 0
    while True:
        whole, quoted_tokens = _add_quotations(selection, recalled, budget)
        messages = layout.render(whole.parts)
        tokens = _measure(messages, whole, budget, quoted_tokens)
        # Joined text can take a token or two more than its parts did, so the whole is what is judged.
        if (
            over := tokens.total + budget.taken_by_images(selection.source.image_tokens) - budget.tokens
        ) <= 0:
            return Context(**vars(whole), messages=messages, tokens=tokens)
        free = free_tokens(selection.source, budget)
        if held_back >= free:
            raise _overflow(selection.source, budget)
        held_back = min(free, held_back + over)
        selection = _share_out(selection.source, budget, free - held_back)


def rewritten(context: Context, recent: Sequence[HistoryMessage], budget: Budget) -> Context:
    """With the same recent messages in a shorter form."""
    source = replace(context.source, current=recent[-1]) if context.source.current else context.source
    context = replace(context, source=source, parts=replace(context.parts, recent=recent))
    messages = layout.render(context.parts)
    return replace(
        context, messages=messages, tokens=_measure(messages, context, budget, context.tokens.recalled)
    )


def free_tokens(source: ContextInput, budget: Budget) -> int:
    """What priorities 1 and 2 leave for the rest. Raises `ContextOverflowError` if they do not fit."""
    count = budget.count
    fixed_lines = (layout.OMISSION_LINE, layout.CLOSING_LINE, layout.break_line(_LONGEST_BREAK_SECONDS))
    free = budget.room(source.system, source.pinned) - REQUEST_OVERHEAD - source.tool_tokens
    free -= count("\n\n".join(fixed_lines)) + 2 * MESSAGE_OVERHEAD
    if source.now or (source.current and source.current.created_at):
        free -= _day_tokens(count)
    if source.instructions:
        free -= count(source.instructions, stop_after=free) + _SEPARATOR_TOKENS
    if source.current:
        free -= message_tokens(source.current, count) + budget.taken_by_images(source.image_tokens)
    if loop := source.loop:
        free -= least_tokens(loop.step, count)
        if loop.request:
            free -= message_tokens(loop.request, count) + count(SKIPPED_STEPS_LINE) + _SEPARATOR_TOKENS
    if free < 0:
        raise _overflow(source, budget)
    return free


def _day_tokens(count: TokenCounter) -> int:
    return count(layout.date_line(_A_WEDNESDAY)) + 1


def _overflow(source: ContextInput, budget: Budget) -> ContextOverflowError:
    if source.image_tokens:
        return ContextOverflowError(
            f"The message, whose images take {source.image_tokens} tokens, does not fit the budget of "
            f"{budget.window - budget.output_reserve}. Send fewer or smaller images, or use a larger window."
        )
    if source.tool_tokens or source.loop:
        return ContextOverflowError(
            f"The turn does not fit the budget of {budget.window - budget.output_reserve} tokens, "
            f"of which the tools take {budget.scaled(source.tool_tokens)}. "
            "Send fewer tools or less text, or use a larger window."
        )
    return ContextOverflowError(
        f"The message does not fit the budget of {budget.window - budget.output_reserve} tokens "
        "beside the system prompt, pinned messages and instructions. "
        "Shorten it, attach it as a document, or use a larger window."
    )


def _share_out(source: ContextInput, budget: Budget, free: int) -> Selection:
    """Priorities 3 to 5."""
    room = budget.room(source.system, source.pinned)
    attached, attached_tokens = budget.attach(source.documents, room, free)
    room, free = room - attached_tokens, free - attached_tokens
    profile, profile_tokens = _fit_profile(
        source, min(int(room * PROFILE_SHARE), free) - MESSAGE_OVERHEAD, budget.count
    )
    if profile:
        free -= profile_tokens + MESSAGE_OVERHEAD
    limit = min(budget.summary_limit(room), free - MESSAGE_OVERHEAD)
    statements, left_out, summary_tokens = _fit_statements(source, limit, budget.count)
    if statements:
        free -= summary_tokens + MESSAGE_OVERHEAD

    last: Sequence[HistoryMessage] = [source.current] if source.current else []
    for_a_group = free
    if loop := source.loop:
        for_a_group += least_tokens(loop.step, budget.count)
        last = fitted(loop.step, for_a_group, budget.count)
        free = for_a_group - group_tokens(last, budget.count)
    recent, recent_tokens = _newest(source, budget, free, len(last))
    if len(recent) < len(source.history):
        history = with_large_groups_cut(source.history, for_a_group, budget.count)
        if history is not source.history:
            source = replace(source, history=history)
            recent, recent_tokens = _newest(source, budget, free, len(last))
    if loop and (source.has_older or len(recent) < len(source.history)):
        # With a gap either way, a wider one lets the next steps be added without another change.
        free = int(free * _SHARE_BESIDE_A_GAP)
        recent, recent_tokens = _newest(source, budget, free, len(last))
    omitted = list(source.history[: len(source.history) - len(recent)])
    if source.summarised_through:
        omitted = [message for message in omitted if message.seq > source.summarised_through]
        source = replace(source, history=[*omitted, *recent])
    has_omitted = source.has_older or bool(omitted)
    spare = free - recent_tokens
    # With a gap either way, what is relevant is worth more than what is merely recent.
    recall_room = min(budget.unscaled(budget.recall_tokens), min(free, room // 2) if has_omitted else spare)
    if source.tool_tokens and not (has_omitted or source.passages):
        # A loop's prompt can stay as it is only while there is room for the next step.
        recall_room = min(recall_room, spare // 3)

    parts = layout.PromptParts(
        system=source.system,
        pinned=source.pinned,
        statements=statements,
        recent=[*recent, *last],
        request=loop.request if loop else None,
        has_omitted=has_omitted,
        instructions=source.instructions,
        idle_seconds=source.idle_seconds,
        now=source.now,
        zone=source.zone,
        conversation_id=source.conversation_id,
        profile=profile,
        attached=attached,
    )
    return Selection(source, parts, left_out, omitted, recall_room, spare)


def _newest(source: ContextInput, budget: Budget, free: int, taken: int) -> tuple[list[HistoryMessage], int]:
    """The recent messages and their size, where `taken` more follow them. A loop's request is paid for."""
    allowed = trim_context(
        source.history, max_messages=budget.max_messages and max(budget.max_messages - taken, 0)
    )
    measures = budget.count, _day_tokens(budget.count), source.zone
    if source.loop and (request := source.loop.request):
        paid = message_tokens(request, budget.count)
        recent, tokens = newest_within(allowed, free + paid, *measures)
        if recent and recent[0].seq <= request.seq:
            return recent, tokens - paid
    return newest_within(allowed, free, *measures)


def _add_quotations(selection: Selection, recalled: Sequence[Offer], budget: Budget) -> tuple[Selection, int]:
    """Priority 6. Also returns what the quotations cost."""
    source, spare, count = selection.source, selection.spare_tokens, budget.count
    if not (source.passages or recalled):
        return selection, 0
    whole = {each.id for each in selection.parts.attached.whole}
    wanted = [each for each in recalled if isinstance(each, Attachment) and each.id not in whole]
    offered = _not_in(
        selection.parts.attached.whole, [each for each in recalled if isinstance(each, Quotation)]
    )
    omitted = len(selection.omitted)
    kept = {request.seq} if (request := selection.parts.request) else set()
    room = selection.reading_room(budget) if wanted or source.passages else selection.recall_room
    if selection.parts.has_omitted:
        _, needed = _quote(selection, wanted, offered, room, count)
        while spare < needed and omitted < len(source.history):
            group = source.history[omitted : next_group(source.history, omitted + 1)]
            spare += 0 if group[0].seq in kept else budget.size_of(group)
            omitted += len(group)
    recent = selection.parts.recent[omitted - len(selection.omitted) :]
    present = {message.seq for message in (*recent, *source.pinned)} | kept
    missing = absent(offered, source.conversation_id, present, selection.statements_left_out)
    quoted, cost = _quote(selection, wanted, missing, min(room, spare), count)
    parts = replace(quoted.parts, recent=recent)
    return replace(
        quoted, parts=parts, omitted=list(source.history[:omitted]), spare_tokens=spare - cost
    ), cost


def _quote(
    selection: Selection,
    wanted: Sequence[Attachment],
    recalled: Sequence[Quotation],
    limit: int,
    count: TokenCounter,
) -> tuple[Selection, int]:
    source, room = selection.source, min(selection.recall_room, limit)
    passages, left_out = fit_passages(source.passages, room, count) if source.passages else ([], 0)
    note = count(passages_line(left_out)) + _SEPARATOR_TOKENS if left_out else 0
    note = note if note <= limit else 0
    limit, room = limit - note, room - note
    readings: list[Attachment] = []
    read = 0
    if wanted:
        least, most = (pack(each, room, count, source.zone)[1] for each in (passages, [*passages, *recalled]))
        readings, read = read_within(wanted, limit - least, count)
        if most > least and not all(each.is_whole for each in readings):
            for_recall = min(most - least, int((limit - least) * _RECALL_BESIDE_A_READING))
            readings, read = read_within(wanted, limit - least - for_recall, count)
    offered = [*passages, *_not_in(readings, recalled)]
    quotations, cost = pack(offered, min(room, limit - read), count, source.zone)
    parts = replace(
        selection.parts,
        quotations=joined(quotations),
        readings=readings,
        passages_left_out=left_out if note else 0,
    )
    return replace(selection, parts=parts), note + read + cost


def _not_in(shown: Sequence[Attachment], recalled: Sequence[Quotation]) -> Sequence[Quotation]:
    if not shown:
        return recalled
    ends = {each.id: len(each.opening) for each in shown}
    return [
        each
        for each in recalled
        if not isinstance(source := each.source, RecalledDocument)
        or source.position >= ends.get(source.document_id, 0)
    ]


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
            if len(message) > 2:
                dialogue += sum(count.call(**call["function"]) for call in message.get("tool_calls", ()))
                dialogue += ERROR_TOKENS * message.get("is_error", False)

    standing = budget.standing_tokens(parts.system, parts.pinned)
    if documents := attached_block(parts.attached):
        text = paragraphs(layout.standing_text(parts.system, parts.pinned, parts.zone), documents)
        standing = count(text) + MESSAGE_OVERHEAD
    standing = min(system_message, standing)
    profile = system_message - standing
    if parts.statements or not parts.profile:
        profile = min(profile, count(layout.profile_block(parts.profile, parts.zone)))
    current = message_tokens(source.current, count) if source.current else 0
    if loop := source.loop:
        dialogue += sum(message.state_tokens for message in parts.recent)
        current = budget.size_of(parts.recent[-len(loop.step) :])
    current = min(dialogue, current)
    instructions = min(dialogue - current, count(parts.instructions or ""))
    recalled = min(dialogue - current - instructions, quoted_tokens)
    return TokenCounts(
        system=REQUEST_OVERHEAD + standing + instructions,
        profile=profile,
        summary=system_message - standing - profile,
        recent=dialogue - current - instructions - recalled,
        recalled=recalled,
        current=current,
        tools=source.tool_tokens,
        total=REQUEST_OVERHEAD + system_message + dialogue + source.tool_tokens,
    )
