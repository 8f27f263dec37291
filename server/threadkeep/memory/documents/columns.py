"""Puts two columns of prose in order where a PDF draws them line by line across the page.

Most programs draw one column and then the other, and a table row by row. That order is left as it is.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from statistics import median
from typing import NamedTuple

_LEAST_ROWS = 4
# In heights of a line.
_PROSE_WIDTH = 10
_GUTTER_WIDTH = 0.8
_FULL_SHARE = 0.7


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
    if rows >= _LEAST_ROWS and _is_prose(lefts) and _is_prose(rights):
        return end, lefts + rights
    return max(end, start + 1), []


def _gaps(line: Line) -> list[tuple[float, float]]:
    return [(a.right, b.left) for a, b in pairwise(line) if b.left - a.right >= _GUTTER_WIDTH * a.height]


def _is_prose(lines: Sequence[Line]) -> bool:
    """Its lines are long and mostly go on in mid-sentence, as the cells of a table do not."""
    left, right = min(line[0].left for line in lines), max(line[-1].right for line in lines)
    height = median(line[0].height for line in lines)

    def runs_on(line: Line, following: Line) -> bool:
        first = following[0].text[0]
        if unicodedata.category(first) == "Lo":  # A script with no capitals, whose lines are filled.
            return line[-1].right > right - 2 * height and not _gaps(line)
        return first.islower() and line[-1].right - left > _FULL_SHARE * (right - left)

    return right - left >= _PROSE_WIDTH * height and 2 * sum(starmap(runs_on, pairwise(lines))) >= len(lines)
