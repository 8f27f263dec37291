"""The summariser that needs no model: it keeps the most informative sentences word for word."""

import re
from collections.abc import Sequence

from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout import summary_block
from threadkeep.memory.summary.citations import SourceIndex
from threadkeep.memory.summary.worth import worth
from threadkeep.objects import Kind, Statement
from threadkeep.text.tokens import TokenCounter
from threadkeep.text.wording import Wording, fingerprint
from threadkeep.text.words import unify

BATCH_TOKENS = 16_000

_LEAST_WORTH = 1.2
_KIND_WORDS: tuple[tuple[Kind, str, str], ...] = (
    (
        "question",
        r"not sure (?:if|whether|wh\w+|how)|(?:haven['’]t|not yet) decided|undecided|still deciding"
        r"|ainda não (?:sei|decidi)",
        "还没(?:有)?(?:决定|想好)|不确定|待定",
    ),
    (
        "constraint",
        r"must(?! (?:be|have|feel))|(?:I|we) (?:can['’]t|cannot)(?! (?:wait|believe|imagine))"
        r"|allergic|deadline|budget|at most|no more than|not allowed"
        r"|please (?:don['’]t|do not|never|always)|^(?:never|always)"
        r"|não posso|al[eé]rgic[oa]|prazo|orçamento",
        "必须|不能|无法|不可以|过敏|截止|预算|不超过|请勿",
    ),
    (
        "decision",
        r"decided|chose|agreed (?:to|on)|settled on|(?:let['’]s|we['’]ll|I['’]ll) (?:go with|use|take)"
        r"|decidi|decidimos|escolhi",
        "决定|选定|选择了|确定了|改用",
    ),
    (
        "goal",
        r"(?:I|we)(?: really)? (?:want|plan|hope|aim|intend|need) to|(?:planning|hoping|aiming) (?:to|on)"
        r"|(?:my|our) (?:goal|plan|dream)|quero|pretendo|objetivo",
        "我想|想要|打算|计划|目标|希望",
    ),
)
_KIND_CUES = {
    kind: re.compile(rf"\b(?:{words})\b|{characters}", re.IGNORECASE)
    for kind, words, characters in _KIND_WORDS
}


def extract_statements(
    messages: Sequence[HistoryMessage],
    index: SourceIndex,
    statements: Sequence[Statement],
    *,
    limit_tokens: int,
    count: TokenCounter,
) -> list[Statement]:
    """New statements, each `speaker: sentence`, in the order spoken. `index` holds the same messages."""
    candidates: list[tuple[float, int, Kind, str, int]] = []
    for message, source in zip(messages, index.sources, strict=True):
        for start, end, wording in source.sentences:
            sentence = message.content[start:end]
            if not _says_something(sentence, wording):
                continue
            kind = _kind(sentence)
            by_assistant = message.role == "assistant" and not message.name
            value = worth(sentence, wording, kind, by_assistant=by_assistant, speakers=index.speakers)
            if value >= _LEAST_WORTH:
                candidates.append(
                    (-value, len(candidates), kind, f"{message.speaker}: {sentence}", message.seq)
                )

    # Once the summary is full, one batch competes for half of it at most.
    room = max(limit_tokens - count(summary_block(statements)), limit_tokens // 2)
    seen = {fingerprint(statement.text) for statement in statements}
    chosen = {}
    for _, position, kind, text, seq in sorted(candidates):
        if room <= 0:
            break
        if (key := fingerprint(text)) not in seen:
            seen.add(key)
            room -= count(text) + 2
            chosen[position] = Statement(kind=kind, text=text, sources=(seq,), supported=True)
    return [chosen[position] for position in sorted(chosen)]


def _says_something(sentence: str, wording: Wording) -> bool:
    if sentence.endswith(("?", "？")):
        # Most questions are answered at once; keep one only for what it tells about the asker.
        return wording.first_person and bool(wording.details)
    return sum(wording.substance.values()) + len(wording.details) >= 2 - wording.first_person


def _kind(sentence: str) -> Kind:
    sentence = unify(sentence)
    return next((kind for kind, cue in _KIND_CUES.items() if cue.search(sentence)), "fact")
