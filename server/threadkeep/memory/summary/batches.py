"""How much of a conversation goes into one fold."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from threadkeep.context.history import HistoryMessage, message_tokens
from threadkeep.errors import ContextOverflowError
from threadkeep.memory.summary import extractive
from threadkeep.memory.summary.drafts import Summarizer
from threadkeep.memory.summary.prompts import fold_request, note_line
from threadkeep.objects import Statement
from threadkeep.text.sentences import cut_length
from threadkeep.text.tokens import load_counter

# Halving stops here: a few words alone cannot be summarised.
_SHORTEST_PART_CHARS = 80


def batch_tokens(statements: Sequence[Statement], *, summarizer: Summarizer | None, limit_tokens: int) -> int:
    """About how many tokens of messages one fold can take."""
    if summarizer is None:
        return extractive.BATCH_TOKENS
    request = fold_request(
        shown_statements(statements, summarizer, limit_tokens), [], limit_tokens, summarizer.budget_tokens
    )
    return max(summarizer.budget_tokens - summarizer.count.request(request), 0)


def take_batch(
    statements: Sequence[Statement],
    messages: Sequence[HistoryMessage],
    *,
    summarizer: Summarizer | None,
    limit_tokens: int,
    halvings: int = 0,
) -> list[HistoryMessage]:
    """The oldest messages that one fold can take, halved `halvings` times.

    If the first message is too big alone, the batch is one copy of it that holds a leading part of its
    content. Raises `ContextOverflowError` if the summariser has room for nothing.
    """
    spoken = [position for position, message in enumerate(messages) if not message.is_blank]
    if not spoken:
        return list(messages)
    count = summarizer.count if summarizer else load_counter()
    shown = shown_statements(statements, summarizer, limit_tokens) if summarizer else []
    room = batch_tokens(statements, summarizer=summarizer, limit_tokens=limit_tokens)

    def fits(batch: Sequence[HistoryMessage]) -> bool:
        if summarizer:
            return summarizer.fits(fold_request(shown, batch, limit_tokens, summarizer.budget_tokens))
        return count(batch[0].content, stop_after=room) <= room

    number, left = 0, room
    for position in spoken:
        message = messages[position]
        left -= message_tokens(replace(message, tokens=count(message.content, stop_after=left)), count) + 1
        if left < 0:
            break
        number += 1
    if summarizer:
        number = longest(lambda size: fits(messages[: spoken[size - 1] + 1]), len(spoken), guess=number)
    while halvings and number > 1:
        number, halvings = number // 2, halvings - 1

    first = messages[spoken[0]]
    length = len(first.content)
    if not number:
        length = longest(lambda size: fits([_part(first, size)]), length, guess=room)
    length = max(length >> halvings, min(length, _SHORTEST_PART_CHARS))
    if length == len(first.content):
        return list(messages[: spoken[max(number, 1)]] if max(number, 1) < len(spoken) else messages)
    if spoken[0]:
        return list(messages[: spoken[0]])
    if not length:
        raise ContextOverflowError(
            "The summariser's window has no room for a message. "
            "Raise THREADKEEP_SUMMARY_CONTEXT_WINDOW, or set THREADKEEP_SUMMARY_MODEL=extractive."
        )
    # Token counts do not always grow with length, so the shorter text is checked too.
    tidy = _part(first, cut_length(first.content, length))
    for part in (tidy, _part(first, length)):
        if fits([part]):
            return [part]
    return take_batch(statements, [first], summarizer=summarizer, limit_tokens=limit_tokens)


def shown_statements(
    statements: Sequence[Statement], summarizer: Summarizer, limit_tokens: int
) -> Sequence[Statement]:
    """The newest statements that leave at least a third of the free room to messages: as a rule, all."""
    count = summarizer.count
    room = (
        (
            summarizer.budget_tokens
            - count.request(fold_request([], [], limit_tokens, summarizer.budget_tokens))
        )
        * 2
        // 3
    )
    for position in reversed(range(len(statements))):
        room -= count(note_line(position + 1, statements[position])) + 1
        if room < 0:
            return statements[position + 1 :]
    return statements


def longest(fits: Callable[[int], bool], most: int, *, guess: int) -> int:
    """The largest size up to `most` that fits, or 0. It takes few tries when `guess` is close."""
    low, high, step = 0, most + 1, max(guess // 32, 1)
    size = min(max(guess, 1), most)
    while low < size < high:
        if fits(size):
            low, size = size, min(size + step, most)
        else:
            high, size = size, size - step
        step *= 2
    return low + bisect_left(range(low + 1, high), True, key=lambda size: not fits(size))


def _part(message: HistoryMessage, length: int) -> HistoryMessage:
    return replace(message, content=message.content[:length], tokens=None)
