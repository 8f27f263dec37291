"""Standing requests: which sentences make or lift one, and which earlier one they end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from threadkeep.objects import Statement
from threadkeep.text import cues
from threadkeep.text.languages import languages_of
from threadkeep.text.sayings import (
    Span,
    all_in,
    any_in,
    clause_spans,
    split_label,
    wording_of,
    words_of,
)
from threadkeep.text.sentences import sentence_spans
from threadkeep.text.wording import Wording
from threadkeep.text.words import CJK, unify

Act = Literal["asks", "lifts", "once"]
"""`once` is a command with no sign that it should last. It may still overrule a standing request."""

# In a longer message, a bare "Always wear gloves" is as likely to be part of something pasted.
_SHORT_MESSAGE_CHARS = 600
_QUOTED = re.compile(
    r"(?s:```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z))"
    r"|(?s:<(?P<tag>[a-zA-Z][\w-]{0,30})[^<>\n]{0,200}>.*?(?:</(?P=tag)>|\Z))"
    r"|(?s:^(?:-{3,}|={3,}|From: |Subject: |Dear \w).*)"
    r"|^(?: {0,3}>| {4}|\t).*|`[^`\n]{1,400}`"
    r"|\"[^\"]{1,2000}\"|“[^“”]{1,2000}”|「[^「」]{1,2000}」|『[^『』]{1,2000}』|«[^«»]{1,2000}»|„[^„“]{1,2000}“"
    r"|(?<!\w)['‘](?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,600}['’](?!\w)",
    re.MULTILINE,
)
_INTRODUCTION = re.compile(r"[:：](?!//|\d)|\n")
_PHRASE_START = re.compile(r"[,;:—–] ?| - | (?=(?:and|but|so) )")
_NOT_SPACE = re.compile(r"\S")
_HAS_CJK = re.compile(f"[{CJK}]")
_INSTEAD = re.compile(r"\b(?:instead of|rather than|, not) (.*)|而不是(.*)", re.IGNORECASE)


def find_acts(own: str, spans: Sequence[Span], *, only_explicit: bool = False) -> dict[int, Act]:
    """What each sentence of a user's `own_words` does about the manner of replies, by where it starts."""
    sentences = {start: unify(own[start:end]).strip() for start, end in spans if own[start:end].strip()}
    is_short = len(own) <= _SHORT_MESSAGE_CHARS and not only_explicit
    tasks = {start for start, sentence in sentences.items() if is_short and _sets_a_task(sentence)}
    is_one_paragraph = spans and not only_explicit and "\n" not in own.strip()
    edges = {spans[0][0], spans[-1][0]} if is_one_paragraph else set()
    acts, heading = {}, ""
    for start, sentence in sentences.items():
        is_plain, is_alone = is_short or start in edges, is_short and len(tasks) <= (start in tasks)
        if sentence.endswith(":"):
            heading = "From now on, " if cues.FROM_NOW.search(sentence) or cues.RULES.search(sentence) else ""
        elif act := _act(heading + sentence, is_plain=is_plain, is_alone=is_alone):
            acts[start] = act
    return acts


def asks(text: str) -> bool:
    """Whether a short text of a person's, taken alone, makes a standing request."""
    return "asks" in find_acts(own_words(text), list(sentence_spans(text))).values()


def only_forbids(sentence: str) -> bool:
    """As "Stop using Celsius" does. Beside the request that it ends, there is then nothing to keep."""
    words = unify(sentence)
    others = [phrase for phrase in _PHRASE_START.split(words) if not cues.PROHIBITION.search(phrase)]
    is_forbidding = cues.PROHIBITION.search(words) and not cues.NEVER.search(words)
    return bool(is_forbidding) and not any(
        _is_command(phrase, words) or _choices(phrase) for phrase in others
    )


def may_ask(sentence: str) -> bool:
    """Whether to take a model's word that a user's sentence is a standing request."""
    words = unify(own_words(sentence)).strip()
    if words.endswith("?") or cues.JUST_ONCE.search(words) or cues.OF_ONESELF.match(words):
        return False
    if cues.HANDS_OVER.search(words) or cues.RELATION.search(words) or cues.PERMISSION.search(words):
        return False
    if cues.LANGUAGES.isdisjoint(language.code for language in languages_of(words)):
        # The cues know too little of this language to object. Two words do not show a language.
        return not words.isascii() or len(words.split()) > 3
    return bool(cues.ADDRESSES_ASSISTANT.search(words)) and _lasts(words)


