"""Which documents a prompt holds whole, which it names, and how much it shows of one that is asked about."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from threadkeep.context.attachments import Attached, Attachment
from threadkeep.context.layout import documents as wording
from threadkeep.text.tokens import MESSAGE_OVERHEAD, TokenCounter

WHOLE_SHARE = 1 / 3
_NAMES_SHARE = 1 / 8
_LEAST_FOR_NAMES = 100
_MAX_NAMES = 200
_PAGE_MARK_TOKENS = 6


def whole_tokens(documents: Sequence[Attachment], count: TokenCounter) -> int:
    """What these cost together, if shown whole."""
    sizes = (count(wording.fenced(each)) if each.tokens is None else each.tokens for each in documents)
    return sum(map(count, wording.WHOLE_FRAME)) + sum(size + 1 for size in sizes) if documents else 0


def attach(
    documents: Sequence[Attachment], count: TokenCounter, *, room: int, for_pinned: int, most: int
) -> tuple[Attached, int]:
    """The choice and its size, which is at most `most`. A document that does not fit is only named.

    The oldest have the first claim, so that a new one never pushes a résumé out.
    """
    if not documents:
        return Attached(), 0
    most -= MESSAGE_OVERHEAD
    frame = sum(map(count, wording.WHOLE_FRAME))
    whole: set[str] = set()
    used = 0

    def take(pinned: bool | None, limit: int) -> None:
        nonlocal used
        for each in documents:
            if each.pinned is pinned and each.is_whole:
                more = whole_tokens([each], count) - frame * bool(whole)
                if used + more <= min(limit, most):
                    whole.add(each.id)
                    used += more

    take(True, for_pinned)
    take(None, (used or frame) + int((room - used) * WHOLE_SHARE))

    others = [each for each in documents if each.id not in whole]
    limit = min(most - used - 1, max(_LEAST_FOR_NAMES, int(room * _NAMES_SHARE)))

    def size(number: int) -> int:
        return count(wording.names_block(others[len(others) - number :], len(others) - number))

    named = min(len(others), _MAX_NAMES)
    if size(named) > limit:
        named = bisect_right(range(named), limit, key=size) - 1
    shown = [each for each in documents if each.id in whole]
    if named < 0 or not others:
        return Attached(shown), used and used + MESSAGE_OVERHEAD
    unnamed = len(others) - named
    return Attached(shown, others[unnamed:], unnamed), used + size(named) + 1 + MESSAGE_OVERHEAD


def read_within(
    wanted: Sequence[Attachment], limit: int, count: TokenCounter
) -> tuple[list[Attachment], int]:
    """As much of each one's opening as fits, and the cost. What a short one leaves, longer ones get."""
    used = count(wording.READING_INTRO) + 2
    read = {}
    for index, document in enumerate(sorted(wanted, key=lambda each: each.passages)):
        share = (limit - used) // (len(wanted) - index)
        frame = count(wording.fenced(replace(document, opening=()))) + 1
        note = count(wording.cut_line(document)) + _PAGE_MARK_TOKENS
        totals, page = [frame], None
        for passage in document.opening:
            if totals[-1] > share:
                break
            mark = _PAGE_MARK_TOKENS if passage.page != page and document.pages > 1 else 0
            totals.append(totals[-1] + count(passage.text) + count(passage.gap) + mark)
            page = passage.page
        if document.is_whole and totals[-1] <= share:
            read[document.id], used = document, used + totals[-1]
        elif note <= share:
            number = max(0, bisect_right(totals, share - note) - 1)
            read[document.id] = replace(document, opening=document.opening[:number])
            used += note + (totals[number] if number else 0)
    return [read[each.id] for each in wanted if each.id in read], used if read else 0
