"""Finds the messages that a statement came from, and checks that they hold its words."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from threadkeep.context.history import HistoryMessage
from threadkeep.context.pictures import unmarked
from threadkeep.objects import Statement
from threadkeep.text.negation import contradicts
from threadkeep.text.numerals import date_keys
from threadkeep.text.sayings import wording_of
from threadkeep.text.sentences import sentence_spans
from threadkeep.text.wording import Keys, Wording, read_wording

MAX_SOURCES = 3
MAX_INHERITED_SOURCES = 8

_CANDIDATES = 12
_INTRODUCTION = re.compile(
    r"\b(?:my name(?: is|['’]s)|call me|I am|I['’]m|meu nome é|me chamo|chamo-me|me llamo) (\w{2,30})"
    r"|(?:我叫|我是|叫我|我的名字[是叫])(\w{2,4})",
    re.IGNORECASE,
)


@dataclass(slots=True, eq=False)
class Source:
    """A message or an earlier statement, read for checking."""

    number: int
    keys: set[str]
    sentences: list[tuple[int, int, Wording]] = field(default_factory=list)
    speaker: set[str] = field(default_factory=set)
    """The keys of a message's `name`."""
    introduces: set[str] = field(default_factory=set)
    """The keys of the name that a speaker gives as their own."""

    @classmethod
    def of_message(cls, message: HistoryMessage) -> "Source":
        text = unmarked(message.content, message.images)
        source = cls(message.seq, date_keys(message.created_at) if message.created_at else set())
        for start, end in sentence_spans(text):
            wording = read_wording(text[start:end])
            source.sentences.append((start, end, wording))
            source.keys |= wording.keys
            if wording.names and not message.name and (said := _INTRODUCTION.search(text, start, end)):
                source.introduces |= read_wording(said[1] or said[2]).keys
        # The marker of its images can bear a statement out, but is no sentence to keep or to miss.
        if marker := message.content[len(text) :]:
            source.keys |= read_wording(marker).keys
        if message.name:
            source.speaker = read_wording(message.name).keys
            source.keys |= source.speaker
        return source

    @classmethod
    def of_statement(cls, number: int, statement: Statement) -> "Source":
        wording = wording_of(statement.text)
        return cls(number, set(wording.keys), [(0, len(statement.text), wording)])


