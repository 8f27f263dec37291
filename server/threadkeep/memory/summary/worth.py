"""How much a sentence or a statement is worth keeping, judged from its words alone."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date

from threadkeep.context.layout import summary_block
from threadkeep.objects import Kind, Statement
from threadkeep.text import cues
from threadkeep.text.dates import relative_dates
from threadkeep.text.memo import memoized
from threadkeep.text.sayings import code_in, is_by_assistant, split_label, wording_of
from threadkeep.text.tokens import TokenCounter
from threadkeep.text.wording import Keys, Wording
from threadkeep.text.words import unify

LEAST_WORTH = 1.2
WORTH_A_PLACE = 2.0
"""From here up, a person's sentence is kept although a model passed over it."""
HARD_FACT = 5.0
VITAL = 20.0
"""A person's health and name, which outrank all but their standing requests."""

_KIND_WORTH: dict[Kind, float] = {"fact": 0, "question": 1, "goal": 0.7, "decision": 1.2, "constraint": 1.5}
_IDENTIFIER = re.compile(r"\d{3}|\d[-:/.]\d|[A-Za-z]-?\d")
_TERSE = re.compile(r"(?:is|has|takes|cannot|allergic|\w+ allergy)\b", re.IGNORECASE)
_PERSONAL = 5
_ASSISTANT_SHARE = 0.2
_PASTED_SHARE = 0.5
_SELF_CONTAINED = 2
_STATE_WORDS = 3
_FREE_REPEATS = 2
_ANY_DAY = date(2000, 1, 5)


def worth(text: str, wording: Wording, kind: Kind, *, by_assistant: bool, speakers: Collection[str]) -> float:
    """About 0 for small talk, 2 for a plain remark about oneself, and 5 or more for a hard fact."""
    names = {name for name in wording.names if name.isdisjoint(speakers)}
    words = sum(wording.substance.values())
    signs = _signs(text, by_assistant=by_assistant)
    score = (
        0.25 * min(words, 5)
        + (0, 1.2, 1.6)[min(len(names), 2)]
        + (0, 1.5, 1.8)[min(len(wording.numbers), 2)]
        + 1.5 * ("identifier" in signs)
        + _KIND_WORTH[kind]
    )
    # A long sentence takes the room of two short ones.
    length = math.sqrt(max(1, (words + len(names)) / 8))
    if by_assistant:  # It can give its advice again, but cannot know what it promised.
        share = _ASSISTANT_SHARE * (2 if wording.second_person or "code" in signs else 1)
        return (score * share + 3 * ("promise" in signs and words >= 2)) / length
    is_personal = wording.first_person or "person" in signs
    has_detail = "identifier" in signs or bool(names or wording.numbers)
    is_central = kind == "decision" or "preference" in signs or (is_personal and "identity" in signs)
    score += (
        0.7 * is_personal
        + _PERSONAL * is_central
        + (2.5 if has_detail else 0.7) * ("theirs" in signs or "identity" in signs)
        + 1.5 * ("theirs" in signs and "identifier" in signs)
        + 3 * ("remember" in signs or ("state" in signs and words <= _STATE_WORDS))
        # A new value that replaced nothing must not go before the old one does.
        + 2 * ("change" in signs and has_detail)
        + 1.5 * ("taste" in signs or "code" in signs)
        + 1.5 * ("dated" in signs and words >= 2 - is_personal)
        + 1.5 * (is_personal and kind in ("constraint", "question"))
    )
    is_vital = "name" in signs or (
        "health" in signs and (is_personal or wording.subject or _is_terse_note(text))
    )
    return score / length + VITAL * bool(is_vital)


def as_pasted(value: float) -> float:
    """For what a person pasted or a tool returned, whose "I" is somebody else."""
    return value % VITAL * _PASTED_SHARE


class Repetition:
    """Marks down lines that differ only in their names and numbers, as in a log."""

    def __init__(self, wordings: Iterable[Wording]) -> None:
        self._shapes = Counter(map(_shape, wordings))

    def discounted(self, value: float, wording: Wording) -> float:
        alike = self._shapes[shape := _shape(wording)]
        if alike <= _FREE_REPEATS or value >= VITAL or not shape:
            return value
        return value / (2 if wording.first_person else alike)


