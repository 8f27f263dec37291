"""Divides what a report reads into pieces that each fit a request."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from threadkeep.memory.reports.prompts import escaped, heading_of, line_of
from threadkeep.store.reports.sources import Said, Source
from threadkeep.text.sentences import cut_length
from threadkeep.text.tokens import TokenCounter

_LONGEST_NAME_CHARS = 40
_MOST_CHARS_A_TOKEN = 8


def divide(sources: Iterable[Source], room: int, count: TokenCounter) -> Iterator[list[Source]]:
    """Every word is in exactly one piece. A question stays with its answer where there is room."""
    piece: list[tuple[Source, int]] = []
    used = 0
    for source, size in (part for whole in sources for part in _parts(whole, room // 2, count)):
        if piece and used + _cost(source, size, piece[-1][0], count) > room:
            last = piece[-1][0]
            asked = [piece.pop()] if isinstance(last, Said) and last.role == "assistant" and piece[1:] else []
            yield [each for each, _ in piece]
            piece, used = asked, sum(size for _, size in asked)
        used += _cost(source, size, piece[-1][0] if piece else None, count)
        piece.append((source, size))
    if piece:
        yield [each for each, _ in piece]


def _cost(source: Source, size: int, previous: Source | None, count: TokenCounter) -> int:
    is_under_its_heading = previous and heading_of(previous) == heading_of(source)
    return size - count(heading_of(source)) if is_under_its_heading else size


def _parts(source: Source, most: int, count: TokenCounter) -> Iterator[tuple[Source, int]]:
    """Each with its size, heading included."""
    if source.name:
        source = replace(source, name=" ".join(source.name.split())[:_LONGEST_NAME_CHARS])
    text, start = source.text, 0
    while start < len(text):
        chars = min(len(text) - start, most * _MOST_CHARS_A_TOKEN)
        while True:
            length = cut_length(text[start : start + chars + 1], chars)
            part = replace(source, text=text[start : start + length])
            size = count(escaped(f"{heading_of(part)}\n{line_of(part)}\n")) + 1
            if size <= most or length == 1:
                break
            chars = max(1, min(length - 1, length * most // size))
        yield part, size
        start += length
