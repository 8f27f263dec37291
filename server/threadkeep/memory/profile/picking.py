"""Picks from a person's messages what they say of themselves, and their standing requests.

It leaves out other people's facts, one chat's business, role play and whatever is quoted or pasted.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.profile.voices import Voices, with_leads
from threadkeep.memory.summary.sentences import Sentence
from threadkeep.memory.summary.standing import asks, own_words
from threadkeep.store.profiles.feeding import Saying
from threadkeep.text import cues, personal
from threadkeep.text.memo import memoized
from threadkeep.text.sayings import Span, clause_spans, code_in, is_joint, without_companion, wording_of
from threadkeep.text.slots import fillings
from threadkeep.text.words import unify

_LONGEST_CHARS = 400
_MOST_A_MESSAGE = 20
_LAST_COMMA = re.compile(r"[,，;；:：—–](?=[^,，;；:：—–]*$)")
_BEFORE_A_QUESTION = (_LAST_COMMA, personal.QUESTION_START)
_TURNS_TO_ANOTHER = re.compile(r",? (?:and|but|while|so) (?=(?:my|our|s?he|they|I)\b)")
_OF_MINE = re.compile(r"\W*(?:(?:my|our)\b(?: \w+){0,2}? ?|我们?的?家?)", re.IGNORECASE)


def pick_sayings(
    messages: Sequence[HistoryMessage],
    system: str | None,
    role_play_seq: int | None,
    around: Sequence[HistoryMessage] = (),
) -> tuple[list[Saying], int | None]:
    """Also returns the message that began a role play, if one is on after these.

    `around` only shows whose voice the messages are in: the replies, and what came just before.
    """
    if system and personal.ROLE_PLAY.search(unify(system[:2000])):
        return [], role_play_seq
    found: list[Saying] = []
    voices = Voices(role_play_seq)
    for message, lead in with_leads(messages, around):
        said = []
        for sentence in voices.own_sentences(message, lead):
            words = unify(sentence.text)
            if len(words) > _LONGEST_CHARS:
                continue
            if sentence.act in ("asks", "lifts"):
                request, facts = _apart(sentence.text)
                said += [Saying(message, request, True)] * (not personal.THIS_CHAT.search(words))
                said += [Saying(message, text, False) for text in facts]
            elif not personal.CONDITION.match(words):
                said += [Saying(message, text, False) for text in _about_the_speaker(sentence)]
        found += said[:_MOST_A_MESSAGE]
    return found, voices.role_play_seq


@memoized(4096)
def surely_lasts(text: str) -> bool:
    """Whether the words themselves show it, so that no model's judgement is needed."""
    words = unify(text)
    lasting = (cues.IDENTITY, cues.PREFERENCE, cues.TASTE, personal.OWN_TRAIT, personal.ONE_OF_THE_HOUSEHOLD)
    return _outlasts_the_moment(words) or any(cue.search(words) for cue in lasting)


def _outlasts_the_moment(words: str) -> bool:
    if fillings(words) or any(cue.search(words) for cue in (cues.HEALTH, cues.OWN_NAME, personal.LIFE_EVENT)):
        return True
    return bool(personal.WAY_OF_LIFE.search(words)) and not personal.OF_THE_MOMENT.search(words)


def _apart(request: str) -> tuple[str, list[str]]:
    """A fact that follows a request is kept apart from it, so that a later fact can replace it."""
    for (_, end), (start, _) in pairwise(_clauses(request)):
        head, rest = request[:end], request[start:]
        if surely_lasts(rest) and asks(head) and not asks(rest) and list(_runs(rest)) == [rest]:
            return head, [rest]
    return request, []


def _about_the_speaker(sentence: Sentence) -> list[str]:
    text = sentence.text
    told = [text]
    if text.endswith(("?", "？")):
        # Of a question, only what leads up to it, or its reason: "I'm vegan, so what can I cook?"
        reason = personal.REASON.search(text)
        end = max(turn.start() if (turn := cue.search(text)) else 0 for cue in _BEFORE_A_QUESTION)
        told = [text[:end], text[reason.end() : -1] if reason and reason.start() >= end else ""]
    elif (dislike := personal.LOATHES_IT.search(own_words(text))) and _is_own_dislike(
        text[: dislike.start()]
    ):
        return [text]
    found = [run for each in told for run in _runs(each)]
    named = (match.group() for match in personal.ONE_OF_THE_HOUSEHOLD.finditer(own_words(text)))
    return found + [each for each in named if not any(each in run for run in found)]


def _is_own_dislike(lead: str) -> bool:
    """In "No olives, I hate them", the first clause is needed to say what."""
    return "," in lead and not (cues.RELATION.search(lead) or personal.PASSING.search(lead.partition(",")[0]))


def _runs(text: str) -> Iterator[str]:
    """Each unbroken run of clauses that tell of the speaker, word for word."""
    own = own_words(text)
    start, is_theirs, is_kept, end = None, None, False, 0
    lead: Span | None = None
    for begin, finish in _clauses(text):
        clause = own[begin:finish].strip()
        if frame := personal.FRAME.match(clause):
            clause = clause[frame.end() :]
        if is_theirs is not False or " and " in clause:
            clause = _as_if_alone(clause)
        if is_theirs is not False and (opening := personal.LEFT_OUT_I.match(clause)):
            clause = ("I'm " if opening["be"] else "I ") + clause[0].lower() + clause[1:]
        subject = _is_the_speaker(clause)
        is_theirs = is_theirs if subject is None else subject
        is_kept = is_theirs is not False and _lasts(clause, goes_on=is_kept and subject is None)
        if lead and is_theirs is not False and _needs_its_lead(clause, own[slice(*lead)], is_kept=is_kept):
            is_kept, start = True, lead[0]
        lead = None if is_kept or is_theirs is False else (begin, finish)
        if is_kept:
            start, end = begin if start is None else start, finish
        elif start is not None:
            yield text[start:end]
            start = None
    if start is not None:
        yield text[start:end]


