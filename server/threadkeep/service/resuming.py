"""Where a conversation stood, for someone who comes back to it."""

import re
from datetime import UTC, datetime
from itertools import groupby

from threadkeep.objects import LastQuestion, Message, Resume, Summary
from threadkeep.text.sentences import sentence_spans
from threadkeep.text.terms import plain

RESUME_MESSAGES = 20
_READ_CHARS = 4000
_CODE_OR_BOLD = re.compile(r"```.*?(?:```|\Z)|\*\*", re.DOTALL)
# An interviewer asks as often with "Tell me about…" as with a question mark.
_ASKS = re.compile(
    r"[?؟]\W*$"
    r"|(?:^|[,:] )\W*(?:(?:please|now|next|so|then) )*"
    r"(?:(?:tell|walk|talk|take|give|show) (?:me|us)|describe|explain|introduce yourself|share|elaborate)\b"
    r"|请[你您]?.{0,8}(?:说|谈|聊|介绍|描述|分享|举|解释)|说说|谈谈|聊聊"
)


def where_it_stood(summary: Summary, newest: list[Message]) -> Resume:
    idle = (datetime.now(UTC) - newest[-1].created_at).total_seconds() if newest else 0
    return Resume(
        idle_seconds=max(0, int(idle)),
        statements=summary.statements,
        open_questions=[statement for statement in summary.statements if statement.kind == "question"],
        messages=newest,
        last_question=_last_question(newest),
    )


def _last_question(newest: list[Message]) -> LastQuestion | None:
    answered = False
    for message in reversed(newest):
        if message.role == "assistant" and (text := question_in(message.content)):
            return LastQuestion(seq=message.seq, text=text, answered=answered)
        answered |= message.role == "user" and message.status != "erased"
    return None


def question_in(reply: str) -> str | None:
    """Its last run of sentences that ask something."""
    text = _CODE_OR_BOLD.sub("", reply)[-_READ_CHARS:]
    found = None
    for asks, run in groupby(
        sentence_spans(text), lambda span: bool(_ASKS.search(plain(text[slice(*span)])))
    ):
        if asks:
            spans = list(run)
            found = " ".join(text[spans[0][0] : spans[-1][1]].split())
    return found
