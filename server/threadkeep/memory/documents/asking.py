"""Decides which documents a turn should read from the start, since a search for its words would not do."""

from collections.abc import Sequence
from typing import NamedTuple

from threadkeep.context.attachments import Attachment
from threadkeep.context.history import HistoryMessage
from threadkeep.text.references import Reference

_MAX_READ = 8


class Asked(NamedTuple):
    documents: Sequence[Attachment] = ()
    has_subject: bool = False
    """Whether what a search found in them is worth keeping too."""


def asked_about(
    said: Reference | None,
    documents: Sequence[Attachment],
    earlier: Sequence[HistoryMessage],
    *,
    whole: set[str],
    found: set[str],
) -> Asked:
    """`said` is None for a turn with no message.

    `whole` are the ids of those that the prompt holds anyway; `found`, of those that a search hit.
    """

    def unseen(meant: Sequence[Attachment]) -> list[Attachment]:
        return [each for each in meant if each.id not in whole][-_MAX_READ:]

    def unless_searched_only(meant: Sequence[Attachment]) -> list[Attachment]:
        return unseen([each for each in meant if each.pinned is not False])

    if said is None:
        return Asked(unless_searched_only(documents))
    new = _just_attached(documents, earlier)
    meant = [documents[index] for index in said.named] or new or documents
    finds_nothing = found.isdisjoint(each.id for each in meant)
    if said.mentions or (new and said.points):
        is_wanted = said.on_the_whole or not said.subject or (said.asks and finds_nothing)
    else:
        is_wanted = said.on_the_whole and (bool(new) or not said.subject)
    if is_wanted:
        return Asked(unseen(meant), bool(said.subject))
    return Asked(unless_searched_only(new) if found.isdisjoint(each.id for each in new) else (), True)


def _just_attached(documents: Sequence[Attachment], earlier: Sequence[HistoryMessage]) -> list[Attachment]:
    """Since the user last spoke."""
    last = next((each for each in reversed(earlier) if each.role == "user"), None)
    if last is None and earlier and earlier[0].seq > 1:
        last = earlier[0]
    since = last and last.created_at
    return [each for each in documents if not (since and each.created_at) or each.created_at > since]
