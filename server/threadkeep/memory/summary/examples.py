"""A fold's worked example. A small model answers in its example's language, so there are several."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from threadkeep.context.history import HistoryMessage
from threadkeep.text.words import unify

_SAMPLE_CHARS = 400
_HAN = re.compile("[\u4e00-\u9fff]")
_KANA = re.compile("[\u3041-\u30fa]")


@dataclass(frozen=True)
class Example:
    old: tuple[str, ...]
    said: tuple[str, ...]
    texts: tuple[str, ...]

    @property
    def messages(self) -> list[HistoryMessage]:
        return [
            HistoryMessage("user" if seq % 2 else "assistant", text, seq)
            for seq, text in enumerate(self.said, 41)
        ]

    @property
    def notes(self) -> list[tuple[int, str, str, list[str]]]:
        return [
            (seq, kind, text, replaces)
            for (seq, kind, replaces), text in zip(_NOTES, self.texts, strict=True)
        ]


_NOTES: tuple[tuple[int, str, list[str]], ...] = (
    (41, "fact", ["S2"]),
    (41, "fact", []),
    (42, "goal", []),
    (43, "decision", []),
)
_ENGLISH = Example(
    ("The user plays the cello.", "The choir has 14 singers."),
    (
        "Hi! The choir has grown to 19. My uncle Osric can't drive.",
        "Lovely! Choirs date from ancient Greece. I'll write you a rehearsal rota.",
        "Thanks. We settled on the Fauré for next Sunday.",
    ),
    (
        "The choir has 19 singers.",
        "The user's uncle Osric can't drive.",
        "The assistant will write a rehearsal rota.",
        "The user settled on the Fauré for next Sunday.",
    ),
)
_TRADITIONAL = Example(
    ("使用者會拉大提琴。", "合唱團有14人。"),
    (
        "嗨！合唱團變成19人了。我舅舅不會開車。",
        "真好！合唱起源於古希臘。我會幫你寫排練表。",
        "謝謝。我們決定下週日唱佛瑞的曲子。",
    ),
    ("合唱團有19人。", "使用者的舅舅不會開車。", "助理會寫排練表。", "使用者決定下週日唱佛瑞的曲子。"),
)
_SIMPLIFIED = Example(
    ("用户会拉大提琴。", "合唱团有14人。"),
    (
        "嗨！合唱团变成19人了。我舅舅不会开车。",
        "真好！合唱起源于古希腊。我会帮你写排练表。",
        "谢谢。我们决定下周日唱福雷的曲子。",
    ),
    ("合唱团有19人。", "用户的舅舅不会开车。", "助手会写排练表。", "用户决定下周日唱福雷的曲子。"),
)
EXAMPLE_TEXTS = frozenset(
    text for example in (_ENGLISH, _TRADITIONAL, _SIMPLIFIED) for text in example.old + example.texts
)


def example_for(messages: Sequence[HistoryMessage]) -> Example:
    """Judged by the first messages, so that it seldom changes as a batch grows."""
    sample = "".join(message.content[:_SAMPLE_CHARS] for message in messages[:3])
    han = "".join(_HAN.findall(sample))
    if len(han) * 4 <= len(sample) or _KANA.search(sample):
        return _ENGLISH
    return _SIMPLIFIED if unify(han) == han else _TRADITIONAL
