"""Which of a profile goes into a prompt first, when not all of it fits."""

from collections.abc import Sequence

from threadkeep.memory.profile.picking import surely_lasts
from threadkeep.memory.summary.worth import VITAL, worths
from threadkeep.objects import Statement
from threadkeep.text.memo import memoized

# So that what was said a moment ago has a place even beside a full profile.
_NEWEST = 4


def most_important_first(statements: Sequence[Statement], unread: Sequence[Statement]) -> Sequence[Statement]:
    """`unread` is newest first."""
    return _ranked(tuple(statements), tuple(unread))


@memoized(256)
def _ranked(statements: tuple[Statement, ...], unread: tuple[Statement, ...]) -> Sequence[Statement]:
    first_of = {each.text: each for each in reversed((*statements, *unread))}
    fresh = [each for each in unread if first_of[each.text] is each]
    values = worths([*statements, *fresh])
    newest = {each.id for each in fresh[:_NEWEST]}

    def rank(each: Statement) -> tuple[bool, ...]:
        is_vital = each.locked or each.standing or values[each.id] >= VITAL
        return is_vital, each.id in newest, surely_lasts(each.text)

    return sorted([*fresh, *sorted(statements, key=lambda each: -values[each.id])], key=rank, reverse=True)
