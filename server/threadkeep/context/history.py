"""Messages and quotations as the context rules see them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo
from functools import lru_cache

from threadkeep.context.pictures import Picture
from threadkeep.objects import RecalledMessage, RecallSource, Role, ToolCall
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter, load_counter

ERROR_TOKENS = 2
"""What marks the result of a tool that failed."""


@dataclass(slots=True)
class HistoryMessage:
    role: Role
    content: str
    seq: int = 0
    name: str | None = None
    created_at: datetime | None = None
    tokens: int | None = None
    """The size of `content` by the counter in use, if it is already known."""
    images: Sequence[Picture | None] = field(default=(), kw_only=True)
    """None for an erased one. `content` ends with a marker for those that are not `shown`."""
    shown: Sequence[int] = field(default=(), kw_only=True)
    """The indexes of the images that a prompt carries."""
    tool_calls: Sequence[ToolCall] = field(default=(), kw_only=True)
    tool_call_id: str | None = field(default=None, kw_only=True)
    is_error: bool = field(default=False, kw_only=True)
    state_tokens: int = field(default=0, kw_only=True)
    """The size of the vendor's state that goes back with the calls. With 0, none does."""

    @property
    def speaker(self) -> str:
        return self.name or self.role

    @property
    def shown_images(self) -> list[Picture]:
        return [picture for index in self.shown if (picture := self.images[index])]

    @property
    def is_blank(self) -> bool:
        return (not self.content or self.content.isspace()) and not (
            self.shown or self.tool_calls or self.tool_call_id
        )

    def in_zone(self, zone: tzinfo) -> "HistoryMessage":
        return replace(self, created_at=self.created_at and in_zone(self.created_at, zone))


@dataclass(slots=True)
class Quotation:
    """Text quoted word for word in one prompt: an old message, or a passage."""

    source: RecallSource
    text: str
    label: str = ""
    """A message's speaker, or a document's name."""
    created_at: datetime | None = None
    """Set for messages only."""
    tokens: int | None = None
    """The size of `text` by the counter in use, if it is already known."""
    whole_chars: int | None = None
    """The length of its message, if `text` is only a part of it."""
    successors: Sequence["Quotation"] = ()
    """What replaced the things that it says. It is never shown without them."""

    def seq_in(self, conversation_id: str | None) -> int | None:
        """None unless it quotes a message of this conversation."""
        source = self.source
        return (
            source.seq
            if isinstance(source, RecalledMessage) and source.conversation_id == conversation_id
            else None
        )


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    """With no zone, or at the very ends of the calendar, the time as it is written."""
    try:
        return moment.astimezone(zone) if zone else moment
    except OverflowError:
        return moment


def day_of(moment: datetime, zone: tzinfo | None) -> date:
    return _day_in(moment, zone) if zone else moment.date()


@lru_cache(4096)
def _day_in(moment: datetime, zone: tzinfo) -> date:
    """Every turn asks twice for the day of each recent message."""
    return in_zone(moment, zone).date()


def message_tokens(message: HistoryMessage, count: TokenCounter) -> int:
    """What a message costs in a prompt. A blank one is never sent."""
    if message.is_blank:
        return 0
    tokens = count(message.content) if message.tokens is None else message.tokens
    if message.role == "system" or (message.name and message.role == "user"):
        tokens += count(message.speaker) + 2
    elif message.tool_calls:
        tokens += message.state_tokens + sum(count.call(c.name, c.arguments) for c in message.tool_calls)
    elif message.is_error:
        tokens += ERROR_TOKENS
    return tokens + MESSAGE_OVERHEAD


def with_calls_as_text(message: HistoryMessage) -> HistoryMessage:
    """For a reader of plain text, such as the summariser."""
    if not (message.tool_calls or message.tool_call_id):
        return message
    text = calls_as_text(message.content, message.tool_calls)
    return replace(message, content=text, tokens=None, tool_calls=(), tool_call_id=None)


def calls_as_text(content: str, calls: Sequence[ToolCall]) -> str:
    lines = (f"(Called {call.name} with {call.arguments})" for call in calls)
    return "\n".join(filter(None, (content, *lines)))


def messages_to_text(messages: Iterable[HistoryMessage], *, numbered: bool = False) -> str:
    """A transcript: `speaker: text` for each message that is not blank, under one date line a day.

    With `numbered`, each starts with `[seq]`, so that a model can cite it.
    """
    lines = []
    day = None
    for message in messages:
        if message.is_blank:
            continue
        if message.created_at and message.created_at.date() != day:
            day = message.created_at.date()
            lines.append(f"({day.isoformat()})")
        number = f"[{message.seq}] " if numbered else ""
        lines.append(f"{number}{message.speaker}: {with_calls_as_text(message).content}")
    return "\n".join(lines)


def trim_context(
    messages: Sequence[HistoryMessage],
    *,
    max_tokens: int | None = None,
    max_messages: int | None = None,
    count: TokenCounter | None = None,
) -> list[HistoryMessage]:
    """The longest unbroken run of the newest messages within both limits. Blank ones count for neither.

    It never begins between a call and its results.
    """
    if max_messages is not None:
        spoken = [index for index, message in enumerate(messages) if not message.is_blank]
        if too_old := spoken[: max(len(spoken) - max_messages, 0)]:
            messages = messages[next_group(messages, too_old[-1] + 1) :]
    if max_tokens is None:
        return list(messages)
    return newest_within(messages, max_tokens, count or load_counter())[0]


def next_group(messages: Sequence[HistoryMessage], index: int) -> int:
    """The first place from `index` on that does not part a call from its results."""
    while index < len(messages) and messages[index].role == "tool":
        index += 1
    return index


def this_group(messages: Sequence[HistoryMessage], index: int) -> int:
    """The last such place up to `index`."""
    while 0 < index < len(messages) and messages[index].role == "tool":
        index -= 1
    return index


def newest_within(
    messages: Sequence[HistoryMessage],
    max_tokens: int,
    count: TokenCounter,
    day_tokens: int = 0,
    zone: tzinfo | None = None,
) -> tuple[list[HistoryMessage], int]:
    """The newest messages that fit, and their size. Each new day among them costs `day_tokens`."""
    start, tokens, later_day = len(messages), 0, None
    for message in reversed(messages):
        more = tokens + message_tokens(message, count)
        if day_tokens and message.created_at and (day := day_of(message.created_at, zone)) != later_day:
            more, later_day = more + day_tokens, day
        if more > max_tokens:
            if (whole := next_group(messages, start)) > start:
                return newest_within(messages[whole:], max_tokens, count, day_tokens, zone)
            break
        start, tokens = start - 1, more
    return list(messages[start:]), tokens
