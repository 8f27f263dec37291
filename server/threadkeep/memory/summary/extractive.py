"""The summariser that needs no model: it picks the most informative sentences, to be kept word for word."""

from collections.abc import Sequence

from threadkeep.context.layout import summary_block
from threadkeep.memory.summary.sentences import Sentence, Transcript, is_a_person, quotation
from threadkeep.memory.summary.worth import (
    LEAST_WORTH,
    VITAL,
    Repetition,
    as_pasted,
    tells_of_asker,
    tells_of_health,
    worth,
)
from threadkeep.objects import Statement
from threadkeep.text.sayings import split_label, wording_of
from threadkeep.text.tokens import TokenCounter
from threadkeep.text.wording import fingerprint

BATCH_TOKENS = 16_000


def best_sentences(
    sentences: Sequence[Sentence],
    transcript: Transcript,
    statements: Sequence[Statement],
    limit_tokens: int,
    count: TokenCounter,
    least_worth: float | None = None,
) -> list[Sentence]:
    """Best first. With no `least_worth`, even a repetitive line is taken if there is room."""
    held = [wording_of(split_label(statement.text)[1]) for statement in statements]
    repetition = Repetition([*held, *(sentence.wording for sentence in transcript.sentences)])
    candidates = []
    for sentence in filter(_says_something, sentences):
        value = _worth(sentence, transcript)
        rank = repetition.discounted(value, sentence.wording)
        if value >= LEAST_WORTH and rank >= (least_worth or 0):
            candidates.append((rank, sentence))

    # Once the summary is full, one batch competes for half of it at most.
    room = max(limit_tokens - count(summary_block(statements)), limit_tokens // 2)
    seen = {fingerprint(statement.text) for statement in statements if not statement.dates}
    chosen = []
    for rank, sentence in sorted(candidates, key=lambda candidate: -candidate[0]):
        if room <= 0 and rank < VITAL:
            break
        if (key := fingerprint(text := quotation(sentence.message, sentence.text))) not in seen:
            seen.add(key)
            room -= count(text) + 2
            chosen.append(sentence)
    return chosen


def opening_question(transcript: Transcript) -> Sentence | None:
    """What a person came for. Of a chat that only asks, nothing else is kept."""
    asked = (each for each in transcript.sentences if each.is_own and each.text.endswith(("?", "？")))
    return next((each for each in asked if sum(each.wording.substance.values()) >= 1), None)


def _worth(sentence: Sentence, transcript: Transcript) -> float:
    by_assistant = sentence.message.role == "assistant" and not is_a_person(sentence.message)
    speakers = transcript.index.speakers
    value = worth(
        sentence.text, sentence.wording, sentence.kind, by_assistant=by_assistant, speakers=speakers
    )
    return value if sentence.is_own or by_assistant else as_pasted(value)


def _says_something(sentence: Sentence) -> bool:
    wording = sentence.wording
    if sentence.text.endswith(("?", "？")):
        # Most questions are answered at once; keep one only for what it tells about the asker.
        return wording.first_person and bool(wording.details or tells_of_asker(sentence.text))
    size = sum(wording.substance.values()) + len(wording.details)
    return size >= 1.5 - 0.5 * wording.first_person or tells_of_health(sentence.text)
