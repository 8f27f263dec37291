"""Divides a long message into passages, which are searched and quoted one by one."""

from threadkeep.text.sentences import sentence_spans

WHOLE_CHARS = 600
"""A message up to this long is one passage."""
_PASSAGE_CHARS = 250
_SHORTEST_CHARS = 80
_LONGEST_SENTENCE_CHARS = 1000
_MAX_PASSAGES = 10_000
_SENTENCE_ENDS = ".!?…。！？；\"'”’」』)）"


def passage_starts(text: str) -> list[int]:
    """The first is 0, and each passage runs up to the next, so that neighbours can be quoted as one."""
    starts = [0]
    if len(text) <= WHOLE_CHARS:
        return starts
    shortest = max(_SHORTEST_CHARS, len(text) // _MAX_PASSAGES)
    previous_end = 0
    for start, end in sentence_spans(text):
        if end - starts[-1] <= _PASSAGE_CHARS and start - previous_end < 2:
            previous_end = end
            continue
        between = text[previous_end:start]
        # A very long sentence comes in pieces, which make little sense apart.
        is_over = "\n" in between or text[previous_end - 1] in _SENTENCE_ENDS
        most = _PASSAGE_CHARS if is_over else _LONGEST_SENTENCE_CHARS
        is_full = end - starts[-1] > most or between.count("\n") > 1
        if is_full and previous_end - starts[-1] >= shortest:
            # A line keeps its indentation and its list mark.
            starts.append(previous_end + between.rindex("\n") + 1 if "\n" in between else start)
        previous_end = end
    return starts


def passages_of(text: str) -> list[tuple[int, str]]:
    """Each passage's start and text."""
    starts = passage_starts(text)
    return [(start, text[start:end]) for start, end in zip(starts, [*starts[1:], None], strict=True)]
