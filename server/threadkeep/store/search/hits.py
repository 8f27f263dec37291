"""Search for people: the messages that hold a query's words, and the conversations that it names."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from threadkeep.objects import Hit, Page
from threadkeep.store.db.paging import bad_cursor, page_of
from threadkeep.store.db.schema import IS_NAMED, conversations, messages
from threadkeep.store.search.indexing import belongs_to
from threadkeep.store.search.packing import offsets_in, sizes_in, term_key
from threadkeep.store.search.reads import term_offsets
from threadkeep.store.search.tables import MESSAGES
from threadkeep.store.search.tables import search_blocks as blocks
from threadkeep.text.phrases import Phrase, excerpt, folded
from threadkeep.text.terms import exact_terms, plain

MAX_RANKED = 5000
"""Of the messages that match, the newest."""
MAX_READ = 20_000
"""The newest messages, which are read for what the index cannot find."""

_IN_TITLE, _AS_A_PHRASE, _IN_A_NAME, _IN_THE_USER = 4000, 2000, 1000, 0
_TYPICAL_CHARS = 200
_SHOWN = select(*messages.c["conversation_id", "seq", "role", "name", "created_at", "retired", "content"])

Rank = tuple[int, int, int, int]
"""A score, a time, a conversation's number and a `seq`. None depends on other hits, so paging is stable."""


@dataclass(frozen=True)
class Scope:
    owner: str
    user: str | None = None
    conversation_id: str | None = None
    retired: bool = False

    @property
    def condition(self) -> ColumnElement[bool]:
        theirs = belongs_to(self.owner, self.user)
        return theirs & (conversations.c.id == self.conversation_id) if self.conversation_id else theirs


class _Query:
    def __init__(self, text: str) -> None:
        self.phrase = Phrase(text)
        self.words = [word for each in dict.fromkeys(text.split()) if (word := Phrase(each)).folded]
        self.terms = set(exact_terms(plain(text)))

    def is_part_of(self, text: str | None) -> bool:
        held = folded(text or "")
        return bool(self.words) and all(word.folded in held for word in self.words)

    def has_its_words_in(self, text: str) -> bool:
        return bool(self.terms) and self.terms <= set(exact_terms(plain(text)))

    def score(self, text: str) -> int:
        """Higher for the words side by side, as they were typed, and often in a short text."""
        held = folded(text)
        counts = [held.count(word.folded) for word in self.words]
        damping = 0.5 + len(held) / _TYPICAL_CHARS
        density = sum(count / (count + damping) for count in counts) / max(len(counts), 1)
        return _AS_A_PHRASE * (self.phrase.folded in held) + round(999 * density)

    def excerpt(self, text: str) -> str:
        longest_first = sorted(self.words, key=lambda word: -len(word.folded))
        stems = (Phrase(term) for term in sorted(self.terms))
        return excerpt(text, chain([self.phrase], longest_first, stems))


def search(connection: Connection, scope: Scope, text: str, *, after: str | None, limit: int) -> Page[Hit]:
    """Best first."""
    query, below = _Query(text), after and _read_cursor(after)
    listed = _conversations(connection, scope)
    labels = _labels(connection, scope, query, listed)

    ranked: list[tuple[Rank, str, str | None]] = []
    for row in _matching_messages(connection, scope, query):
        id = row.conversation_id
        is_titled = listed[id].title_seq is None and query.is_part_of(listed[id].title)
        score = query.score(row.content) + _IN_TITLE * is_titled
        ranked.append(((score, int(row.created_at.timestamp()), listed[id].number, row.seq), id, None))
        labels.pop(id, None)
    for id, (score, seq, label) in labels.items():
        ranked.append(((score, int(listed[id].created_at.timestamp()), listed[id].number, seq), id, label))

    best = nlargest(limit + 1, (each for each in ranked if not below or each[0] < below))
    page = page_of(best, limit, lambda last: ".".join(map(str, last[0])))
    hits = [_hit(connection, query, listed[id], rank[-1], label) for rank, id, label in page.data]
    return Page(data=hits, has_more=page.has_more, next=page.next)


def named_conversations(connection: Connection, scope: Scope, text: str) -> list[int]:
    """The numbers of those whose title, user or speaker's name holds the text."""
    listed = _conversations(connection, scope)
    return [listed[id].number for id in _labels(connection, scope, _Query(text), listed)]


def _conversations(connection: Connection, scope: Scope) -> dict[str, Row[Any]]:
    """Last active first."""
    columns = conversations.c["id", "number", "title", "title_seq", "user", "created_at"]
    query = select(*columns).where(scope.condition).order_by(conversations.c.updated_at.desc())
    return {row.id: row for row in connection.execute(query)}


