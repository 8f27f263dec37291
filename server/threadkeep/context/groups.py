"""A call with its results, which a prompt holds together or not at all, and how one is cut to fit."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from threadkeep.context.history import HistoryMessage, message_tokens, next_group
from threadkeep.context.layout.calls import NOT_RUN, CutMessage, cut, uncut
from threadkeep.objects import ToolCall
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter

Group = Sequence[HistoryMessage]

_MOST_CHARS_A_TOKEN = 12


@dataclass(frozen=True)
class Loop:
    """A turn in which the model goes on from its own calls."""

    request: HistoryMessage | None
    """The user's message that the calls serve. It is shown even once it is summarised or omitted."""
    step: Group
    """The newest call and all that follows it, in place of a current message."""


def step_start(messages: Sequence[HistoryMessage]) -> int | None:
    """Where the newest call is, if only its results have been said since."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.tool_calls:
            return index
        if message.role in ("user", "assistant") and not message.is_blank:
            break
    return None


def groups(messages: Sequence[HistoryMessage]) -> Iterator[Group]:
    start = 0
    while start < len(messages):
        end = next_group(messages, start + 1)
        yield messages[start:end]
        start = end


def unanswered(group: Group) -> list[ToolCall]:
    answered = {each.tool_call_id for each in group}
    return [call for call in group[0].tool_calls if call.id not in answered]


def group_tokens(group: Group, count: TokenCounter) -> int:
    closing = len(unanswered(group)) * (count(f"Error: {NOT_RUN}") + MESSAGE_OVERHEAD)
    return closing + sum(message_tokens(each, count) for each in group)


def least_tokens(group: Group, count: TokenCounter) -> int:
    """Its size with all cut away that can be."""
    return min(group_tokens(_cut_to(group, 0, 0), count), group_tokens(group, count))


def fitted(group: Group, room: int, count: TokenCounter) -> Group:
    """Whole if it fits. If not, it is cut to about half the room, which leaves the rest to other messages."""
    if any(isinstance(each, CutMessage) for each in group):
        group = [uncut(each) for each in group]
    if group_tokens(group, count) <= room:
        return group
    if group[0].state_tokens > room // 4:
        return fitted([replace(group[0], state_tokens=0), *group[1:]], room, count)
    limit = _steady(room // 2)
    return cut_within(group, limit if 2 * least_tokens(group, count) <= limit else room, count)


def cut_within(group: Group, limit: int, count: TokenCounter) -> Group:
    """Every long text keeps the same length. The call stays whole if it leaves the results half."""
    spares_call = len(group) > 1 and (
        message_tokens(group[0], count) <= limit // 2 and group_tokens(_cut_to(group, 0, 1), count) <= limit
    )
    first = int(spares_call)
    chars = bisect_right(
        range(1, max(limit, 0) * _MOST_CHARS_A_TOKEN),
        limit,
        key=lambda chars: group_tokens(_cut_to(group, chars, first), count),
    )
    return min(_cut_to(group, chars, first), group, key=lambda each: group_tokens(each, count))


def with_large_groups_cut(
    messages: Sequence[HistoryMessage], room: int, count: TokenCounter
) -> Sequence[HistoryMessage]:
    """Only the newest are looked at, as far as they could fit."""
    if not any(each.tool_calls for each in messages):
        return messages
    shown, left = list(groups(messages)), room
    for index in reversed(range(len(shown))):
        if shown[index][0].tool_calls:
            shown[index] = fitted(shown[index], room, count)
        if (left := left - group_tokens(shown[index], count)) < 0:
            break
    return [message for group in shown for message in group]


def _cut_to(group: Group, chars: int, first: int) -> Group:
    return [*group[:first], *(cut(each, chars) for each in group[first:])]


def _steady(tokens: int) -> int:
    """Rounded down, since the room moves a little with each reply and a cut that moved would miss caches."""
    spare_bits = max(tokens.bit_length() - 3, 0)
    return tokens >> spare_bits << spare_bits