def tells_of_asker(question: str) -> bool:
    """As in "I'm diabetic, so what can I eat?"."""
    told = re.split("[,，;](?=[^,，;]*$)", question)
    return len(told) > 1 and not _signs(told[0], by_assistant=False).isdisjoint(_OF_THE_ASKER)


def tells_of_health(text: str) -> bool:
    return "health" in _signs(text, by_assistant=False)


def is_quotation(statement: Statement) -> bool:
    return bool(split_label(statement.text)[0])


def worths(statements: Sequence[Statement]) -> dict[str, float]:
    """By id."""
    parts = [split_label(statement.text) for statement in statements]
    speakers = {key for label, _ in parts for key in wording_of(label).keys}
    repetition = Repetition(wording_of(words) for _, words in parts)
    values = {}
    for statement, (label, words) in zip(statements, parts, strict=True):
        wording, by_assistant = wording_of(words), is_by_assistant(statement.text)
        value = worth(words, wording, statement.kind, by_assistant=by_assistant, speakers=speakers)
        value = as_pasted(value) if label == "tool" else value
        # A model chose to write a note, and a successor holds a place that something else had earned.
        value += _SELF_CONTAINED * (bool(statement.replaces) or not (label or by_assistant))
        values[statement.id] = repetition.discounted(value, wording)
    return values


def drop_to_limit(
    statements: Sequence[Statement], limit_tokens: int, count: TokenCounter
) -> tuple[list[Statement], list[Statement]]:
    """Those kept and those dropped: unsupported statements first, then the least valuable, never locked."""
    ranked = _most_valuable_first(statements)

    def keeping(number: int) -> list[Statement]:
        ids = {statement.id for statement in ranked[:number]}
        return [statement for statement in statements if statement.locked or statement.id in ids]

    # One that could never fit must not take all the less valuable ones with it.
    room = limit_tokens - count(summary_block([*keeping(0), Statement(text="")]))
    ranked = [statement for statement in ranked if count(statement.text, stop_after=room) <= room]
    low, high = 0, len(ranked)
    while low < high:
        middle = (low + high + 1) // 2
        fits = count(summary_block(keeping(middle)), stop_after=limit_tokens) <= limit_tokens
        low, high = (middle, high) if fits else (low, middle - 1)
    kept = keeping(low)
    kept_ids = {statement.id for statement in kept}
    return kept, [statement for statement in statements if statement.id not in kept_ids]


def _most_valuable_first(statements: Sequence[Statement]) -> list[Statement]:
    values = worths(statements)
    # Being newer settles close calls only, so that chatter never wears down an old hard fact.
    ranks = {
        each.id: (
            each.standing,
            each.supported,
            position if each.standing else values[each.id] + position / len(statements),
        )
        for position, each in enumerate(statements)
    }
    unlocked = (statement for statement in statements if not statement.locked)
    return sorted(unlocked, key=lambda statement: ranks[statement.id], reverse=True)


_SIGNS = {
    "identifier": _IDENTIFIER,
    "health": cues.HEALTH,
    "name": cues.OWN_NAME,
    "identity": cues.IDENTITY,
    "theirs": cues.OF_THEIRS,
    "preference": cues.PREFERENCE,
    "taste": cues.TASTE,
    "remember": cues.TO_REMEMBER,
    "change": cues.CHANGE,
    "promise": cues.PROMISE,
    "person": cues.THE_USER,
}
_ASSISTANT_SIGNS = ("identifier", "promise")
_OF_THE_ASKER = ("health", "preference", "identity", "taste")


@memoized(4096)
def _signs(text: str, *, by_assistant: bool) -> frozenset[str]:
    words = cues.DISH.sub("", unify(text))
    found = [name for name in (_ASSISTANT_SIGNS if by_assistant else _SIGNS) if _SIGNS[name].search(words)]
    if not by_assistant:
        found += ["state"] * bool(cues.OWN_STATE.match(words))
        found += ["dated"] * bool(relative_dates(text, _ANY_DAY))
    return frozenset([*found, "code", "identifier"] if code_in(text) else found)


def _is_terse_note(text: str) -> bool:
    """It leaves out its subject, as "Is allergic to nuts" does, and as many languages do."""
    return bool(_TERSE.match(text)) or (not text.isascii() and len(text) < 20)


def _shape(wording: Wording) -> frozenset[Keys]:
    return frozenset(wording.substance)