def own_words(text: str) -> str:
    """The text with spaces in place of all that it quotes or pastes, so that positions stay the same."""
    text = _QUOTED.sub(lambda match: " " * len(match.group()), original := text)
    start = 0
    for mark in _INTRODUCTION.finditer(text):
        lead, start = unify(text[max(start, mark.start() - 200) : mark.start()]), mark.end()
        if cues.OWN_RULES.search(lead) and not cues.RELATION.search(lead) and not cues.REPORTS.search(lead):
            continue
        if cues.HANDS_OVER.search(lead) and not _lasts(lead) and (mark.group() != "\n" or len(lead) < 120):
            following = word.start() if (word := _NOT_SPACE.search(text, start)) else len(text)
            # Where what is handed over has marks of its own, the user's words go on after it.
            if original[start:following].strip():
                continue
            return text[:start].ljust(len(text))
    return text


def _lasts(sentence: str) -> bool:
    return bool(
        cues.FROM_NOW.search(sentence) or cues.WHEN_ASKED.search(sentence) or cues.ALWAYS.search(sentence)
    )


def _sets_a_task(sentence: str) -> bool:
    command = cues.COMMAND.match(sentence)
    is_order = sentence.endswith("?") or bool(command and command["verb"]) or "帮我" in sentence
    return is_order and not _lasts(sentence) and not _is_about_manner(sentence)


def _is_about_manner(words: str) -> bool:
    """Such a command lasts with no word such as "always"."""
    is_general = cues.STYLE.search(words) and not (cues.ONE_TEXT.search(words) or cues.ONE_TASK.match(words))
    return bool(is_general or cues.MANNER.search(words))


def _names_a_choice(sentence: str) -> bool:
    """As "Celsius only, please" and "I'd like all prices in euros" do, with no command."""
    opening = _PHRASE_START.split(sentence)[0]
    is_bare = (cues.ONLY.match(opening) or cues.ONLY.match(sentence)) and not cues.OF_ONESELF.match(sentence)
    is_put_so = cues.WANTS_IT_SO.match(sentence) or (is_bare and "please" in sentence.lower())
    return bool(is_put_so and _choices(opening)) and not sentence.endswith("?")


def _act(sentence: str, *, is_plain: bool, is_alone: bool) -> Act | None:
    """`is_plain`: it is unlikely to be pasted. `is_alone`: its message sets no task of its own."""
    if cues.JUST_ONCE.search(sentence) or cues.SAYS_SOMEBODY.search(sentence):
        return None
    if cues.PERMISSION.search(sentence) or cues.ALLOWED_AGAIN.search(sentence):
        later = _PHRASE_START.split(sentence)[1:]
        if not any(_is_command(phrase, sentence) and _lasts(phrase) for phrase in later):
            return "lifts"
    if cues.WISH.match(sentence) or (is_alone and _names_a_choice(sentence)):
        return "asks"
    is_explicit = bool(cues.FROM_NOW.search(sentence) or cues.WHEN_ASKED.search(sentence))
    act: Act | None = None
    for phrase, opens in _phrases(sentence):
        if _commands_elsewhere(phrase, sentence):
            if is_explicit or (is_plain and cues.ALWAYS.search(phrase)):
                return "asks"
        elif not (command := _english_command(phrase, sentence)):
            continue
        elif _is_lasting(command, sentence, opens or bool(act), is_explicit, is_plain, is_alone):
            return "asks"
        elif not (opens and (command["verb"] or _forbids_a_style(phrase))):
            continue
        if is_alone and _is_about_manner(phrase):
            return "asks"
        act = "once"
        if not is_explicit and cues.ONE_TASK.match(phrase):
            break  # "Write a poem, and never use the letter e" is about the poem.
    return act


def _forbids_a_style(phrase: str) -> bool:
    return bool(cues.PROHIBITION.match(phrase) and cues.STYLE.search(phrase))


