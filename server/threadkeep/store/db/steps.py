"""How much one transaction of a long job may write, and the pauses that let other writers in."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

STEP_ROWS, STEP_BYTES = 500, 1_000_000
STEP_TERMS = 6000
"""Rows of the text index, which are a few bytes each."""

_RUN_SECONDS, _PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.015, 0.006, 0.05


def in_steps(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Lists within both bounds. An item that is over the bound on bytes goes alone."""
    step: list[T] = []
    held = 0
    for item in items:
        weight = size(item)
        if step and (len(step) == STEP_ROWS or held + weight > STEP_BYTES):
            yield step
            step, held = [], 0
        step.append(item)
        held += weight
    if step:
        yield step


def size_of(value: object) -> int:
    """About the bytes that a row, or a value in one, takes."""
    if isinstance(value, str):
        return len(value) if value.isascii() else len(value.encode(errors="replace"))
    if isinstance(value, dict):
        return sum(map(size_of, filter(None, value.values())))
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    return len(value) if isinstance(value, bytes) else 8


class Pacer:
    """One step at a time, of all a process's jobs, so that a turn waits behind one at most.

    Another process can only poll for SQLite's lock, and would never find it free between steps that
    follow each other at once. And a turn writes several times, so while this process has other writes,
    jobs rest for as long as they ran: all of a turn then fits in one pause.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._run_began = self._last_ended = self._last_wanted = 0.0

    def note_other_write(self) -> None:
        self._last_wanted = time.monotonic()

    @contextmanager
    def turn(self) -> Iterator[None]:
        with self._lock:
            rested, ran = time.monotonic() - self._last_ended, self._last_ended - self._run_began
            if rested >= _PAUSE_SECONDS or ran >= _RUN_SECONDS:
                is_wanted = self._last_wanted > self._run_began
                pause = min(ran, _LONGEST_PAUSE_SECONDS) if is_wanted else _PAUSE_SECONDS
                time.sleep(max(pause - rested, 0))
                self._run_began = time.monotonic()
            try:
                yield
            finally:
                self._last_ended = time.monotonic()