def _as_if_alone(clause: str) -> str:
    words = unify(clause)
    if (alone := without_companion(words)) == words:
        return clause
    return alone.lstrip() if cues.SUBJECT.search(alone) else f"我{alone.lstrip()}"


def _needs_its_lead(clause: str, lead: str, *, is_kept: bool) -> bool:
    """A change may need the clause before it, which says where the move was to, or what was given up."""
    words, lead = unify(clause), unify(lead)
    if cues.MOVED_THERE.search(words):
        return bool(cues.A_PLACE.search(lead))
    return is_kept and bool(
        cues.GIVEN_UP.search(lead) and (cues.CHANGE.search(words) or cues.IN_ITS_PLACE.search(words))
    )


def _clauses(text: str) -> Iterator[Span]:
    """Finer than a summary's, which leave "I'm vegan, but he is not" whole."""
    for start, end in clause_spans(text) if text else ():
        for turn in _TURNS_TO_ANOTHER.finditer(text, start, end):
            if not is_joint(text[start:], turn.end() - start):
                yield start, turn.start()
                start = turn.end()
        yield start, end


def _is_the_speaker(clause: str) -> bool | None:
    """Whom a clause is about. None if it names nobody, and so goes on about the same one."""
    words = unify(clause)
    if personal.INTRODUCES.match(words) or (" is my " in words and personal.OWN_TRAIT.search(words)):
        return True
    if personal.TOLD_OF_ME.match(words) and cues.HEALTH.search(words):
        return True
    if personal.ONE_OF_MINE.match(words) or _is_said_of_another(words):
        return False
    words = (
        words[aside.end() :] if (aside := cues.ASIDE.match(words)) and not _OF_MINE.match(words) else words
    )
    if (mine := _OF_MINE.match(words)) and (relation := cues.RELATION.search(words)):
        lead = words[mine.end() : relation.start()]
        is_near = len(lead.split()) <= 2 if lead.isascii() else len(lead) == 1 and lead not in "是有当做"
        if is_near and words[:2].lower() != "i ":
            # Whom a person has in their life is their own fact. What those others are or do is not.
            return bool(personal.NAMES_ONE.search(words))
    if cues.RELATION.match(words) and not words.isascii() and personal.NAMES_ONE.search(words):
        return True  # Chinese leaves out the "my".
    wording = wording_of(clause)
    if wording.first_person:
        return not (wording.subject and not cues.SUBJECT.search(words))
    is_another = personal.ANOTHER.match(words) or cues.RELATION.search(words) or wording.subject
    return False if is_another else None


def _is_said_of_another(words: str) -> bool:
    """As in "My student has dyslexia", but not "My blood pressure is high"."""
    somebody = personal.OF_SOMEBODY.search(words)
    if not somebody or personal.OWN_TRAIT.search(words) or cues.HEALTH.search(somebody["who"] or ""):
        return False
    rest = words[somebody.start() :]
    fact = cues.HEALTH.search(rest) or cues.ATTRIBUTES["home"].search(rest)
    if not fact or cues.HEALTH.search(words, 0, somebody.start()):
        return False
    return not cues.SUBJECT.search(rest, 1, fact.start())


def _is_settled(words: str) -> bool:
    """Who they are or what they always do, even beside a word such as "you" or "worked"."""
    speaker = cues.SUBJECT.search(words)
    if not speaker or personal.OF_THE_MOMENT.search(words) or cues.KINDS["goal"].search(words):
        return False
    if who := cues.IDENTITY.search(words):
        return words.isascii() and bool(cues.SUBJECT.match(who.group()) or personal.HABIT.search(words))
    rest = personal.HABIT.sub("", words[speaker.end() :])
    return bool(personal.HABIT.search(words)) and not personal.PASSING.search(rest)


def _lasts(clause: str, *, goes_on: bool) -> bool:
    words = unify(clause)
    if not clause or code_in(clause) or personal.ASKS.match(words):
        return False
    if personal.INTRODUCES.match(words) or (cues.RELATION.match(words) and personal.NAMES_ONE.search(words)):
        return True
    if fillings(words):
        return True
    wording = wording_of(clause)
    # "Allergic to sesame" needs no pronoun, but "Find a vegan restaurant" tells nothing.
    is_stated = wording.first_person or goes_on or not clause.isascii() or len(clause.split()) <= 3
    command = cues.COMMAND.match(words)
    if command and command["verb"] and not wording.first_person:
        return False
    if _outlasts_the_moment(words) and is_stated:
        return True
    # Chinese leaves out the "I" of a habit, as English does that of "Nurse, based in Leeds".
    unsaid = cues.ATTRIBUTES["home"] if clause.isascii() else personal.HABIT
    if unsaid.search(words) and not wording.first_person and not personal.PASSING.search(words):
        return True
    if wording.first_person and _is_settled(words):
        return True
    # "I can't stand olives" and "I don't want spoilers" only sound like errands.
    if personal.PASSING.search(cues.TASTE.sub("", words)):
        return False
    if goes_on or (surely_lasts(clause) and (is_stated or cues.IDENTITY.match(words))):
        return True
    if personal.POINTS_BACK.search(words):
        return False  # Away from its chat, "I find them hard" says nothing.
    is_their_own = cues.SUBJECT.search(words) or personal.NAMES_ONE.search(words) or not _OF_MINE.match(words)
    return wording.first_person and bool(is_their_own and (wording.substance or wording.details))
