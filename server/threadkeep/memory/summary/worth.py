"""How much a sentence or a statement is worth keeping, judged from its words alone."""

import math
import re
from collections.abc import Collection, Sequence

from threadkeep.context.layout import summary_block
from threadkeep.objects import Kind, Statement
from threadkeep.text.tokens import TokenCounter
from threadkeep.text.wording import Wording, read_wording
from threadkeep.text.words import unify

_KIND_WORTH: dict[Kind, float] = {
    "fact": 0,
    "question": 0.3,
    "goal": 0.7,
    "decision": 1.2,
    "constraint": 1.5,
}
_LASTING = re.compile(
    r"\b(?:(?:my|our|user['’]s|meu|minha) (?:[\w'’-]{1,20} ){1,3}(?:is|are|é)(?= )"
    r"|I(?: am|['’]m) (?:an?|from)|lives? in|works? (?:at|as|for)|born|moved to|married|named"
    r"|moro|trabalho)\b"
    r"|我的\w{1,8}[是叫]|我是|住在|出生|搬到|毕业|工作",
    re.IGNORECASE,
)
_VITAL = re.compile(
    r"\b(?:remember (?:that|this|my)|don['’]t forget|(?:my|user['’]s) name|call me|allerg\w+|deadline|budget"
    r"|birthday|address|password|diagnosed|vegan|vegetarian|meu nome|al[eé]rgic[oa]|prazo|orçamento)\b"
    r"|记住|别忘|我叫|名字|过敏|截止|预算|生日|地址|密码|吃素",
    re.IGNORECASE,
)
_IDENTIFIER = re.compile(r"\d{3}|\d[-:/.]\d|[A-Za-z]-?\d|\w@\w|://")
_LABEL = re.compile(r"([^:]{1,40}): ")


def worth(text: str, wording: Wording, kind: Kind, *, by_assistant: bool, speakers: Collection[str]) -> float:
    """About 0 for small talk, 2 for a plain remark about oneself, and 5 or more for a hard personal fact."""
    text = unify(text)
    names = {name for name in wording.names if name.isdisjoint(speakers)}
    words = sum(wording.substance.values())
    personal = bool(_LASTING.search(text))
    identifier = bool(_IDENTIFIER.search(text))
    score = (
        0.25 * min(words, 5)
        + (0, 1.2, 1.6)[min(len(names), 2)]
        + (0, 1.5, 1.8)[min(len(wording.numbers), 2)]
        + 1.5 * identifier
        + 0.7 * wording.first_person
        + (2.5 if identifier or names or wording.numbers else 0.7) * personal
        + 3 * bool(_VITAL.search(text))
        + _KIND_WORTH[kind]
    )
    # A long sentence takes the room of two short ones, and a model can give its own advice again.
    return score / math.sqrt(max(1, (words + len(names)) / 8)) * (0.6 if by_assistant else 1)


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
    labels = [match[1] if (match := _LABEL.match(statement.text)) else "" for statement in statements]
    speakers = {key for label in set(labels) for key in read_wording(label).keys}
    ranks = {}
    for position, (statement, label) in enumerate(zip(statements, labels, strict=True)):
        text = statement.text
        by_assistant = label == "assistant" or text.lower().startswith(("the assistant", "assistant"))
        value = worth(text, read_wording(text), statement.kind, by_assistant=by_assistant, speakers=speakers)
        # Being newer settles close calls only, so that chatter never wears down an old hard fact.
        ranks[statement.id] = (statement.supported, value + position / len(statements))
    unlocked = (statement for statement in statements if not statement.locked)
    return sorted(unlocked, key=lambda statement: ranks[statement.id], reverse=True)