class SourceIndex:
    """Sources, searchable for the ones that a statement came from."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = list(sources)
        self.speakers = {key for source in self.sources for key in source.speaker}
        self._names = {
            name for source in self.sources for *_, said in source.sentences for name in said.names
        }
        self._introductions = [source for source in self.sources if source.introduces]
        self._holders: dict[str, list[int]] = defaultdict(list)
        for position, source in enumerate(self.sources):
            for key in source.keys:
                self._holders[key].append(position)

    def read_claim(self, text: str) -> Wording:
        """A capital does not show whether a first word is a name, but the conversation can."""
        claim = read_wording(text)
        if opener := claim.opener:
            is_known = not opener.as_name.isdisjoint(self.speakers) or (
                opener.acts and opener.as_name in self._names
            )
            is_stranger = opener.acts and self.speakers and self._holders.keys().isdisjoint(opener.as_word)
            if is_known or is_stranger:
                claim.substance.pop(opener.as_word, None)
                claim.names.append(opener.as_name)
                claim.subject = opener.as_name
        return claim

    def find(self, claim: Wording, hints: Collection[int] = ()) -> list[Source]:
        """The best sources for a statement, best first. A hint only favours a source that matches anyway."""
        weights, scores = self._score(claim)
        for position in scores:
            source = self.sources[position]
            scores[position] *= (1.5 if source.number in hints else 1) / (40 + len(source.keys)) ** 0.2
        ranked = heapq.nlargest(_CANDIDATES, scores, key=scores.__getitem__)
        candidates = [self.sources[position] for position in ranked]
        chosen = candidates[:1]
        while chosen and len(chosen) < MAX_SOURCES:
            proven = _keys_of(chosen)
            lacking = {keys: weight for keys, weight in weights.items() if keys.isdisjoint(proven)}
            details = [keys for keys in claim.details if keys.isdisjoint(proven)]
            best, best_gain = None, 0.0
            for position, source in zip(ranked, candidates, strict=True):
                if source in chosen:
                    continue
                closeness = scores[position] / scores[ranked[0]]
                gain = sum(weight for keys, weight in lacking.items() if not keys.isdisjoint(source.keys))
                gain = gain / sum(weights.values()) + 0.3 * closeness**2 + 0.1 * (source.number in hints)
                if claim.subject and not claim.subject.isdisjoint(source.speaker):
                    gain += 0.12
                # A name or number that merely occurs in some other message proves nothing.
                if any(not keys.isdisjoint(source.keys) for keys in details):
                    if not _shares_context(claim, source):
                        continue
                    gain += 0.3
                if gain > max(best_gain, 0.18):
                    best, best_gain = source, gain
            if best is None:
                break
            chosen.append(best)
        if chosen and (introduction := self._introduction(claim, _keys_of(chosen))):
            return [*chosen[: MAX_SOURCES - 1], introduction]
        return chosen

    def find_parents(self, claim: Wording, hints: Collection[int], most: int) -> list[Source]:
        """The statements that a merged one was made of: each must supply a part that the others lack."""
        lacking, scores = self._score(claim)
        candidates = [self.sources[position] for position in sorted(scores)]
        chosen: list[Source] = []

        def gain(source: Source) -> float:
            supplied = sum(weight for keys, weight in lacking.items() if not keys.isdisjoint(source.keys))
            return supplied * (3 if source.number in hints else 1)

        while candidates and len(chosen) < most and gain(best := max(candidates, key=gain)):
            candidates.remove(best)
            # One stray word or number from an unrelated statement does not make it a parent.
            shared = claim.words_in(best.keys) + sum(not keys.isdisjoint(best.keys) for keys in claim.details)
            if not chosen or best.number in hints or shared >= 2:
                chosen.append(best)
                lacking = {keys: weight for keys, weight in lacking.items() if keys.isdisjoint(best.keys)}
        return [*chosen, *(source for source in candidates if source.number in hints)][:most]

    def _score(self, claim: Wording) -> tuple[dict[Keys, float], dict[int, float]]:
        """Each part of the claim weighted by its rarity, and the weight that each source holds."""
        parts = claim.substance | dict.fromkeys(claim.details, 1.0)
        topical = {keys: size for keys, size in parts.items() if keys.isdisjoint(self.speakers)}
        weights = {}
        scores: dict[int, float] = defaultdict(float)
        for keys, size in (topical or parts).items():
            holders = {position for key in keys for position in self._holders.get(key, ())}
            weights[keys] = size * math.log(1 + len(self.sources) / max(len(holders), 1))
            for position in sorted(holders):
                scores[position] += weights[keys]
        return weights, scores

    def _introduction(self, claim: Wording, proven: set[str]) -> Source | None:
        """Where an unnamed speaker said who they are, if the claim calls them by that name."""
        for name in claim.names:
            if name.isdisjoint(proven):
                for source in self._introductions:
                    if not name.isdisjoint(source.introduces):
                        return source
        return None


def check_statement(text: str, sources: Sequence[HistoryMessage]) -> bool:
    """Whether the messages hold the statement's substance, with every name and number in it.

    A message's `name` and date count as its text. This compares words, and a "not", but not meaning.
    """
    index = SourceIndex(map(Source.of_message, sources))
    return is_supported(index.read_claim(text), index.sources)


def is_supported(claim: Wording, sources: Sequence[Source]) -> bool:
    proven = _keys_of(sources)
    if any(keys.isdisjoint(proven) for keys in claim.details + claim.addressed):
        return False
    speakers = {key for source in sources for key in source.speaker}
    details = len({keys for keys in claim.details if keys.isdisjoint(speakers)})
    found, total = claim.words_in(proven) + details, sum(claim.substance.values()) + details
    # A word or two in common is support only when that is about all that the statement says.
    enough = found >= 0.4 * total if found >= 3 else found >= 0.6 * total and found > 0
    return enough and _is_about_its_subject(claim, sources) and not _is_contradicted(claim, sources)


def inherited_sources(groups: Iterable[Sequence[int]]) -> tuple[int, ...]:
    """The sources of a merged statement. If they are too many, each parent keeps its first ones."""
    in_turn = dict.fromkeys(seq for row in zip_longest(*groups) for seq in row if seq is not None)
    return tuple(sorted(list(in_turn)[:MAX_INHERITED_SOURCES]))


def _keys_of(sources: Iterable[Source]) -> set[str]:
    return set().union(*(source.keys for source in sources))


def _shares_context(claim: Wording, source: Source) -> bool:
    return claim.words_in(source.keys) >= min(2, sum(claim.substance.values()) / 3)


def _is_contradicted(claim: Wording, sources: Sequence[Source]) -> bool:
    words = [*claim.substance, *claim.details]
    sentences = (said for source in sources for *_, said in source.sentences)
    shared = {said.text: sum(not word.isdisjoint(said.keys) for word in words) for said in sentences}
    nearest = heapq.nlargest(_CANDIDATES, shared, key=shared.__getitem__)
    return contradicts(claim.text, filter(shared.__getitem__, nearest))


def _is_about_its_subject(claim: Wording, sources: Sequence[Source]) -> bool:
    """False when what one named speaker said of themselves is put down to somebody else."""
    subject = claim.subject
    if subject is None or not all(source.speaker for source in sources):
        return True
    names_another = len(set(claim.names)) > 1
    own: set[str] = set()
    others: set[str] = set()
    for source in sources:
        is_speaking = not subject.isdisjoint(source.speaker)
        # "Lovely, Ana!" names her, but does not make the message about her.
        is_named = any(
            subject in said.names and not said.second_person and len(said.substance) > 1
            for *_, said in source.sentences
        )
        for *_, said in source.sentences:
            is_of_listener = said.second_person and not said.first_person
            if is_speaking:
                (own if names_another or not is_of_listener else others).update(said.keys)
            elif (
                is_named or subject in said.names or (is_of_listener and not subject.isdisjoint(source.keys))
            ):
                own.update(said.keys)
            elif not is_of_listener:
                others.update(said.keys)
    return claim.words_in(own) >= claim.words_in(others)
