"""The sentences that a version lists as missed. They are stored as places in their messages."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, Row

from threadkeep.objects import MissedSentence, Statement
from threadkeep.store.summaries.corrections import texts_of
from threadkeep.text.sayings import share_in, wording_of, words_of

_LEAST_SHARE = 0.5


def missed_in(connection: Connection, version: Row[Any]) -> list[MissedSentence]:
    spans = version.missed or []
    texts = texts_of(connection, version.conversation_id, {seq for seq, _, _ in spans})
    return [MissedSentence(seq=seq, text=texts.get(seq, "")[start:end]) for seq, start, end in spans]


def still_missed(
    connection: Connection, version: Row[Any] | None, written: Iterable[Statement]
) -> list[tuple[int, int, int]]:
    """A statement takes up each sentence that it holds whole, or else the closest one that it cites."""
    if version is None:
        return []
    missed = dict(enumerate(missed_in(connection, version)))
    taken = set()
    for statement in written:
        keys = wording_of(statement.text).keys
        shares = {place: share_in(words_of(wording_of(each.text)), keys) for place, each in missed.items()}
        close = [
            place
            for place, each in missed.items()
            if each.seq in statement.sources and shares[place] >= _LEAST_SHARE
        ]
        whole = [place for place, share in shares.items() if share == 1]
        taken.update(whole or sorted(close, key=shares.__getitem__)[-1:])
    return [version.missed[place] for place in missed if place not in taken]
