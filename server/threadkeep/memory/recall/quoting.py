"""Reads the passages that won, each with whatever has replaced it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from threadkeep.context.history import Quotation
from threadkeep.memory.recall.query import RecallQuery
from threadkeep.memory.recall.shelf import Shelf
from threadkeep.objects import RecalledDocument, RecalledMessage
from threadkeep.store.profiles.reads import struck_sayings
from threadkeep.store.search import reads
from threadkeep.store.search.packing import SIZE_BYTES
from threadkeep.store.search.reads import FoundMessage, FoundPassage, Place
from threadkeep.store.search.statements import Changes, Key, State, changes_in
from threadkeep.store.search.tables import MESSAGES

if TYPE_CHECKING:
    from sqlalchemy import Connection

_BYTES_PER_TOKEN = 5
_LABEL_TOKENS = 3
_SPARE = 1.1


class Quoter:
    def __init__(self, connection: "Connection", query: RecallQuery, shelf: Shelf) -> None:
        self._connection = connection
        self._query = query
        self._shelf = shelf
        self._changes: dict[str, Changes] = {}

    def quote(self, ranked: Iterable[int], sources_of: Callable[[str, Key], list[int]]) -> list[Quotation]:
        """A little more than fits. `sources_of` gives the passages that a statement came from."""
        places = {slot: self._shelf.place(slot) for slot in self._likely_to_fit(ranked)}
        wanted = list(places)
        successors: dict[int, list[int]] = {}
        withheld = set()
        # What replaced a message may have been replaced in its turn.
        for slot in (unchecked := list(places)):
            conversation_id, document_id, seq = places[slot]
            if document_id != MESSAGES:
                continue
            changes = self._changes.get(conversation_id) or self._read_changes(conversation_id)
            # A correction is a line of its own conversation's summary, which this prompt does not hold.
            if seq in changes.corrected and conversation_id != self._query.conversation.id:
                withheld.add(slot)
            for key in changes.successors.get(seq, ()):
                for later in sources_of(conversation_id, key):
                    successors.setdefault(slot, []).append(later)
                    if later not in places:
                        places[later] = self._shelf.place(later)
                        unchecked.append(later)
        found = self._read({slot: place for slot, place in places.items() if slot not in withheld})
        found = {slot: each for slot, each in found.items() if not self._is_struck(each)}
        chosen = []
        for slot in wanted:
            if slot not in found:
                continue
            if slot in successors:
                needed = _reachable(slot, successors)
                if not all(later in found for later in needed):
                    continue
                found[slot].successors = [found[later] for later in needed]
            chosen.append(found[slot])
        return _within_budget(chosen, self._query)

    def texts(self, slots: Iterable[int]) -> dict[int, str]:
        found = self._read({slot: self._shelf.place(slot) for slot in self._likely_to_fit(slots)})
        return {slot: quotation.text for slot, quotation in found.items()}

    def _is_struck(self, quotation: Quotation) -> bool:
        """Whether it is another conversation's, and says what the person has edited out of their profile."""
        if not quotation.created_at or quotation.seq_in(self._query.conversation.id):
            return False
        return any(words in quotation.text for words in self._struck.get(quotation.created_at, ()))

    @cached_property
    def _struck(self) -> dict[datetime, list[str]]:
        return struck_sayings(self._connection, self._query.conversation.owner, self._query.conversation.user)

    def _read_changes(self, conversation_id: str) -> Changes:
        own = self._query.conversation
        state = (
            State(own.number, own.summary_version, own.epoch)
            if conversation_id == own.id
            else self._shelf.states[conversation_id]
        )
        self._changes[conversation_id] = changes_in(self._connection, conversation_id, state)
        return self._changes[conversation_id]

    def _likely_to_fit(self, slots: Iterable[int]) -> list[int]:
        """Judged by size alone and erring towards more, so that little is read in vain."""
        chosen = []
        room = most = self._query.max_tokens * _SPARE
        for slot in slots:
            tokens = SIZE_BYTES[self._shelf.sizes[slot]] / _BYTES_PER_TOKEN
            if tokens <= most:
                chosen.append(slot)
                if (room := room - tokens - _LABEL_TOKENS) < 0:
                    break
        return chosen

    def _read(self, places: dict[int, Place]) -> dict[int, Quotation]:
        wanted: defaultdict[tuple[str, str], defaultdict[int, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for slot, (conversation_id, document_id, position) in places.items():
            wanted[conversation_id, document_id][position].append(slot)
        found = {}
        for (conversation_id, document_id), slots_at in wanted.items():
            if document_id == MESSAGES:
                for message in reads.live_messages(self._connection, conversation_id, slots_at):
                    for slot in slots_at[message.seq]:
                        found[slot] = self._quote_message(conversation_id, message, *self._shelf.span(slot))
            else:
                for passage in reads.passages_at(self._connection, conversation_id, document_id, slots_at):
                    found[slots_at[passage.position][0]] = _quote_passage(passage)
        return found

    def _quote_message(
        self, conversation_id: str, message: FoundMessage, start: int, end: int | None
    ) -> Quotation:
        seq, speaker, content, created_at, tokens, tokenizer = message
        span = (start, end or len(content)) if start or end else None
        source = RecalledMessage(conversation_id=conversation_id, seq=seq, span=span)
        known = tokens if tokenizer == self._query.count.name and not span else None
        return Quotation(source, content[start:end], speaker, created_at, known, span and len(content))


def _reachable(slot: int, successors: dict[int, list[int]]) -> Sequence[int]:
    reached = [slot]
    for each in reached:
        reached += [later for later in dict.fromkeys(successors.get(each, ())) if later not in reached]
    return reached[1:]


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
        elif room < query.max_tokens * (_SPARE - 1):
            break  # The prompt is full, and counting the rest would be in vain.
    return chosen
