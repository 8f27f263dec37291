"""What every layout is given, and the wording that they share. Layout 1 uses it all, so it is frozen."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from threadkeep.context.attachments import Attached, Attachment
from threadkeep.context.history import HistoryMessage, Quotation
from threadkeep.objects import Kind, PromptMessage, RecalledDocument, Role, Statement

OPENING_LINE = "(The conversation so far follows.)"
CLOSING_LINE = "(It is your turn to speak.)"
OMISSION_LINE = "(Some earlier messages were left out for lack of room. Say so if you need them.)"

_HEADINGS: dict[Kind, str] = {
    "fact": "Facts:",
    "goal": "Goals:",
    "decision": "Decisions:",
    "constraint": "Constraints:",
    "question": "Open questions:",
}
# Narrower than `text/tags.py`, and fixed: released receipts are rebuilt with it.
_OUR_TAGS = re.compile(r"<(?=\s*+/?\s*+(?:summary|recalled)\s*+>)", re.IGNORECASE)
_TIME_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600))

Spoken = tuple[Role, str]


@dataclass(frozen=True, slots=True)
class PromptParts:
    system: str | None = None
    pinned: Sequence[HistoryMessage] = ()
    statements: Sequence[Statement] = ()
    recent: Sequence[HistoryMessage] = ()
    """Oldest first, ending with the current message if the turn has one."""
    has_omitted: bool = False
    instructions: str | None = None
    quotations: Sequence[Quotation] = ()
    idle_seconds: int | None = None
    now: datetime | None = None
    zone: tzinfo | None = None
    conversation_id: str | None = None
    profile: Sequence[Statement] = ()
    attached: Attached = field(default_factory=Attached)
    readings: Sequence[Attachment] = ()
    """Documents that this turn is about, each with as much as is shown of it."""
    passages_left_out: int = 0
    request: HistoryMessage | None = None
    """In a loop of calls, the user's message that began it."""

    @property
    def request_apart(self) -> HistoryMessage | None:
        """The request, if it is older than all of `recent`."""
        return self.request if self.request and self.request.seq < self.recent[0].seq else None


def assemble(
    parts: PromptParts, system: str, dialogue: Iterable[Spoken], quoted_text: str
) -> list[PromptMessage]:
    """At most one system message, then user and assistant in strict turns, from user to user."""
    turns: list[tuple[Role, list[str]]] = [("user", [OMISSION_LINE] if parts.has_omitted else [])]
    for role, text in dialogue:
        if turns[-1][0] != role:
            turns.append((role, []))
        turns[-1][1].append(text)
    if turns[-1][0] == "assistant":
        turns.append(("user", []))
    if turns[-1][1] in ([], [OMISSION_LINE]):
        turns[-1][1].append(CLOSING_LINE)
    if not turns[0][1]:
        turns[0][1].append(OPENING_LINE)
    turns[-1][1][:0] = filter(None, (parts.instructions, quoted_text, break_line(parts.idle_seconds)))
    prompt: list[PromptMessage] = [{"role": "system", "content": system}] if system else []
    return prompt + [{"role": role, "content": "\n\n".join(texts)} for role, texts in turns]


def in_dialogue(parts: PromptParts) -> list[HistoryMessage]:
    """A pinned note is in the system message already."""
    notes = {message.seq for message in parts.pinned if message.role == "system"}
    return [
        message
        for message in parts.recent
        if not message.is_blank and not (message.role == "system" and message.seq in notes)
    ]


def spoken(message: HistoryMessage) -> Spoken:
    # An assistant's name is left off, or the model learns to start its replies with it.
    if message.role == "system" or (message.role == "user" and message.name):
        return "user", f"{message.speaker}: {message.content}"
    return message.role, message.content


def with_pins(system: str | None, notes: Iterable[str]) -> str:
    listed = "\n".join(notes)
    return paragraphs(system, listed and f"Pinned messages:\n{listed}")


def by_kind(lines: Sequence[tuple[Kind, str]]) -> str:
    listed = []
    for wanted, heading in _HEADINGS.items():
        if items := [line for kind, line in lines if kind == wanted]:
            listed += [heading, *items]
    return "\n".join(listed)


def passage_line(quotation: Quotation) -> str:
    if isinstance(quotation.source, RecalledDocument):
        return f"[{quotation.label}, page {quotation.source.page}] {quotation.text}"
    return f"[passage] {quotation.text}"


def break_line(idle_seconds: int | None) -> str:
    for unit, seconds in _TIME_UNITS:
        if amount := (idle_seconds or 0) // seconds:
            return f"(The conversation resumes after a break of {amount} {unit}{'s' * (amount > 1)}.)"
    return ""


def quoted(tag: str, intro: str, text: str) -> str:
    # Quoted text must not be able to close its own quotation.
    return text and f"{intro}\n<{tag}>\n{without_our_tags(text)}\n</{tag}>"


def without_our_tags(text: str) -> str:
    return _OUR_TAGS.sub("&lt;", text)


def paragraphs(*texts: str | None) -> str:
    return "\n\n".join(text for text in texts if text and not text.isspace())
