"""Inclusive ranges of `seq`, as receipts list them."""

from collections.abc import Iterable

from threadkeep.objects import SeqRange


def runs(seqs: Iterable[int]) -> list[SeqRange]:
    """The unbroken runs in ascending numbers."""
    found: list[SeqRange] = []
    for seq in seqs:
        if found and found[-1][1] == seq - 1:
            found[-1] = (found[-1][0], seq)
        else:
            found.append((seq, seq))
    return found


def without(first: int, last: int, holes: Iterable[SeqRange]) -> list[SeqRange]:
    """What is left of `first` to `last` once the holes, which may overlap, are taken out."""
    left = []
    for start, end in sorted(holes):
        if first < start:
            left.append((first, min(start - 1, last)))
        first = max(first, end + 1)
    left.append((first, last))
    return [(start, end) for start, end in left if start <= end]


def contains(ranges: Iterable[SeqRange], seq: int) -> bool:
    return any(first <= seq <= last for first, last in ranges)
