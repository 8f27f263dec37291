"""Puts two columns of prose in order where a PDF draws them line by line across the page.

Most programs draw one column and then the other, and a table row by row. That order is left as it is.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

_LEAST_ROWS = 4
# In heights of a line. A table's cells are mostly shorter than this, and prose fills its column.
_PROSE_WIDTH = 10
_GUTTER_WIDTH = 0.8
_FULL_SHARE = 0.5


class Word(NamedTuple):
    text: str
    left: float
    right: float
    height: float


Line = Sequence[Word]


def in_reading_order(lines: Sequence[Line]) -> Iterator[str]:
    start = 0
    while start < len(lines):
        end, columns = _columns_from(lines, start)
        for line in columns or lines[start:end]:
            yield " ".join(word.text for word in line)
        start = end


def _columns_from(lines: Sequence[Line], start: int) -> tuple[int, list[Line]]:
    """Where the lines that share this one's gutter end and, if they are prose, their halves in order."""
    if len(gaps := _gaps(lines[start])) != 1:
        return start + 1, []
    (low, high), end, rows = gaps[0], start, 0
    lefts: list[Line] = []
    rights: list[Line] = []
    for line in lines[start:]:
        left = [word for word in line if word.right < high]
        right = line[len(left) :]
        narrowed = max([low, *(word.right for word in left)]), min([high, *(word.left for word in right)])
        if narrowed[1] - narrowed[0] < _GUTTER_WIDTH * line[0].height or list(line[: len(left)]) != left:
            break
        (low, high), end, rows = narrowed, end + 1, rows + bool(left and right)
        lefts += [left] if left else []
        rights += [right] if right else []
    if rows >= _LEAST_ROWS and _is_prose(lefts, high) and _is_prose(rights, -math.inf):
        return end, lefts + rights
    return max(end, start + 1), []


def _gaps(line: Line) -> list[tuple[float, float]]:
    return [(a.right, b.left) for a, b in pairwise(line) if b.left - a.right >= _GUTTER_WIDTH * a.height]


def _is_prose(lines: Sequence[Line], edge: float) -> bool:
    width = median(line[-1].right - line[0].left for line in lines)
    column = max(edge, *(line[-1].right for line in lines)) - min(line[0].left for line in lines)
    is_wide = width >= _PROSE_WIDTH * median(line[0].height for line in lines)
    return (
        is_wide
        and width >= _FULL_SHARE * column
        and 2 * sum(bool(_gaps(line)) for line in lines) < len(lines)
    )