def _labels(
    connection: Connection, scope: Scope, query: _Query, listed: dict[str, Row[Any]]
) -> dict[str, tuple[int, int, str]]:
    """By conversation: a score, the `seq` to open it at if there is one, and the label that matched."""
    found = {id: (_IN_THE_USER, 0, row.user) for id, row in listed.items() if query.is_part_of(row.user)}
    speakers = (
        select(messages.c.conversation_id, messages.c.name, func.min(messages.c.seq))
        .where(messages.c.conversation_id.in_(select(conversations.c.id).where(scope.condition)), IS_NAMED)
        .where(*[] if scope.retired else [~messages.c.retired])
        .group_by(messages.c.conversation_id, messages.c.name)
    )
    for id, name, seq in connection.execute(speakers):
        if query.is_part_of(name):
            found[id] = (_IN_A_NAME, seq, name)
    for id, row in listed.items():
        if query.is_part_of(row.title):
            found[id] = (_IN_TITLE + query.score(row.title), row.title_seq or 0, row.title)
    return found


def _matching_messages(connection: Connection, scope: Scope, query: _Query) -> Iterator[Row[Any]]:
    """Those with the whole words or, if there are none, those in which each is part of a word."""
    sources = [islice(_indexed(connection, scope, query), MAX_RANKED)]
    if scope.retired:
        # The index does not hold them.
        retired = _newest(connection, scope, messages.c.retired)
        sources.append(islice((row for row in retired if query.has_its_words_in(row.content)), MAX_RANKED))
    whole = chain(*sources)
    if first := next(whole, None):
        return chain([first], whole)
    recent = _newest(connection, scope, *[] if scope.retired else [~messages.c.retired])
    return islice((row for row in recent if query.is_part_of(row.content)), MAX_RANKED)


def _indexed(connection: Connection, scope: Scope, query: _Query) -> Iterator[Row[Any]]:
    theirs = (
        select(blocks.c.id)
        .join(conversations, conversations.c.id == blocks.c.conversation_id)
        .where(scope.condition, blocks.c.document_id == MESSAGES, ~blocks.c.draft)
        .order_by(conversations.c.updated_at.desc(), blocks.c.first.desc())
    )
    block_ids, keys = connection.scalars(theirs).all(), set(map(term_key, query.terms))
    by_term = [dict(each) for each in term_offsets(connection, block_ids, keys).values()]
    if not keys or len(by_term) < len(keys):
        return
    for block_id in block_ids:
        if all(block_id in each for each in by_term):
            block = connection.execute(select(blocks).filter_by(id=block_id)).one()
            seqs = set.intersection(*(set(_seqs(block, each[block_id])) for each in by_term))
            found = _SHOWN.filter_by(conversation_id=block.conversation_id, retired=False)
            yield from connection.execute(
                found.where(messages.c.seq.in_(seqs)).order_by(messages.c.seq.desc())
            )


def _seqs(block: Row[Any], packed: bytes) -> Iterable[int]:
    offsets, sizes = offsets_in(block.traits), sizes_in(block.traits)
    return (block.first + offsets[slot] for slot in array("H", packed) if sizes[slot])


def _newest(connection: Connection, scope: Scope, *conditions: Any) -> Iterator[Row[Any]]:
    left = MAX_READ
    for id in _conversations(connection, scope):
        query = _SHOWN.filter_by(conversation_id=id).where(*conditions).order_by(messages.c.seq.desc())
        for row in connection.execute(query.limit(left)):
            left -= 1
            yield row
        if not left:
            return


def _hit(connection: Connection, query: _Query, conversation: Row[Any], seq: int, label: str | None) -> Hit:
    own = _SHOWN.filter_by(conversation_id=conversation.id)
    first_live = own.where(~messages.c.retired, messages.c.status != "erased").order_by(messages.c.seq)
    row = connection.execute(own.filter_by(seq=seq) if seq else first_live.limit(1)).first()
    return Hit(
        conversation_id=conversation.id,
        title=conversation.title,
        seq=row.seq if row else 0,
        role=row.role if row else "user",
        excerpt=query.excerpt(label or (row.content if row else "")),
        created_at=(row or conversation).created_at,
        retired=bool(row and row.retired),
    )


def _read_cursor(cursor: str) -> Rank:
    try:
        score, time, number, seq = map(int, cursor.split("."))
    except ValueError:
        raise bad_cursor() from None
    return score, time, number, seq
