"""Whether the "I" of a user's message is the user, or a part that they play, or a text's author."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.sentences import Sentence, Transcript
from threadkeep.memory.summary.standing import own_words
from threadkeep.store.profiles.feeding import AROUND_CHARS
from threadkeep.text import cues, personal
from threadkeep.text.words import unify

# A longer reply has done what was asked, unless it says that it is waiting.
_GO_AHEAD_CHARS = 40
_OPENING = re.compile(r"(?:[:：]|\n)\s*")


class Lead(NamedTuple):
    """The exchange that led up to a message, unified."""

    request: str = ""
    reply: str = ""


class Voices:
    """Reads a conversation's user messages in order."""

    def __init__(self, role_play_seq: int | None) -> None:
        self.role_play_seq = role_play_seq
        """The message that began a role play, while one is on."""

    def own_sentences(self, message: HistoryMessage, lead: Lead) -> Iterator[Sentence]:
        text = unify(message.content)
        if _is_in_character(lead, text):
            self.role_play_seq = self.role_play_seq or message.seq
        if personal.APPLAUSE.match(text) and "?" in text:
            self.role_play_seq = None
        end = 0 if _was_sent_for(lead, text) else _start_of_a_text(message.content)
        for sentence in Transcript([message]).sentences:
            if not sentence.is_own or sentence.start >= end:
                continue
            words = unify(sentence.text)
            if personal.OUT_OF_ROLE.search(words):
                self.role_play_seq = None
            elif personal.ROLE_PLAY.search(words):
                self.role_play_seq = self.role_play_seq or message.seq
            if self.role_play_seq:
                continue
            if sentence.act not in ("asks", "lifts") and personal.MAKE_BELIEVE.search(words):
                end = 0
                continue
            yield sentence
            # A text with marks of its own is left out already, and the user's words go on after it.
            if personal.ANOTHERS_TEXT.search(words) and own_words(message.content) == message.content:
                end = 0


def with_leads(
    messages: Sequence[HistoryMessage], around: Sequence[HistoryMessage]
) -> Iterator[tuple[HistoryMessage, Lead]]:
    """`around` are the replies among the messages, and what was said just before the first."""
    wanted, lead = {each.seq for each in messages}, Lead()
    for each in sorted([*messages, *around], key=lambda each: each.seq):
        if each.seq in wanted:
            yield each, lead
        words = unify(each.content[:AROUND_CHARS])
        lead = Lead(words) if each.role == "user" else lead._replace(reply=words)


def _is_in_character(lead: Lead, text: str) -> bool:
    """The assistant tells a story, or took a part that it was given and the user answers with their own."""
    if personal.NARRATION.match(lead.reply):
        return True
    is_playing = lead.reply and not personal.AS_ITSELF.search(lead.reply)
    return bool(is_playing and personal.CASTING.search(lead.request) and personal.TAKES_A_PART.match(text))


def _was_sent_for(lead: Lead, text: str) -> bool:
    """Whether the message is a text that the user had announced, or the assistant asked them to paste."""
    if not lead.reply or personal.ANSWERS.match(text):
        return False
    if personal.PASTE_IT.match(lead.reply):
        return True
    announcing = (personal.ANOTHERS_TEXT, personal.WRITING_FOR_ANOTHER, personal.FICTION)
    is_waiting = len(lead.reply) <= _GO_AHEAD_CHARS or personal.GO_AHEAD.search(lead.reply)
    # A text that came with its announcement has been dealt with.
    is_to_come = own_words(lead.request) == lead.request and "\n" not in lead.request.strip()
    return bool(is_waiting and is_to_come and any(cue.search(lead.request) for cue in announcing))


def _start_of_a_text(content: str) -> int:
    """People greet and give their name as they begin. Where that happens later on, somebody else begins."""
    for mark in _OPENING.finditer(content):
        before, after = unify(content[: mark.start()][-200:]), unify(content[mark.end() :][:60])
        if not personal.POINTS_AT_A_TEXT.search(before) or cues.OWN_RULES.search(before):
            continue
        if personal.GREETS.match(after) or personal.INTRODUCES.match(after) or cues.OWN_NAME.match(after):
            return mark.end()
    return len(content)
