"""The messages and pages that a report reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, tzinfo

from sqlalchemy import ColumnElement, Connection, select

from threadkeep.context.pictures import marked
from threadkeep.context.ranges import contains
from threadkeep.errors import TooLargeError
from threadkeep.objects import OPEN_STATUSES, SeqRange
from threadkeep.store.conversations.documents import list_documents, pages_of
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.db.schema import messages
from threadkeep.store.reports.form import Form

MAX_CHARS = 5_000_000


@dataclass(frozen=True, slots=True)
class Said:
    seq: int
    role: str
    name: str | None
    day: date
    text: str


@dataclass(frozen=True, slots=True)
class Sheet:
    document_id: str
    name: str
    page: int
    text: str


Source = Said | Sheet


@dataclass(frozen=True)
class Material:
    zone: tzinfo
    sources: Sequence[Source]
    background: Sequence[Sheet] = ()

    @property
    def seqs(self) -> list[int]:
        return [each.seq for each in self.sources if isinstance(each, Said)]

    @property
    def document_ids(self) -> list[str]:
        sheets = [each for each in (*self.sources, *self.background) if isinstance(each, Sheet)]
        return list(dict.fromkeys(each.document_id for each in sheets))


def read_material(
    connection: Connection,
    conversation_id: str,
    form: Form,
    only: tuple[Sequence[SeqRange], Sequence[str]] | None = None,
) -> Material:
    """All that is live. `only` names the messages and documents of a report that has begun."""
    conversation = get_conversation(connection, conversation_id)
    # Read one at a time, since there is no limit to how many a conversation has.
    sheets = (
        Sheet(document.id, document.name, page, text)
        for document in list_documents(connection, conversation_id, None)
        if only is None or document.id in only[1]
        for page, text in pages_of(connection, conversation_id, document.id)
    )
    if form.reads == "documents":
        return Material(conversation.zone, list(_within_limit(sheets)))
    wanted = ~messages.c.retired if only is None else messages.c.seq <= max(only[0], default=(0, 0))[1]
    said = (
        each for each in _said(connection, conversation, wanted) if not only or contains(only[0], each.seq)
    )
    return Material(
        conversation.zone, list(_within_limit(said)), _start_of(sheets) if form.background else ()
    )


def _start_of(sheets: Iterator[Sheet]) -> list[Sheet]:
    start, chars = [], 0
    for sheet in sheets:
        start.append(sheet)
        if (chars := chars + len(sheet.text)) > MAX_CHARS:
            break
    return start


def _said(
    connection: Connection, conversation: ConversationRecord, wanted: ColumnElement[bool]
) -> Iterator[Said]:
    query = select(*messages.c["seq", "role", "name", "created_at", "content", "images"]).where(
        messages.c.conversation_id == conversation.id, messages.c.status.not_in(OPEN_STATUSES), wanted
    )
    zone = conversation.zone
    with connection.execute(query.order_by(messages.c.seq).execution_options(yield_per=50)) as rows:
        for seq, role, name, created_at, content, images in rows:
            yield Said(seq, role, name, created_at.astimezone(zone).date(), marked(content, images))


def _within_limit(sources: Iterator[Source]) -> Iterator[Source]:
    chars = 0
    for source in sources:
        if (chars := chars + len(source.text)) > MAX_CHARS:
            raise TooLargeError(
                f"A report reads at most {MAX_CHARS:,} characters. Fork the conversation at an earlier "
                "message, or attach less, and report on that."
            )
        if source.text.strip():
            yield source