def _is_command(phrase: str, sentence: str) -> bool:
    command = _english_command(cues.FROM_NOW.sub("", phrase).strip(), sentence)
    return bool(command and command["verb"]) or _commands_elsewhere(phrase, sentence)


def _english_command(phrase: str, sentence: str) -> re.Match[str] | None:
    if _HAS_CJK.search(phrase) or (sentence.endswith("?") and "you" not in sentence.lower()):
        return None
    return cues.COMMAND.match(phrase)


def _is_lasting(
    command: re.Match[str], sentence: str, opens: bool, is_explicit: bool, is_plain: bool, is_alone: bool
) -> bool:
    phrase = command.string
    lead = phrase[: command.start("verb" if command["verb"] else "other")].lower()
    is_addressed = "please" in sentence.lower() or "you" in lead
    if cues.ENCOURAGEMENT.search(phrase):
        return False
    if command["verb"]:
        if is_explicit and (opens or command["lasting"] or is_addressed):
            return True
        is_for_good = command["lasting"] or cues.EVER_AGAIN.search(phrase)
        # In "They are old and always remind me of home", the subject is in the clause before.
        is_an_order = opens or is_addressed or (is_alone and lead.startswith("so"))
        return bool(is_for_good) and (is_plain or "you" in lead) and is_an_order
    if not opens:
        return False
    if is_explicit and _choices(phrase) and (len(phrase.split()) <= 4 or cues.HOW_IT_SHOULD_BE.match(phrase)):
        return True  # "From now on, Celsius only."
    is_stopping = lead.endswith("stop ")
    if cues.NO_COMMAND.fullmatch(command["other"]) and not is_stopping:
        return False
    if is_explicit:
        return bool(command["lasting"]) or "you" in lead or "please" in lead or "do" in lead
    return bool(command["lasting"]) and (is_addressed or is_alone)


