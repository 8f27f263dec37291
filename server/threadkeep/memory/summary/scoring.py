"""Scores a summary against a chat whose facts and changes are labelled."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from datetime import UTC, datetime
from itertools import count

from threadkeep.context.history import HistoryMessage
from threadkeep.objects import Statement


@dataclass(frozen=True)
class LabelledChat:
    """Each label is a pattern for one statement. Parts joined by " & " must all be in it."""

    sittings: Mapping[str, Sequence[str]]
    """By day. The user and the assistant speak in turn."""
    facts: Sequence[str]
    requests: Sequence[str] = ()
    changes: Sequence[Sequence[str]] = ()
    """Each an old form and its successor, which is empty for a withdrawn request."""
    wrong: Sequence[str] = ()

    def messages(self) -> list[list[HistoryMessage]]:
        seqs = count(1)
        return [
            [
                HistoryMessage(
                    "assistant" if turn % 2 else "user",
                    text,
                    next(seqs),
                    created_at=datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC),
                )
                for turn, text in enumerate(said)
            ]
            for day, said in self.sittings.items()
        ]


@dataclass(frozen=True)
class Score:
    folds: int = 0
    failed_folds: int = 0
    """The answer was refused, or `extractive` had to write the whole fold."""
    facts: int = 0
    kept: int = 0
    noted: int = 0
    """How many facts a model's own notes held, before the server stepped in."""
    changes: int = 0
    stale: int = 0
    """Old forms that are still there."""
    stale_alone: int = 0
    """Those of them that have no date, or no later successor."""
    statements: int = 0
    wrong: int = 0
    faults: tuple[str, ...] = ()

    def __add__(self, other: "Score") -> "Score":
        return Score(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    def __str__(self) -> str:
        return (
            f"{self.folds - self.failed_folds} of {self.folds} folds usable, "
            f"{self.kept} of {self.facts} facts kept ({self.noted} in a model's notes), "
            f"{self.stale} of {self.changes} stale forms left ({self.stale_alone} with no successor), "
            f"{self.wrong} of {self.statements} statements wrong"
        )


def score_summary(
    chat: LabelledChat, statements: Sequence[Statement], written: Sequence[Statement] = ()
) -> Score:
    """`written` are the model's own notes."""
    sound = [each for each in written if each.supported]
    standing = [each for each in statements if each.standing]
    lost = [
        fact for fact in chat.facts if not _matching(fact, [each for each in statements if each.supported])
    ]
    lost += [request for request in chat.requests if not _matching(request, standing)]
    stale, alone = [], 0
    for old, new in chat.changes:
        successors = _matching(new, statements) if new else []
        # "From 4 to 8" names the old form only to end it.
        if left := [each for each in _matching(old, statements) if each not in successors]:
            stale += left[:1]
            alone += not all(any(_is_later(later, each) for later in successors) for each in left)
    asked = [each for request in chat.requests for each in _matching(request, standing)]
    wrong = {each.text for pattern in chat.wrong for each in _matching(pattern, statements)}
    wrong |= {each.text for each in standing if each not in asked and each not in stale}
    faults = (
        *(f"lost: {fact}" for fact in lost),
        *(f"stale: {each.text}" for each in stale),
        *(f"wrong: {text}" for text in sorted(wrong)),
    )
    facts = len(chat.facts) + len(chat.requests)
    return Score(
        facts=facts,
        kept=facts - len(lost),
        noted=sum(bool(_matching(fact, sound)) for fact in (*chat.facts, *chat.requests)),
        changes=len(chat.changes),
        stale=len(stale),
        stale_alone=alone,
        statements=len(statements),
        wrong=len(wrong),
        faults=faults,
    )


def line_of(statement: Statement) -> str:
    return statement.text + "".join(f" ({each.words}: {each.date})" for each in statement.dates)


def _matching(label: str, statements: Sequence[Statement]) -> list[Statement]:
    parts = label.split(" & ")
    return [
        each for each in statements if all(re.search(part, line_of(each), re.IGNORECASE) for part in parts)
    ]


def _is_later(one: Statement, other: Statement) -> bool:
    return bool(one.said_at and other.said_at and one.said_at > other.said_at)
