"""A statement's text taken apart: who is quoted, its clauses, and what must stay exact."""

import re
from collections.abc import Iterable, Sequence

from threadkeep.text import cues
from threadkeep.text.memo import memoized
from threadkeep.text.wording import Keys, Wording, read_wording
from threadkeep.text.words import unify

Span = tuple[int, int]

_LABEL = re.compile(r"([^:\s]{1,30}(?: [^:\sa-z][^:\s]{0,20}){0,2}): ")
_SHORTEST_CLAUSE_WORDS = 3
_ASCII_RUN = re.compile(r"[!-_a-~]{4,}")
_CODE_MARK = re.compile(
    r"\w_|_\w|\w[(\[][\w'\"]{1,80}(?<!\(s)|\w\*\*\w|://|\w@\w|\w[/\\][\w-]{1,80}[/\\.]\w|\w=\w"
)

wording_of = memoized(4096)(read_wording)
"""Most statements go through many folds unchanged. The result is shared, so it must not be altered."""


@memoized(4096)
def split_label(text: str) -> tuple[str, str]:
    """A quotation's speaker and words. A note has no speaker."""
    match = _LABEL.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def is_by_assistant(text: str) -> bool:
    label, words = split_label(text)
    return label == "assistant" if label else bool(cues.THE_ASSISTANT.match(unify(words)))


@memoized(2048)
def unified_in_place(text: str) -> str:
    """As `unify`, with each character where it was."""
    unified = unify(text)
    if len(unified) == len(text):
        return unified
    return "".join(new if len(new := unify(old)) == 1 else old for old in text)


def code_in(text: str) -> list[str]:
    """The pieces of code, paths, addresses and formulas, which no retelling may alter."""
    return [run.strip(".,;:!?\"'()") for run in _ASCII_RUN.findall(text) if _CODE_MARK.search(run)]


def is_joint(clause: str, at: int) -> bool:
    """Whether the second half of the clause's subject starts at this place."""
    return bool((found := _companion(clause[: at + 40])) and found.start() < at <= found.end())


def _companion(clause: str) -> re.Match[str] | None:
    lead = cues.BEFORE_COMPANION.match(clause)
    return cues.COMPANION.match(clause, lead.end() if lead else 0)


def clause_spans(sentence: str) -> list[Span]:
    spans, start = [], 0
    for match in cues.CLAUSE_BREAK.finditer(sentence):
        before, after = sentence[start : match.start()], sentence[match.end() :]
        # Neither "Tom and Ana live here" nor "I like tea and toast" is two clauses.
        is_short = min(len(before.split()) + 1 - _SHORTEST_CLAUSE_WORDS, len(after.split()) - 1) <= 0
        has_two_subjects = all(cues.SUBJECT.match(each) and " " in each for each in (before, after))
        if match.group() == " and " and is_joint(sentence[start:], match.end() - start):
            continue
        if has_two_subjects or not (is_short and match.group().isascii()):
            spans.append((start, match.start()))
            start = match.end()
    return [*spans, (start, len(sentence))]


def without_companion(words: str) -> str:
    """With spaces for the other half of a joint subject."""
    if not (found := _companion(words)):
        return words
    # Chinese cues allow no gap after their subject.
    return (words[: found.start()] + "I " * bool(found["me"]) + words[found.end() :]).rjust(len(words))


def without_clauses(text: str, gone: Iterable[int]) -> str:
    """What a statement says in its other clauses, or "" if that is nothing."""
    label, sentence = split_label(text)
    spans = clause_spans(sentence)
    kept = sorted(set(range(len(spans))) - set(gone))
    if not kept:
        return ""
    rest = sentence[slice(*spans[kept[0]])]
    for number in kept[1:]:
        rest += sentence[spans[number - 1][1] : spans[number][1]]
    if not words_of(wording_of(rest)):
        return ""
    if kept[0] and not cues.NEW_SUBJECT.match(unify(rest)):
        subject = cues.SUBJECT.match(unified_in_place(sentence))
        rest = f"{sentence[: subject.end()] if subject else '…'}{' ' * rest[0].isascii()}{rest}"
    return f"{label}: {rest}" if label else rest


def words_of(wording: Wording) -> list[Keys]:
    return [*wording.substance, *wording.details]


def all_in(words: Iterable[Keys], other: Wording) -> bool:
    return all(not word.isdisjoint(other.keys) for word in words)


def any_in(words: Iterable[Keys], other: Wording) -> bool:
    return any(not word.isdisjoint(other.keys) for word in words)


def share_in(words: Sequence[Keys], keys: set[str]) -> float:
    return sum(not word.isdisjoint(keys) for word in words) / len(words) if words else 0
