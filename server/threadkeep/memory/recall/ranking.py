"""Ranks passages by what the index knows of them, without reading any. No I/O.

The weights were set with `benchmarks/recall.py`. None is sharp: halving or doubling one costs little.
"""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, tzinfo
from functools import cache
from itertools import islice
from operator import itemgetter

from threadkeep.memory.recall.question import Question
from threadkeep.memory.recall.shelf import Postings, Shelf, occurrences
from threadkeep.store.search.packing import (
    ASKS,
    BY_ASSISTANT,
    IS_LATER_PART,
    IS_PART,
    SIZE_BYTES,
    TRAITS,
    WISH,
    continuations_in,
    date_of,
    days_in,
    flags_in,
    speakers_in,
)
from threadkeep.text.days import Days

Scores = dict[int, float]
"""By slot on the shelf."""

# An answer rarely repeats its question's words, so a match lends a share of its score to the messages that
# follow it, and less to those that led up to it.
_LATER, _EARLIER = (0.35, 0.3, 0.1, 0.1, 0.1), (0.3, 0.15, 0.1, 0.1, 0.1)
_NEXT_PASSAGE, _PREVIOUS_PASSAGE = 0.3, 0.2
_REPLY_TO_ITS_QUESTION = 0.2
_LONG_REPLY, _LONG_REPLY_ASKED_FOR = 0.25, 0.8
_LATER_PART = 0.7
_OPENING = 0.2
_ASKING = 0.8
_WISH_FOR_ADVICE = 2.3
_SPEAKER_NAMED = 2.3
_LENGTH = 0.7
_ON_THE_DAY, _NEAR_THE_DAY, _IN_THE_PERIOD = 5.5, 2.0, 5.0
_SAID_THEN = 0.1
_LENDERS = 40
_SCANNED_POSTINGS = 3000
_MATCHES = 150
_DATED = 300
_EQUALS_OF = 3
_WORTH = [(length + 16) ** -0.2 for length in SIZE_BYTES]


