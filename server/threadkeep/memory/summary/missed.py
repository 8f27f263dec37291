"""The sentences that a fold left out although they look as if they mattered."""

import heapq
from collections import defaultdict
from collections.abc import Sequence

from threadkeep.memory.summary.citations import SourceIndex
from threadkeep.objects import Statement
from threadkeep.text.sayings import wording_of
from threadkeep.text.wording import Wording

MAX_MISSED = 30


def missed_sentences(index: SourceIndex, statements: Sequence[Statement]) -> list[tuple[int, int, int]]:
    """Sentences with a name or number that no statement took up. Of too many, personal ones come first."""
    wordings = [wording_of(statement.text) for statement in statements]
    holders: dict[str, list[Wording]] = defaultdict(list)
    for wording in wordings:
        for key in wording.keys:
            holders[key].append(wording)
    missed = []
    for source in index.sources:
        for start, end, said in source.sentences:
            lost = sum(
                name.isdisjoint(index.speakers) and holders.keys().isdisjoint(name) for name in said.names
            )
            for number in said.numbers:
                # The same number in a statement about something else does not count.
                takers = (wording for key in number for wording in holders.get(key, ()))
                lost += not any(not said.substance or said.words_in(wording.keys) for wording in takers)
            if lost:
                missed.append((not said.first_person, -min(lost, 3), (source.number, start, end)))
    return sorted(span for *_, span in heapq.nsmallest(MAX_MISSED, missed))
