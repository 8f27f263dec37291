"""Applies people's corrections to the statements of a summary that is being rebuilt."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from threadkeep.objects import Statement, new_id
from threadkeep.store.db.schema import messages
from threadkeep.store.summaries.corrections import (
    Correction,
    live_sources,
    reworded,
    statements_by_id,
    texts_of,
)
from threadkeep.text.repeats import Struck, may_repeat
from threadkeep.text.wording import fingerprint


def reapplied(
    connection: Connection,
    conversation_id: str,
    listed: Sequence[Correction],
    statements: Sequence[Statement],
    *,
    seen: Collection[str],
    just_read: range,
    last_seq: int,
) -> list[Statement]:
    """The statements less what people took out, and with exactly those that they wrote.

    The ids in `seen` are in the summary now, so they have been through this, or a person left them there.
    `just_read` are the messages that a fold has taken in. Those past `last_seq` count as retired.
    """
    live = {seq for seq in live_sources(connection, conversation_id, listed) if seq <= last_seq}
    active = [each for each in listed if each.applies(live)]
    written = [each.statement for each in active if each.action == "added"]
    strikes = [Strike(connection, conversation_id, each) for each in active if each.action != "added"]
    struck_ids = {each.correction.statement.id for each in strikes}
    copies = {(fingerprint(each.text), each.sources) for each in written}

    def corrected(statement: Statement) -> Statement | None:
        if statement.locked or statement.id in struck_ids:
            return None
        if statement.id in seen:
            return statement
        if (fingerprint(statement.text), statement.sources) in copies:
            return None
        for strike in strikes:
            if (left := strike.left_of(statement, just_read)) is None:
                return None
            statement = left
        return statement

    return [*filter(None, map(corrected, statements)), *written]


class Strike:
    """A removal or a replacement. It reads its sources only once a statement might repeat it."""

    def __init__(self, connection: Connection, conversation_id: str, correction: Correction) -> None:
        self._connection = connection
        self._conversation_id = conversation_id
        self.correction = correction
        self._old = correction.statement

    def covers(self, statement: Statement) -> bool:
        """Whether the statement says nothing but what was struck out."""
        return statement.id == self._old.id or self._rest_of(statement) == ""

    def left_of(self, statement: Statement, just_read: range) -> Statement | None:
        text = self._rest_of(statement)
        if text == statement.text:
            return statement
        # A fold notes a thing once, and may cite the old message though a later one says it again.
        for message in self._later_messages(just_read):
            if self._struck.is_said_in(message.content):
                sources = (*statement.sources, message.seq) if text else (message.seq,)
                return statement.model_copy(
                    update={"id": new_id("s", 5), "sources": sources, "said_at": message.created_at}
                )
        return reworded(statement, text, id=new_id("s", 5)) if text else None

    def _rest_of(self, statement: Statement) -> str:
        correction, cited = self.correction, set(statement.sources)
        later = {seq for seq in cited if seq > correction.through_seq}
        if cited and cited == later:
            return statement.text
        is_near = any(seq in cited or seq + 1 in cited for seq in self._old.sources)
        if not may_repeat(statement.text, self._old.text, has_its_source=is_near):
            return statement.text
        if any(
            map(self._struck.is_named_in, texts_of(self._connection, self._conversation_id, later).values())
        ):
            return statement.text
        has_its_source = not cited.isdisjoint(self._sources)
        if not has_its_source and statement.dates != self._old.dates:
            return statement.text  # "I ran today", on another day
        is_a_copy = statement.sources == self._old.sources and self._struck.is_the_same(statement.text)
        if not is_a_copy and not cited.isdisjoint(correction.spared):
            return statement.text
        return self._struck.rest_of(statement.text, has_its_source=has_its_source)

    @cached_property
    def _sources(self) -> dict[int, str]:
        """With the replies to them, which often say the same and may be cited in their place."""
        cited = self._old.sources
        is_reply = messages.c.seq.in_([seq + 1 for seq in cited]) & (messages.c.role == "assistant")
        rows = self._messages(
            messages.c.seq.in_(cited) | (is_reply & (messages.c.seq <= self.correction.through_seq))
        )
        return {row.seq: row.content for row in rows}

    @cached_property
    def _struck(self) -> Struck:
        if self.correction.action == "removed":
            # To remove what the sources never said leaves what they do say.
            return Struck(self._old.text, self._sources.values() if self._old.supported else ())
        ids = filter(None, [self.correction.successor_id])
        found = statements_by_id(self._connection, self._conversation_id, ids).values()
        # An erasure may have left only one of the two.
        return Struck(self._old.text, self._sources.values(), next(iter(found), self._old).text)

    def _later_messages(self, just_read: range) -> Iterable[Row[Any]]:
        first = max(just_read.start, self.correction.through_seq + 1)
        if first >= just_read.stop:
            return ()
        return self._messages(messages.c.seq.between(first, just_read.stop - 1) & (messages.c.role == "user"))

    def _messages(self, which: ColumnElement[bool]) -> Sequence[Row[Any]]:
        query = select(*messages.c["seq", "content", "created_at"]).where(
            messages.c.conversation_id == self._conversation_id, ~messages.c.retired, which
        )
        return self._connection.execute(query.order_by(messages.c.seq)).all()