class Ranking:
    def __init__(self, shelf: Shelf, question: Question, zone: tzinfo | None) -> None:
        self._shelf = shelf
        self._dates = question.dates
        self._zone = zone
        self._flags = flags_in(shelf.traits)
        self._priors = _priors(question.of_the_assistant, question.for_advice)

    def match(self, weighted: Iterable[tuple[Postings, float]]) -> Scores:
        """For the best matches, the summed weights of the terms that each holds.

        The rarest terms find the matches. Once their postings pass a limit, commoner terms are only looked
        up for the matches already found, which keeps the time nearly level as the history grows.
        """
        sums: Scores = defaultdict(float)
        allowance = _SCANNED_POSTINGS
        common = []
        counted = [(occurrences(postings), postings, weight) for postings, weight in weighted]
        for count, postings, weight in sorted(counted, key=itemgetter(0)):
            if sums and count > allowance:
                common.append((postings, weight))
                continue
            for slot in islice(self._shelf.slots(postings), allowance):
                sums[slot] += weight
            allowance -= count
        kept = _MATCHES * (2 if common else 1)
        candidates = best(self.with_priors(sums)) if len(sums) > kept else sums
        matches = {
            slot: sums[slot] for slot in islice(filter(self._shelf.sizes.__getitem__, candidates), kept)
        }
        if common:
            self._add_to_matches(matches, common)
        return matches

    def with_priors(self, scores: Scores) -> Scores:
        priors, flags = self._priors, self._flags
        return {slot: score * priors[flags[slot]] for slot, score in scores.items()}

    def by_density(self, matches: Scores) -> Scores:
        """From 0 to 1. A long text holds more terms by chance, so it scores less for the same ones."""
        sizes, per_byte = self._shelf.sizes, _LENGTH / self._shelf.usual_bytes
        return scaled(
            {
                slot: (total / (1 + per_byte * SIZE_BYTES[sizes[slot]])) ** 1.3
                for slot, total in matches.items()
            }
        )

    def rank(self, scores: Scores, speaker: int | None, wanted: int) -> list[int]:
        """Best first, with the neighbours of the best, and with regard to who spoke and when."""
        # The fewer that are wanted, the fewer need ranking.
        spread = self._spread(scores, min(_LENDERS, wanted))
        dated = self._dated(spread) if self._dates else {}
        priors, flags, sizes = self._priors, self._flags, self._shelf.sizes
        worth = {
            slot: score * priors[flags[slot]] * _WORTH[size] * (_ASKING if flags[slot] & ASKS else 1)
            for slot, score in spread.items()
            if (size := sizes[slot])
        }
        if speaker or dated:
            speakers = speakers_in(self._shelf.traits)
            for slot in worth:
                worth[slot] *= (_SPEAKER_NAMED if speakers[slot] == speaker else 1) * dated.get(slot, 1)
        return best(worth)

    def with_the_newest(self, ranked: Sequence[int], matches: Scores) -> list[int]:
        """Before each of the best goes the newest text that matches as well, since it may be a change."""
        traits_at, leaders = self._shelf.traits_at, []
        for slot in ranked[:_EQUALS_OF]:
            if slot in matches and not self._dates:
                level, own = matches[slot] * 0.999, traits_at(slot)
                rivals = ((traits_at(other), other) for other, total in matches.items() if total >= level)
                alike = (
                    (each.day, each.quarter, other)
                    for each, other in rivals
                    if (each.speaker, each.flags & BY_ASSISTANT) == (own.speaker, own.flags & BY_ASSISTANT)
                )
                leaders.append(max(alike)[-1])
            leaders.append(slot)
        return list(dict.fromkeys([*leaders, *ranked]))

    def _spread(self, scores: Scores, lenders: int) -> Scores:
        leading = best(self.with_priors(scores))[: lenders * 4]
        spread = defaultdict(float, {slot: scores[slot] for slot in leading})
        flags, continues = self._flags, continuations_in(self._shelf.traits)
        has_lent = set()
        for slot in leading[:lenders]:
            score = scores[slot]
            first = later = earlier = continues.rfind(0, 0, slot + 1)
            if continues[slot + 1]:
                spread[slot + 1] += _NEXT_PASSAGE * score
            if continues[slot]:
                spread[slot - 1] += _PREVIOUS_PASSAGE * score
            # A long message lends once, however many of its passages match.
            if first in has_lent:
                continue
            has_lent.add(first)
            if first != slot:
                spread[first] += _OPENING * score
            if flags[slot] & _A_LONG_REPLY == _A_LONG_REPLY:
                spread[continues.rfind(0, 0, first)] += _REPLY_TO_ITS_QUESTION * score
                continue
            for share in _LATER:
                later = continues.find(0, later + 1)
                spread[later] += share * score
            for share in _EARLIER:
                earlier = continues.rfind(0, 0, earlier)
                spread[earlier] += share * score
        return spread

    def _add_to_matches(self, matches: Scores, weighted: Iterable[tuple[Postings, float]]) -> None:
        start_of = self._shelf.start_of
        wanted = defaultdict(set)
        for slot in matches:
            block_id = self._shelf.block_at(slot).id
            wanted[block_id].add(slot - start_of[block_id])
        for postings, weight in weighted:
            for block_id, packed in postings:
                if block_id in wanted:
                    for offset in wanted[block_id].intersection(array("H", packed)):
                        matches[start_of[block_id] + offset] += weight

    def _dated(self, spread: Scores) -> Scores:
        """Adds what was said on the days named to `spread`, and returns the factors of all said near them."""
        days = days_in(self._shelf.traits)
        # In some zone, a day of UTC holds hours of the day before or after.
        near = {
            day for day in set(days) - {0} if any(_is_near(date_of(day), each, 1) for each in self._dates)
        }
        if not near:
            return {}
        traits = self._shelf.traits

        @cache
        def factor(day: int, quarter: int) -> float:
            return _day_factor(date_of(day, quarter, self._zone), self._dates)

        factors = {
            slot: factor(day, traits[slot * TRAITS.size + 12]) for slot, day in enumerate(days) if day in near
        }
        for slot in best(self.with_priors(factors))[:_DATED]:
            if factors[slot] > 1:
                spread[slot] += _SAID_THEN
        return factors


_A_LONG_REPLY = BY_ASSISTANT | IS_PART


def _priors(of_the_assistant: bool, for_advice: bool) -> list[float]:
    """By a passage's flags. What people ask about later is mostly what they said, not what they were told."""
    long_reply = _LONG_REPLY_ASKED_FOR if of_the_assistant else _LONG_REPLY
    return [
        (long_reply if flags & _A_LONG_REPLY == _A_LONG_REPLY else 1)
        * (_LATER_PART if flags & IS_LATER_PART else 1)
        * (_WISH_FOR_ADVICE if for_advice and flags & WISH else 1)
        for flags in range(2 * WISH)
    ]


def _is_near(day: date, named: Days, margin: int = 0) -> bool:
    # People tell of a thing for some days after it, and plan it for a few before.
    return named.holds(day, before=margin + 3 * named.is_one_day, after=margin + 7)


def _day_factor(day: date, dates: Collection[Days]) -> float:
    factors = (
        (_ON_THE_DAY if named.holds(day) else _NEAR_THE_DAY)
        if (named.last - named.first).days < 7
        else _IN_THE_PERIOD
        for named in dates
        if _is_near(day, named)
    )
    return max(factors, default=1)


def best(scores: Scores) -> list[int]:
    """Highest first, and of equals the later slot, since what was said last is likeliest still true."""
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)


def scaled(scores: Scores) -> Scores:
    top = max(scores.values(), default=0)
    return {slot: score / top for slot, score in scores.items()} if top > 0 else {}


def add(scores: Scores, more: Scores, share: float) -> None:
    for slot, score in more.items():
        scores[slot] = scores.get(slot, 0) + share * score