def _phrases(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each place where a command could start, and whether only a lead-in such as "Also," is before it."""
    opens = True
    for number, phrase in enumerate(_PHRASE_START.split(sentence)):
        opens &= not (number and phrase.startswith("and "))
        phrase = cues.FROM_NOW.sub("", phrase).strip()
        if when := cues.WHEN_ASKED.match(phrase):
            # With no comma, the command is somewhere in the condition's words.
            words = (when["about"] or "").split()
            starts = [n for n, word in enumerate(words) if word.lower() in ("always", "never", "please")]
            phrase = " ".join(words[starts[0] :]) if starts else phrase[when.end() :]
        if not phrase:
            continue
        yield phrase, opens
        if cues.HANDS_OVER.search(phrase):
            return
        opens = (
            opens
            and len(phrase.split()) <= 3
            and not (cues.SUBJECT.match(phrase) or cues.OF_ONESELF.match(phrase))
        )


def _commands_elsewhere(phrase: str, sentence: str) -> bool:
    if sentence.isascii() and not cues.COMMAND_ELSEWHERE.search(phrase):
        return False
    if cues.OF_ONESELF.match(phrase) or (sentence.endswith("?") and not re.search("[你请]", sentence)):
        return False
    if _HAS_CJK.search(phrase) and (command := cues.CHINESE_COMMAND.search(phrase)):
        before = cues.FROM_NOW.sub("", cues.WHEN_ASKED.sub("", sentence)).partition(command.group())[0]
        return not cues.RELATION.search(before) and (not cues.OF_ONESELF.match(before) or "请" in phrase)
    # "use" is English too, where only its place tells a command.
    found = [word for word in cues.COMMAND_ELSEWHERE.findall(phrase) if not word.lower().startswith("inclu")]
    return any(word.lower() not in ("use", "uses", "usa") for word in found) or (
        bool(found) and bool(re.search(r"(?i)\b(?:sempre|siempre|nunca|ahora|agora)\b", sentence))
    )


@dataclass(frozen=True)
class _Request:
    words: str
    topic: Wording
    condition: Wording
    choices: dict[str, str]
    forbids: bool


def ended_requests(
    standing: Sequence[Statement], sentence: str, act: Act
) -> list[tuple[Statement, list[int]]]:
    """The requests, oldest first, that a user's later sentence lifts or overrules, and in which clauses."""
    ended = [(old, clauses) for old in standing if (clauses := _ended_clauses(old.text, sentence, act))]
    if ended or act != "lifts":
        return ended
    words = unify(sentence)
    rest = cues.LAST_REQUEST.sub(" ", cues.EVERY_REQUEST.sub(" ", words))
    if rest == words or words_of(_request(cues.PERMISSION.sub(" ", rest), wording_of("")).topic):
        return []
    meant = standing if cues.EVERY_REQUEST.search(words) else standing[-1:]
    return [(old, list(range(len(clause_spans(split_label(old.text)[1]))))) for old in meant]


def _ended_clauses(old: str, new: str, act: Act) -> list[int]:
    later = unify(split_label(new)[1])
    sentence = split_label(old)[1]
    condition = _condition(unify(sentence))
    rejected = wording_of(match[1] or match[2] or "") if (match := _INSTEAD.search(later)) else None
    requests = [_request(later[slice(*span)], _condition(later)) for span in clause_spans(later)]
    ended, idle = [], []
    for number, span in enumerate(clause_spans(sentence)):
        earlier = _request(unify(sentence[slice(*span)]), condition)
        is_named = rejected and not earlier.forbids and any_in(words_of(rejected), earlier.topic)
        if is_named or any(_ends(earlier, request, act, later) for request in requests):
            ended.append(number)
        elif not words_of(earlier.topic):
            idle.append(number)
    return sorted(ended + idle) if ended else []


def _ends(old: _Request, new: _Request, act: Act, sentence: str) -> bool:
    words = words_of(new.topic)
    shares_a_choice = any(old.choices.get(setting) == choice for setting, choice in new.choices.items())
    is_named = shares_a_choice or (bool(words) and all_in(words, old.topic))
    if act == "lifts":
        only_allows = not cues.PERMISSION.search(sentence)
        known = sum(not word.isdisjoint(old.topic.keys | old.condition.keys) for word in words)
        is_named = is_named or (any_in(words, old.topic) and known * 3 >= len(words) * 2)
        return is_named and (old.forbids or not only_allows)
    is_a_switch = cues.CHANGE.search(sentence) or cues.SWITCH.search(sentence)
    if act == "once" and not (new.forbids and is_named) and not is_a_switch:
        return False
    if not (
        all_in(words_of(new.condition), old.condition) and all_in(words_of(old.condition), new.condition)
    ):
        return not words_of(new.condition) and is_named and new.forbids != old.forbids
    if new.forbids != old.forbids:
        return is_named
    differs = any(old.choices.get(setting, choice) != choice for setting, choice in new.choices.items())
    # "Write comments in English" leaves "Answer in French" alone.
    apart = [_without_choices(each) for each in (old, new)]
    is_elsewhere = bool(words_of(apart[1])) and not any_in(words_of(apart[1]), apart[0])
    if differs and not new.forbids:
        return not is_elsewhere or bool(
            old.choices.keys() & new.choices.keys() - {"language", "length", "tone"}
        )
    # The same request again, perhaps with another figure.
    old_words, new_words = ([*each.topic.substance, *each.topic.names] for each in (old, new))
    return bool(old_words) and all_in(old_words, new.topic) and all_in(new_words, old.topic)


def _request(clause: str, condition: Wording) -> _Request:
    words = cues.WHEN_ASKED.sub(" ", _INSTEAD.sub("", clause))
    topic = wording_of("- " + cues.PROHIBITION.sub(" ", cues.REQUEST_FILLER.sub(" ", words)))
    return _Request(words, topic, condition, _choices(words), bool(cues.PROHIBITION.search(words)))


def _condition(sentence: str) -> Wording:
    when = cues.WHEN_ASKED.search(sentence)
    about = (when["about"] or when["asked"] or "") if when else ""
    return wording_of(cues.REQUEST_FILLER.split(about.strip())[0])


def _choices(words: str) -> dict[str, str]:
    return {
        setting: match.lastgroup.rstrip("_") if match.lastgroup else match[1].lower()
        for setting, cue in cues.SETTINGS.items()
        if (match := cue.search(words))
    }


def _without_choices(request: _Request) -> Wording:
    words = request.words
    for cue in cues.SETTINGS.values():
        words = cue.sub(" ", words)
    return wording_of(cues.REQUEST_FILLER.sub(" ", words))
