"""Which of the offered quotations go into a prompt, and what they cost."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import date, tzinfo
from functools import cache

from threadkeep.context import layout
from threadkeep.context.history import Quotation, day_of
from threadkeep.context.layout import documents
from threadkeep.objects import RecalledMessage, RecalledPassage, Statement
from threadkeep.text.tokens import TokenCounter

_SEPARATOR_TOKENS = 2
_CUT_TOKENS = 3
_SHORTEST_CUT_TOKENS = 16
_LONGEST_WORD_CHARS = 20
_A_WEDNESDAY = date(2000, 10, 25)


def absent(
    offered: Sequence[Quotation],
    conversation_id: str | None,
    present: Collection[int],
    left_out: Sequence[Statement],
) -> list[Quotation]:
    """Without the messages that are `present`, or that a person corrected in a statement that is left out."""
    corrected = layout.corrected_messages(left_out)
    kept = []
    for quotation in offered:
        seq = quotation.seq_in(conversation_id)
        if seq in present or seq in corrected:
            continue
        if not quotation.successors:
            kept.append(quotation)
        elif not any(each.seq_in(conversation_id) in corrected for each in quotation.successors):
            needed = [each for each in quotation.successors if each.seq_in(conversation_id) not in present]
            kept.append(replace(quotation, successors=needed))
    return kept


def pack(
    offered: Sequence[Quotation], limit: int, count: TokenCounter, zone: tzinfo | None
) -> tuple[list[Quotation], int]:
    """Takes quotations in order, passing over those that do not fit. Returns them with their cost."""
    used = count(layout.quotations_block([Quotation(RecalledPassage(passage=0), "")]))
    tokens_in = cache(count)
    heading = count(layout.day_heading(_A_WEDNESDAY)) + 1
    packed: list[Quotation] = []
    # The passages, messages and days that are paid for.
    held: set[object] = set()

    def take(group: Sequence[Quotation]) -> bool:
        nonlocal used
        new, keys, cost = [], set[object](), 0
        for each in group:
            source = each.source
            if isinstance(source, RecalledMessage) and each.created_at:
                message, day = (source.conversation_id, source.seq), day_of(each.created_at, zone)
                if (message, source.span) in held:
                    continue
                label = (
                    tokens_in(f"{each.label} (excerpt)" if source.span else each.label) + _SEPARATOR_TOKENS
                )
                cost += _CUT_TOKENS if message in held else label
                cost += 0 if day in held or day in keys else heading
                keys |= {(message, source.span), message, day}
            else:
                cost += tokens_in(each.label) + tokens_in("[, page 100]") + _SEPARATOR_TOKENS
            cost += count(each.text, stop_after=limit - used) if each.tokens is None else each.tokens
            new.append(each)
        if used + cost > limit:
            return False
        used += cost
        packed.extend(new)
        held.update(keys)
        return True

    for quotation in offered:
        # If both do not fit, what is still true goes in alone.
        if not take((*quotation.successors, quotation)) and quotation.successors:
            take(quotation.successors[-1:])
    return packed, used if packed else 0


def fit_passages(passages: Sequence[str], limit: int, count: TokenCounter) -> tuple[list[Quotation], int]:
    """A turn's passages that fit, and how many do not. The first of those is cut to what is left."""
    offered = [Quotation(RecalledPassage(passage=index), text) for index, text in enumerate(passages)]
    kept, used = pack(offered, limit, count, None)
    if len(kept) == len(offered):
        return kept, 0
    limit -= count(documents.passages_line(len(passages))) + _SEPARATOR_TOKENS
    kept, used = pack(offered, limit, count, None)
    taken = {id(each) for each in kept}
    left_out = [index for index, each in enumerate(offered) if id(each) not in taken]
    first = left_out[0]
    frame = pack([*kept, replace(offered[first], text=documents.CUT_MARK)], limit, count, None)[1]
    room = limit - frame if frame > used else 0
    if room >= _SHORTEST_CUT_TOKENS:
        text = passages[first]
        end = bisect_right(range(1, len(text)), room, key=lambda end: count(text[:end], stop_after=room))
        end = max(text.rfind(" ", max(0, end - _LONGEST_WORD_CHARS), end + 1), 0) or end
        tokens = min(room, count(text[:end])) + count(documents.CUT_MARK)
        kept.insert(
            first, Quotation(RecalledPassage(passage=first, span=(0, end)), text[:end], tokens=tokens)
        )
    return kept, len(left_out)


def joined(quotations: Sequence[Quotation]) -> list[Quotation]:
    """Makes one of the parts of a message that touch. It stands where the first of them stood."""
    kept, parts = {}, []
    for index, each in enumerate(quotations):
        if isinstance(source := each.source, RecalledMessage) and source.span:
            parts.append((source.conversation_id, source.seq, *source.span, index))
        else:
            kept[index] = each
    if not parts:
        return list(quotations)
    runs: list[tuple[str, int, int, list[int]]] = []
    previous_end = None
    for conversation_id, seq, start, end, index in sorted(parts):
        if (conversation_id, seq, start) != previous_end:
            runs.append((conversation_id, seq, start, []))
        runs[-1][-1].append(index)
        previous_end = conversation_id, seq, end
    for conversation_id, seq, start, indexes in runs:
        first, text, span = quotations[min(indexes)], "".join(quotations[n].text for n in indexes), None
        if len(text) != first.whole_chars:
            text = text.rstrip()
            span = start, start + len(text)
        source = RecalledMessage(conversation_id=conversation_id, seq=seq, span=span)
        kept[min(indexes)] = replace(first, source=source, text=text, tokens=None)
    return [kept[index] for index in sorted(kept)]
