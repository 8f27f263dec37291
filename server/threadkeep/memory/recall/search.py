"""One search, on one snapshot of the database: from a question to the quotations that may answer it."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from threadkeep.context.history import Quotation
from threadkeep.memory.recall.narrowing import slots_named, unseen
from threadkeep.memory.recall.query import Meaning, RecallQuery
from threadkeep.memory.recall.question import Question
from threadkeep.memory.recall.quoting import Quoter
from threadkeep.memory.recall.ranking import Ranking, Scores, add, best, scaled
from threadkeep.memory.recall.shelf import Shelf
from threadkeep.memory.recall.stocking import shelf_for
from threadkeep.store.search import reads
from threadkeep.store.search.packing import WISH_TERM, news_term, speaker_key, term_key
from threadkeep.store.search.postings import Postings, postings_in
from threadkeep.store.search.statements import Key, keys_at
from threadkeep.text.questions import is_small_talk
from threadkeep.text.terms import plain, spare_terms, telling_terms

if TYPE_CHECKING:
    from sqlalchemy import Connection

_MAX_TERMS = 200
_MIN_SHARE = 0.2
_MIN_RARITY = 0.9
_MIN_CLOSENESS = 0.25
_FEW_TERMS = 3
_SPARE_TERM = 0.7
_BACKGROUND_TERM = 0.5
_MEANING = 0.8
_NEAREST = 200
_LIKE_THE_BEST = 0.3
_EXAMPLES = 3
_EXAMPLE_TERMS = 40
_EXAMPLE_PROBES = 4000
"""Terms times blocks. Few of those terms have been looked up before, so in many blocks they are dear."""
_BORROWED_TERMS = 10
_NEWS = 0.05
_ANY_WISH = 0.15
_KEYS = 12
_SOURCES_OF_A_KEY = 3
_KEY_SHARE = 0.6


def find_quotations(
    connection: "Connection", query: RecallQuery, question: Question, meaning: Meaning | None, *, insist: bool
) -> list[Quotation]:
    """Best first. With `insist`, raises `IndexBehind` rather than search only what is indexed."""
    shelf = shelf_for(connection, query, insist=insist)
    if not shelf.texts:
        return []
    return _Search(connection, query, question, shelf).run(meaning)


class _Search:
    def __init__(
        self, connection: "Connection", query: RecallQuery, question: Question, shelf: Shelf
    ) -> None:
        self._connection = connection
        self._query = query
        self._question = question
        self._shelf = shelf
        self._named = slots_named(shelf, query, query.lookup) if query.lookup else None
        # Only the ranking is narrowed. What replaced a message is quoted with it, whenever that was said.
        self._ranked = shelf if self._named is None else shelf.only(self._named)
        self._ranking = Ranking(self._ranked, question, query.now.tzinfo)
        self._quoter = Quoter(connection, query, shelf)

    def run(self, meaning: Meaning | None) -> list[Quotation]:
        lookup, most = self._query.lookup, self._query.max_quotations
        if not lookup:
            ranked = self._best(meaning, most)[:most]
        elif self._question.subject:
            allowed = filter(self._ranked.sizes.__getitem__, self._best(meaning, most + len(lookup.seen)))
            ranked = unseen(self._shelf, allowed, lookup, most)
        else:
            ranked = unseen(self._shelf, self._named or (), lookup, most)
        return self._quoter.quote(ranked, self._sources_of) if ranked else []

    def _best(self, meaning: Meaning | None, most: int) -> list[int]:
        shelf, question, ranking = self._shelf, self._question, self._ranking
        names = shelf.speakers_named(question.subject) or shelf.speakers_named(question.background)
        # A name picks out a speaker. As a term it would find the messages in which others greet them.
        name_terms = set(telling_terms(" ".join(names)) if names else ())
        said = _without(
            names, f"{question.background} {question.subject}" if question.background else question.subject
        )
        if names and not question.dates and is_small_talk(said):
            return []
        terms = dict.fromkeys(telling_terms(question.subject)[:_MAX_TERMS], 1.0)
        if question.background:
            terms = dict.fromkeys(telling_terms(question.background)[:_MAX_TERMS], _BACKGROUND_TERM) | terms
        terms = {term: share for term, share in terms.items() if term not in name_terms}
        shares = dict.fromkeys(spare_terms(said)[:_MAX_TERMS], _SPARE_TERM) | terms
        speaker = speaker_key(*names) if len(names) == 1 else None
        # Kinds of text that may answer without sharing a word with the question.
        kinds = {news_term(speaker): _NEWS} if speaker and question.asks else {}
        if question.for_advice and not speaker:
            kinds[WISH_TERM] = _ANY_WISH
        postings = self._postings([*shares, *kinds])

        weights = {term: share * shelf.rarity(postings[term].occurrences) for term, share in shares.items()}
        matches = ranking.match((postings[term], weight) for term, weight in weights.items())
        keys = self._take_keys(matches)
        needed = min(_MIN_SHARE * sum(map(weights.__getitem__, terms)), _MIN_RARITY * shelf.rarity(0))
        close = self._close_in_meaning(meaning) if meaning else {}
        stands_out = 1 in close.values()
        if not (stands_out or question.dates or max([-1, *matches.values(), *keys.values()]) >= needed):
            return []

        for slot, weight in keys.items():
            own = matches.get(slot, 0)
            matches[slot] = max(own, weight) + _KEY_SHARE * min(own, weight)
        scores = ranking.by_density(matches)
        add(scores, close, _MEANING)
        if scores and question.asks and len(terms) <= _FEW_TERMS:
            add(scores, self._like_the_best(scores, {*terms, *name_terms}), _LIKE_THE_BEST)
        for term, share in kinds.items():
            add(scores, ranking.match([(postings[term], 1)]), share)
        ranked = ranking.with_the_newest(ranking.rank(scores, speaker, most), matches)
        if WISH_TERM in kinds:
            ranked = ranking.with_wishes(ranked)
        return ranked

    def _postings(self, terms: Iterable[str]) -> dict[str, Postings]:
        keys = {term: term_key(term) for term in terms}
        found = postings_in(self._connection, self._shelf.edition, keys.values())
        return {term: found[key] for term, key in keys.items()}

    def _take_keys(self, matches: Scores) -> Scores:
        """Takes the statements out of `matches`, and gives the best ones' weights to their sources."""
        taken = self._take_statements(matches)
        wanted: defaultdict[str, dict[tuple[int, int], float]] = defaultdict(dict)
        for slot in best(taken)[: min(_KEYS, self._query.max_quotations)]:
            conversation_id, _, version = self._shelf.place(slot)
            wanted[conversation_id][version, self._shelf.traits_at(slot).start] = taken[slot]
        sources: Scores = {}
        for conversation_id, weights in wanted.items():
            for place, key in keys_at(self._connection, conversation_id, weights).items():
                for slot in self._sources_of(conversation_id, key):
                    sources[slot] = max(sources.get(slot, 0), weights[place])
        return sources

    def _take_statements(self, matches: Scores) -> Scores:
        return {slot: matches.pop(slot) for slot in self._shelf.statements_among(matches)}

    def _sources_of(self, conversation_id: str, key: Key) -> list[int]:
        """One passage of each source that may be quoted: the one that is most like the statement."""
        found = (self._shelf.slots_of(conversation_id, seq) for seq in key.sources[-_SOURCES_OF_A_KEY:])
        return [self._most_like(key.text, slots) if len(slots) > 1 else slots[0] for slots in found if slots]

    def _most_like(self, text: str, slots: range) -> int:
        block = self._shelf.block_at(slots[0])
        first = self._shelf.start_of[block.id]
        sums: Scores = defaultdict(float, {slots[0]: 0})
        keys = list(map(term_key, telling_terms(plain(text))[:_MAX_TERMS]))
        for [(_, packed)] in reads.term_offsets(self._connection, [block.id], keys).values():
            held = array("H", packed)
            for slot in held[bisect_left(held, slots.start - first) : bisect_left(held, slots.stop - first)]:
                sums[first + slot] += self._shelf.rarity(len(held))
        return best(sums)[0]

    def _close_in_meaning(self, meaning: Meaning) -> Scores:
        """From 0 to 1, which the closest text reaches only if it stands out."""
        from threadkeep.store.search.nearest import nearest  # It needs numpy, which is an extra.

        shelf = self._shelf
        found, lacking = nearest(self._connection, shelf.edition, meaning.model, meaning.embedding, _NEAREST)
        meaning.unembedded.update(lacking)
        if not found:
            return {}
        # Models differ in how alike they call unrelated texts, so measure from the last of those found.
        floor = found[-1].similarity * len(found) / (len(found) + 1)
        above: Scores = {}
        for block_id, offset, start, similarity in found:
            if similarity > floor and (slot := shelf.slot_at(block_id, offset, start)):
                above.setdefault(slot, similarity - floor)
        top = max([_MIN_CLOSENESS * (1 - floor), *above.values()])
        return {slot: (closeness / top) ** 1.5 for slot, closeness in above.items()}

    def _like_the_best(self, scores: Scores, known: set[str]) -> Scores:
        """A short question says little, so search again with the rare terms of its best matches."""
        votes: defaultdict[str, float] = defaultdict(float)
        for slot, text in self._quoter.texts(best(self._ranking.with_priors(scores), _EXAMPLES)).items():
            for term in telling_terms(plain(text[:400])):
                votes[term] += scores[slot]
        terms = sorted((term for term in votes if term not in known), key=votes.__getitem__, reverse=True)
        most = min(_EXAMPLE_TERMS, _EXAMPLE_PROBES // len(self._shelf.blocks))
        weighted = [
            (postings, votes[term] * self._shelf.rarity(postings.occurrences) ** (2 / 3))
            for term, postings in self._postings(terms[:most]).items()
            # A term that occurs once finds only the text that it came from.
            if postings.occurrences > 1
        ]
        matches = self._ranking.match(sorted(weighted, key=lambda term: -term[1])[:_BORROWED_TERMS])
        self._take_statements(matches)
        return scaled(matches)


def _without(names: Iterable[str], text: str) -> str:
    for name in names:
        text = text.replace(name, " ")
    return text
