"""One search, on one snapshot of the database: from a question to the quotations that may answer it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol

from threadkeep.context.history import HistoryMessage, Quotation
from threadkeep.memory.recall.question import Question, is_small_talk
from threadkeep.memory.recall.ranking import Postings, Scores, Shelf, add, best, scaled
from threadkeep.objects import RecalledDocument, RecalledMessage, RecallScope
from threadkeep.store.search import indexing, reads, vectors
from threadkeep.store.search.packing import SIZE_BYTES, news_term, speaker_key, term_key
from threadkeep.store.search.reads import Block, FoundPassage
from threadkeep.store.search.tables import MESSAGES
from threadkeep.text.terms import plain, spare_terms, telling_terms
from threadkeep.text.tokens import TokenCounter

if TYPE_CHECKING:
    from sqlalchemy import Connection

_MAX_TERMS = 200
_MIN_SHARE = 0.2
_MIN_RARITY = 0.9
_MIN_CLOSENESS = 0.25
_FEW_TERMS = 6
_SPARE_TERM = 0.7
_BYTES_PER_TOKEN = 5
_LABEL_TOKENS = 3
_SPARE = 1.1


class Searched(Protocol):
    """What recall needs to know of a conversation."""

    @property
    def id(self) -> str: ...
    @property
    def owner(self) -> str: ...
    @property
    def user(self) -> str | None: ...
    @property
    def family(self) -> str: ...
    @property
    def has_documents(self) -> bool: ...


@dataclass(slots=True)
class RecallQuery:
    conversation: Searched
    scope: RecallScope
    text: str | None
    """The current message. A turn with none gets the documents' first passages."""
    before_seq: int
    """This conversation's messages from here on are in the prompt already."""
    max_tokens: int
    count: TokenCounter
    recent: Sequence[HistoryMessage] = ()
    may_embed: bool = True
    max_quotations: int = 1000
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    """In the conversation's zone, which decides what day anything was said on."""

    @property
    def wants_own_messages(self) -> bool:
        return self.scope != "off" and self.before_seq > 1

    @property
    def wanted_user(self) -> str | None:
        """The user whose other conversations are searched too."""
        return self.conversation.user if self.scope == "user" else None


@dataclass(frozen=True, slots=True)
class Meaning:
    """A question's embedding."""

    model: str
    embedding: Sequence[float]


class IndexBehind(Exception):
    """The search needs text that these conversations have not indexed yet."""

    def __init__(self, conversation_ids: Sequence[str]) -> None:
        self.conversation_ids = conversation_ids


