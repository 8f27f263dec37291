"""Ranks passages by what the index knows of them, without reading any. No I/O.

The weights were set with `benchmarks/recall.py`. None is sharp: halving or doubling one costs little.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import tzinfo
from functools import cache
from itertools import islice

from threadkeep.memory.recall.dating import Dated
from threadkeep.memory.recall.question import Question
from threadkeep.memory.recall.shelf import Shelf
from threadkeep.store.search.packing import (
    ASKS,
    BY_ASSISTANT,
    IS_LATER_PART,
    IS_PART,
    SIZE_BYTES,
    WISH,
    days_in,
    quarters_in,
    speakers_in,
)
from threadkeep.store.search.postings import Postings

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
_SAID_THEN = 0.1
_LENDERS = 40
_KEPT_PER_LENDER = 3
_SCANNED_POSTINGS = 2000
_MATCHES = 100
_DATED = 300
_EQUALS_OF = 3
_WISHES = 6
_WORTH = [(length + 16) ** -0.2 for length in SIZE_BYTES]


class Ranking:
    def __init__(self, shelf: Shelf, question: Question, zone: tzinfo | None) -> None:
        self._shelf = shelf
        self._dates = question.dates
        self._flags = shelf.flags
        self._priors = _priors(question.of_the_assistant, question.for_advice)
        self._dated = Dated(shelf, question.dates, zone) if question.dates else None

    def match(self, weighted: Iterable[tuple[Postings, float]]) -> Scores:
        """For the best matches, the summed weights of the terms that each holds.

        The rarest terms find the matches. Once their postings pass a limit, commoner terms are only looked
        up for the matches already found, which keeps the time nearly level as the history grows.
        """
        sums: Scores = {}
        allowance = _SCANNED_POSTINGS
        common = []
        for postings, weight in sorted(weighted, key=lambda term: term[0].occurrences):
            if not postings.occurrences:
                continue
            if sums and postings.occurrences > allowance:
                common.append((postings, weight))
                continue
            holders = dict.fromkeys(self._shelf.slots(postings, allowance), weight)
            for slot in holders.keys() & sums.keys():
                holders[slot] += sums[slot]
            sums |= holders
            allowance -= postings.occurrences
        leading = best(self.with_priors(sums), _MATCHES * (2 if common else 1))
        matches = {slot: sums[slot] for slot in leading}
        if common:
            self._add_to_matches(matches, common)
        return matches

    def with_priors(self, scores: Scores) -> Scores:
        """Without the slots that may not be returned."""
        priors, flags, sizes, dated = self._priors, self._flags, self._shelf.sizes, self._dated
        worth = {slot: score * priors[flags[slot]] for slot, score in scores.items() if sizes[slot]}
        return {slot: each * dated.factor(slot) for slot, each in worth.items()} if dated else worth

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
        dated = self._dated
        for slot in (
            best(self.with_priors(dict.fromkeys(dated.nearest(_SCANNED_POSTINGS), 1)), _DATED)
            if dated
            else ()
        ):
            spread[slot] += _SAID_THEN
        priors, flags, sizes = self._priors, self._flags, self._shelf.sizes
        worth = {
            slot: score * priors[flags[slot]] * _WORTH[size] * (_ASKING if flags[slot] & ASKS else 1)
            for slot, score in spread.items()
            if (size := sizes[slot])
        }
        if speaker or dated:
            speakers = speakers_in(self._shelf.traits)
            for slot in worth:
                named = _SPEAKER_NAMED if speakers[slot] == speaker else 1
                worth[slot] *= named * dated.factor(slot) if dated else named
        return best(worth)

    def with_the_newest(self, ranked: Sequence[int], matches: Scores) -> list[int]:
        """Before each of the best goes the newest text that matches as well, since it may be a change."""
        traits, flags, leaders = self._shelf.traits, self._flags, []
        speakers, days, quarters = speakers_in(traits), days_in(traits), quarters_in(traits)
        for slot in ranked[:_EQUALS_OF]:
            if slot in matches and not self._dates:
                level, speaker, role = matches[slot] * 0.999, speakers[slot], flags[slot] & BY_ASSISTANT
                alike = [
                    (days[other], quarters[other], other)
                    for other, total in matches.items()
                    if total >= level and speakers[other] == speaker and flags[other] & BY_ASSISTANT == role
                ]
                leaders.append(max(alike)[-1])
            leaders.append(slot)
        return list(dict.fromkeys([*leaders, *ranked]))

    def with_wishes(self, ranked: Sequence[int]) -> list[int]:
        """Advice should suit the user's tastes, which seldom share a word with the request."""
        wishes = islice((slot for slot in ranked if self._flags[slot] & WISH), _WISHES)
        return list(dict.fromkeys([*ranked[:_WISHES], *wishes, *ranked]))

    def _spread(self, scores: Scores, lenders: int) -> Scores:
        leading = best(self.with_priors(scores), lenders * _KEPT_PER_LENDER)
        spread = defaultdict(float, {slot: scores[slot] for slot in leading})
        flags, continues = self._flags, self._shelf.continues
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
        wanted = defaultdict(list)
        for slot in matches:
            block_id = self._shelf.block_at(slot).id
            wanted[block_id].append(slot - start_of[block_id])
        for postings, weight in weighted:
            for block_id in wanted.keys() & postings.by_block.keys():
                held = memoryview(postings.by_block[block_id]).cast("H")
                for offset in wanted[block_id]:
                    if held[bisect_right(held, offset) - 1] == offset:
                        matches[start_of[block_id] + offset] += weight


_A_LONG_REPLY = BY_ASSISTANT | IS_PART


@cache
def _priors(of_the_assistant: bool, for_advice: bool) -> list[float]:
    """By a passage's flags. What people ask about later is mostly what they said, not what they were told."""
    long_reply = _LONG_REPLY_ASKED_FOR if of_the_assistant else _LONG_REPLY
    return [
        (long_reply if flags & _A_LONG_REPLY == _A_LONG_REPLY else 1)
        * (_LATER_PART if flags & IS_LATER_PART else 1)
        * (_WISH_FOR_ADVICE if for_advice and flags & WISH else 1)
        for flags in range(2 * WISH)
    ]


def best(scores: Scores, most: int | None = None) -> list[int]:
    """Highest first, and of equals the later slot, since what was said last is likeliest still true."""
    slots: Iterable[int] = scores
    if most and len(scores) > 2 * most:
        lowest = sorted(scores.values())[-most]
        slots = [slot for slot, score in scores.items() if score >= lowest]
    return sorted(sorted(slots, reverse=True), key=scores.__getitem__, reverse=True)[:most]


def scaled(scores: Scores) -> Scores:
    top = max(scores.values(), default=0)
    return {slot: score / top for slot, score in scores.items()} if top > 0 else {}


def add(scores: Scores, more: Scores, share: float) -> None:
    for slot, score in more.items():
        scores[slot] = scores.get(slot, 0) + share * score
