"""A reply whose beginning the caller gave.

Few providers take a prompt that ends in the assistant's words. So the model is asked to repeat the last of
them and go on, which also settles the space at the seam, and what it repeats is dropped.
"""

import re

from threadkeep.text.tokens import TokenCounter

_CUE_CHARS = 40
_MOST_REPEATED = 400


def cue_of(begun: str) -> str:
    """The last few words."""
    text = begun.strip()
    if len(text) <= _CUE_CHARS:
        return text
    return re.sub(r"^\S*\s+", "", text[-_CUE_CHARS:])


def chars_within(begun: str, tokens: int, count: TokenCounter) -> int:
    """How much of its end can be shown."""
    chars = min(len(begun), max(tokens, 1) * 8)
    while chars > _CUE_CHARS and count(begun[-chars:], stop_after=tokens) > tokens:
        chars = chars * 3 // 4
    return chars


class Seam:
    """Passes on what a model adds to the beginning. Text is held back while it may be a repetition."""

    def __init__(self, begun: str) -> None:
        text = begun.strip()
        end = text[-_MOST_REPEATED:]
        # A model may repeat more or fewer words than it was asked to.
        from_a_word = (end[word.start() :] for word in re.finditer(r"(?<=\s)\S", end))
        self._echoes = sorted({text, cue_of(text), *from_a_word}, key=len, reverse=True)
        self._space = begun[len(begun.rstrip()) :]
        self._held = ""
        self._is_past = False

    def feed(self, piece: str) -> str:
        if self._is_past:
            return piece
        self._held += piece
        said = self._held.lstrip()
        if any((echo + self._space).startswith(said) for echo in self._echoes):
            return ""
        return self.finish()

    def finish(self) -> str:
        held, self._held, self._is_past = self._held, "", True
        said = held.lstrip()
        echo = next((each for each in self._echoes if said.startswith(each)), None)
        return held if echo is None else said[len(echo) :].removeprefix(self._space)