def opening_passages(connection: "Connection", query: RecallQuery) -> list[Quotation]:
    found = reads.first_passages(connection, query.conversation.id, 1 + query.max_tokens // 20)
    return _within_budget(map(_quote_passage, found), query)


def find_quotations(
    connection: "Connection", query: RecallQuery, question: Question, meaning: Meaning | None, *, insist: bool
) -> list[Quotation]:
    """Best first. With `insist`, raises `IndexBehind` rather than search only what is indexed."""
    shelf = Shelf(_blocks(connection, query, insist), query.conversation.id, query.before_seq)
    if not shelf.texts:
        return []
    return _Search(connection, query, shelf).run(question, meaning)


def _blocks(connection: "Connection", query: RecallQuery, insist: bool) -> list[Block]:
    conversation = query.conversation
    own = reads.own_blocks(connection, conversation.id)
    behind = []
    if query.wants_own_messages:
        indexed_through = max((block.last for block in own if block.document_id == MESSAGES), default=0)
        if indexed_through < query.before_seq - 1:
            behind.append(conversation.id)
    else:
        own = [block for block in own if block.document_id != MESSAGES]
    if conversation.has_documents and indexing.unindexed_document(connection, conversation.id):
        behind.append(conversation.id)
    others = []
    if user := query.wanted_user:
        whose = conversation.owner, user, conversation.family
        behind += indexing.behind_conversations(connection, *whose)
        others = reads.blocks_of_user(connection, *whose)
    if behind and insist:
        raise IndexBehind(behind)
    return others + own


class _Search:
    def __init__(self, connection: "Connection", query: RecallQuery, shelf: Shelf) -> None:
        self._connection = connection
        self._query = query
        self._shelf = shelf

    def run(self, question: Question, meaning: Meaning | None) -> list[Quotation]:
        shelf = self._shelf
        names = shelf.speakers_named(question.subject)
        # A name picks out a speaker. As a term it would find the messages in which others greet them.
        name_terms = set(telling_terms(" ".join(names)))
        terms = [term for term in telling_terms(question.subject) if term not in name_terms][:_MAX_TERMS]
        if names and not question.dates and is_small_talk(_without(names, question.subject)):
            return []
        speaker = speaker_key(*names) if len(names) == 1 else None
        news = [news_term(speaker)] if speaker and question.asks else []
        spare = spare_terms(_without(names, question.subject))[:_MAX_TERMS]
        postings = self._postings([*terms, *spare, *news])

        weighted = [(postings[term], shelf.rarity(postings[term])) for term in terms]
        also = [(postings[term], _SPARE_TERM * shelf.rarity(postings[term])) for term in spare]
        matches = shelf.match([*weighted, *also])
        needed = min(_MIN_SHARE * sum(weight for _, weight in weighted), _MIN_RARITY * shelf.rarity(()))
        close = self._close_in_meaning(meaning) if meaning else {}
        if not (close or max(matches.values(), default=-1) >= needed or (question.dates and question.asks)):
            return []

        scores = shelf.by_density(matches)
        add(scores, close, 0.3)
        if scores and question.asks and len(terms) <= _FEW_TERMS:
            add(scores, self._like_the_best(scores, {*terms, *name_terms}), 0.3)
        for term in news:
            add(scores, shelf.match([(postings[term], 1)]), 0.05)
        most = self._query.max_quotations
        ranked = shelf.rank(scores, speaker, question.dates, most)[:most]
        return _within_budget(self._quote(self._likely_to_fit(ranked)).values(), self._query)

    def _postings(self, terms: Sequence[str]) -> dict[str, Postings]:
        keys = {term: term_key(term) for term in terms}
        block_ids = [block.id for block in self._shelf.blocks]
        found = reads.term_offsets(self._connection, block_ids, keys.values())
        return {term: found.get(key, ()) for term, key in keys.items()}

    def _close_in_meaning(self, meaning: Meaning) -> Scores:
        """From 0 to 1, or nothing if no text stands out."""
        shelf = self._shelf
        found = vectors.nearest(self._connection, shelf.blocks, meaning.model, meaning.embedding, 200)
        if not found:
            return {}
        # Models differ in how alike they call unrelated texts, so measure from the last of those found.
        floor = found[-1].similarity * len(found) / (len(found) + 1)
        above = {shelf.slot(block_id, offset): similarity - floor for block_id, offset, similarity in found}
        above = {slot: margin for slot, margin in above.items() if shelf.sizes[slot] and margin > 0}
        return scaled(above) if max(above.values(), default=0) >= _MIN_CLOSENESS * (1 - floor) else {}

    def _like_the_best(self, scores: Scores, known: set[str]) -> Scores:
        """A short question says little, so search again with the rare terms of its best matches."""
        votes: defaultdict[str, float] = defaultdict(float)
        for slot, quotation in self._quote(self._likely_to_fit(best(scores)[:5])).items():
            for term in telling_terms(plain(quotation.text[:400])):
                votes[term] += scores[slot]
        terms = sorted((term for term in votes if term not in known), key=votes.__getitem__, reverse=True)[
            :100
        ]
        weighted = [
            (postings, votes[term] * self._shelf.rarity(postings) ** (2 / 3))
            for term, postings in self._postings(terms).items()
            # A term that occurs once finds only the text that it came from.
            if len(postings) > 1 or (postings and len(postings[0][1]) > 2)
        ]
        return scaled(self._shelf.match(sorted(weighted, key=lambda term: -term[1])[:10]))

    def _likely_to_fit(self, slots: Iterable[int]) -> list[int]:
        """Judged by size alone and erring towards more, so that little is read in vain."""
        chosen = []
        room = self._query.max_tokens * _SPARE
        for slot in slots:
            tokens = SIZE_BYTES[self._shelf.sizes[slot]] / _BYTES_PER_TOKEN
            if tokens <= self._query.max_tokens * _SPARE:
                chosen.append(slot)
                if (room := room - tokens - _LABEL_TOKENS) < 0:
                    break
        return chosen

    def _quote(self, slots: Sequence[int]) -> dict[int, Quotation]:
        """In the order given."""
        wanted: defaultdict[tuple[str, str], dict[int, int]] = defaultdict(dict)
        for slot in slots:
            conversation_id, document_id, position = self._shelf.place(slot)
            wanted[conversation_id, document_id][position] = slot
        found = {}
        for (conversation_id, document_id), slot_at in wanted.items():
            if document_id != MESSAGES:
                for passage in reads.passages_at(self._connection, conversation_id, document_id, slot_at):
                    found[slot_at[passage.position]] = _quote_passage(passage)
                continue
            for seq, speaker, content, created_at, tokens, tokenizer in reads.live_messages(
                self._connection, conversation_id, slot_at
            ):
                source = RecalledMessage(conversation_id=conversation_id, seq=seq)
                known = tokens if tokenizer == self._query.count.name else None
                found[slot_at[seq]] = Quotation(source, content, speaker, created_at, known)
        return {slot: found[slot] for slot in slots if slot in found}


def _without(names: Iterable[str], text: str) -> str:
    for name in names:
        text = text.replace(name, " ")
    return text


def _quote_passage(passage: FoundPassage) -> Quotation:
    source = RecalledDocument(document_id=passage.document_id, page=passage.page, position=passage.position)
    return Quotation(source, passage.text, passage.name)


def _within_budget(quotations: Iterable[Quotation], query: RecallQuery) -> list[Quotation]:
    """A little more than fits, so that the prompt can fill a gap that a long one leaves."""
    chosen = []
    room = query.max_tokens * _SPARE
    for quotation in quotations:
        if quotation.tokens is None:
            quotation.tokens = query.count(quotation.text, stop_after=query.max_tokens)
        if quotation.tokens <= min(room, query.max_tokens):
            chosen.append(quotation)
            room -= quotation.tokens + _LABEL_TOKENS
    return chosen
