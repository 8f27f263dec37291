"""Turns what a model streams into text that can be shown and stored."""

import re
from typing import Literal

from threadkeep.objects import storable

_OPEN, _CLOSE = "<think>", "</think>"
_END_OF_TURN = "<end_of_turn>"
_LONGEST_ENDING = 2 * len(_END_OF_TURN)
_CLOSE_ON_ITS_OWN_LINE = re.compile(rf"^{_CLOSE}$", re.MULTILINE)


class ReplyText:
    """Drops a leading `<think>` block and Gemma's closing marker, and rejoins surrogate pairs.

    Any of them can be split across pieces, so the end of a piece is held back while it is in doubt.
    """

    def __init__(self, model: str) -> None:
        self._is_gemma = "gemma" in model.lower()
        self._state: Literal["opening", "thinking", "answering"] = "opening"
        self._has_thought = False
        self._held = ""

    @property
    def is_thinking(self) -> bool:
        return self._state == "thinking"

    def feed(self, piece: str) -> str:
        text, self._held = self._held + piece, ""
        if not (text := self._after_thinking(text)):
            return ""
        certain = self._certain_length(text)
        text, self._held = text[:certain], text[certain:]
        if text.isascii() and "\0" not in text:
            return text
        return mended(text)

    def finish(self) -> str:
        if self.is_thinking or (self._is_gemma and self._held.rstrip() == _END_OF_TURN):
            return ""
        return storable(self._held)

    def _after_thinking(self, text: str) -> str:
        while self._state != "answering":
            if self._state == "thinking":
                _, closed, rest = text.partition(_CLOSE)
                if not closed:
                    self._held = text[-len(_CLOSE) :]
                    return ""
                self._state, self._has_thought, text = "opening", True, rest
            start = text.lstrip()
            if start.startswith((_OPEN, _CLOSE)):
                self._state = "thinking"
            elif _OPEN.startswith(start) or _CLOSE.startswith(start):
                self._held = start
                return ""
            else:
                self._state, text = "answering", start if self._has_thought else text
        return text

    def _certain_length(self, text: str) -> int:
        if "\ud800" <= text[-1] <= "\udbff":
            return len(text) - 1
        if self._is_gemma and (start := text.rfind("<", -_LONGEST_ENDING)) >= 0:
            ending = text[start:]
            if _END_OF_TURN.startswith(ending) or ending.rstrip() == _END_OF_TURN:
                return start
        return len(text)


def mended(text: str) -> str:
    """Storable, with the surrogate pairs that came in two pieces made whole."""
    return storable(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def without_unopened_thinking(text: str) -> str:
    """Some templates put `<think>` in the prompt, so only a whole answer shows where the thinking ends."""
    closed = _CLOSE_ON_ITS_OWN_LINE.search(text)
    if not closed or _OPEN in text[: closed.start()]:
        return text
    return text[closed.end() :].lstrip()
