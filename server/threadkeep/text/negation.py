"""Whether a statement says the opposite of its sources, by a "not" that one has and the other lacks.

Each clause of the statement is set beside the source's clauses that share most words with it. It is
contradicted if all of those disagree. Whatever is in doubt, such as "dislikes", disagrees with nothing.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from threadkeep.text.languages import CHINESE, ENGLISH, LANGUAGES, Language, possible_languages
from threadkeep.text.memo import memoized
from threadkeep.text.wording import Keys, read_wording
from threadkeep.text.words import MARKS, UNSPACED, either, unify

_CLAUSE = re.compile(r"(?:[^,;:.!?。、،؟।()—–\n]|[,.:](?=\d))++[?؟]?")
_CONJUNCTION = re.compile(
    r" (?:-|and|but|because|so(?= I| we)|although|though|while|when|who|which|as|aber|und|mais|et|pero"
    r"|mas|но|и|а) |但是?|可是|而是|因为|所以"
)
_ENGLISH = r"\b(?:not|no|never|cannot|neither|nor|(?:do|does|did|is|was|ca)nt)\b(?!-)|n['’]t\b"
_CHINESE = "[不没未]"
# A "not" that denies nothing.
_IDIOM = re.compile(
    r"\b(?:not (?:only|just)|or not|no (?:matter|doubt|wonder|worries)|no(?= I\b| it\b| we\b)"
    r"|can(?:['’]?t|not) (?:wait|believe|help))\b|n['’]t (?:I|you|we|they|he|she|it)\b"
    r"|(.)[不没]\1|不得不|[差对了]不[多起]|忍不住|没想到|没问题|没关系|未来|不好意思|不过(?!敏)|不[错仅但少断久同管然论]",
    re.IGNORECASE,
)
# These deny without a "not", or take a "not" back: "never been so happy", "if it doesn't rain".
_IN_DOUBT = re.compile(
    r"\b(?:dis(?:lik|agree|approv|abl)\w+|hat(?:e[sd]?|ing)|avoid\w*|without|stop\w*|quit(?:s|ting)?"
    r"|g[ai]ve[ns]? up"
    r"|lack\w*|refus\w+|declin\w+|den(?:y|ie[sd])|fail\w*|miss(?:e[sd]|ing)|los(?:t|es?|ing)|cancel\w*"
    r"|struggl\w+"
    r"|un(?!der|ti|i|cl)\w{4,}|im?n?(?:possible|tolerant)|non-?\w+|\w+less|free|nothing|nobody|hardly"
    r"|rarely|yet"
    r"|if|since|unless|until|whether|instead|rather|than|used to|first time|ohne|sans|sin|sem|senza|без)\b"
    r"|(?:n['’]t|not|never) (?:\w+ ){1,3}(?:so|such|more|better|happier|enough|before)\b"
    r"|讨厌|避免|拒绝|戒|禁|忌|[无别勿非]|取消|停止|如果|是否|难以",
    re.IGNORECASE,
)
_NOT_THE_POINT = re.compile(
    r"\A(?:\W*(?:longer|always|usually|actually|like|enjoy|want|own)\b)+|\A(?:[再太会能想要是有]|喜欢)+",
    re.IGNORECASE,
)
_UNABLE = re.compile(r"\bunable to\b", re.IGNORECASE)
_WITH = re.compile(r"\bwith(out)? (?:an? |the |any )?(\w+)")
_PREFIXED = re.compile(r"\b(un|dis|non-?)?([a-z]{4,}?)s?\b")
_QUESTION_ENDS = ("?", "？", "؟", "吗")
_LONGEST_CLAUSE = 400


class _Clause(NamedTuple):
    words: list[Keys]
    keys: set[str]
    negation: str | None
    """The word that denies it, "" if none does, and None if that is in doubt."""
    denied: list[Keys]
    """The words after that one, in a language where it comes before what it denies."""

    def shared_with(self, other: "_Clause") -> int:
        return sum(not word.isdisjoint(other.keys) for word in self.words)


def contradicts(statement: str, sources: Iterable[str]) -> bool:
    statement, *sources = (_UNABLE.sub("cannot", text) for text in (statement, *sources))
    if not any(_any_negation().search(unify(text)) for text in (statement, *sources)):
        return _turns_a_word(statement.lower(), " ".join(sources).lower())
    theirs = [clause for text in sources for clause in _clauses(text)]
    asked = any(text.rstrip().endswith(_QUESTION_ENDS) for text in sources)
    for clause in _clauses(statement):
        shared = [clause.shared_with(other) for other in theirs]
        most = max(shared, default=0)
        nearest = (other for other, count in zip(theirs, shared, strict=True) if count == most)
        # A "not" needs a source as a number does, unless it may be the answer to a question.
        related = [other for other, count in zip(theirs, shared, strict=True) if count]
        if clause.negation and most > 1 and not asked and all(_is_plain(each, clause) for each in related):
            return True
        if most and all(_denies(clause, other) or _denies(other, clause) for other in nearest):
            return True
    return False


def _turns_a_word(statement: str, source: str) -> bool:
    """As "with parking" does to "without parking", and "available" to "unavailable"."""
    for pattern in (_WITH, _PREFIXED):
        ours, theirs = (
            {(bool(denial), word) for denial, word in pattern.findall(text)} for text in (statement, source)
        )
        if any((not is_denied, word) in theirs - ours for is_denied, word in ours - theirs):
            return True
    return False


def _is_plain(clause: _Clause, negative: _Clause) -> bool:
    # The Portuguese "no" is no denial, which shows when both have it.
    return clause.negation == "" and negative.negation not in clause.keys


def _denies(negative: _Clause, positive: _Clause) -> bool:
    if not negative.negation or not _is_plain(positive, negative):
        return False
    if not negative.denied:
        fewest = min(len(negative.words), len(positive.words))
        return 3 * negative.shared_with(positive) >= 2 * fewest > 0
    head, *rest = (not word.isdisjoint(positive.keys) for word in negative.denied)
    # "Not allergic to nuts" leaves room for "allergic to cats".
    return head and (
        not rest or any(rest[:2]) or positive.shared_with(negative) >= len(positive.words) - 1 > 0
    )


@memoized(2000)
def _clauses(sentence: str) -> list[_Clause]:
    """Questions are left out, since they say nothing either way."""
    sentence = unify(sentence)
    languages = possible_languages(sentence)
    return [
        _read(clause[:_LONGEST_CLAUSE], languages)
        for part in _CLAUSE.findall(sentence)
        if not part.endswith(_QUESTION_ENDS)
        for clause in _CONJUNCTION.split(part)
    ]


def _read(text: str, languages: list[Language]) -> _Clause:
    text = _IDIOM.sub(" ", text)
    found = {language: list(_negation(language).finditer(text)) for language in languages}
    language = max(found, key=lambda each: len(found[each]), default=ENGLISH)
    matches = found.get(language, [])
    wording = read_wording(text if language.script == "LATIN" else _negation(language).sub(" ", text))
    # Names and numbers count twice, so that "lives in Lisbon" is set beside "not Lisbon".
    words = [*wording.substance, *wording.details * 2]
    # A very short word is often another language's too: "no", "ne", "en".
    is_short = all(len(match[0]) < 3 for match in matches)
    is_disputed = is_short and any(not found[rival] for rival in found if rival.script == language.script)
    leads = language in (ENGLISH, CHINESE)
    if _IN_DOUBT.search(text) or (matches and is_disputed) or (leads and len(matches) > 1):
        return _Clause(words, wording.keys, None, [])
    if not matches:
        # It may be in another language than it seems.
        is_sure = languages == [ENGLISH] or not _any_negation().search(text)
        return _Clause(words, wording.keys, "" if is_sure else None, [])
    after = read_wording(_NOT_THE_POINT.sub("", text[matches[0].end() :]) if leads else "")
    return _Clause(words, wording.keys, matches[0][0].lower(), [*after.substance, *after.details])


@cache
def _negation(language: Language) -> re.Pattern[str]:
    if language in (ENGLISH, CHINESE):
        return re.compile(_ENGLISH if language is ENGLISH else _CHINESE, re.IGNORECASE)
    return re.compile(_pattern(language.negations), re.IGNORECASE)


@cache
def _any_negation() -> re.Pattern[str]:
    words = {word for language in LANGUAGES.values() for word in language.negations}
    return re.compile(f"{_ENGLISH}|{_pattern(words)}", re.IGNORECASE)


def _pattern(words: Iterable[str]) -> str:
    joined = {word for word in words if re.match(f"[{UNSPACED}]", word)}
    return rf"\b{either(set(words) - joined)}(?![\w{MARKS}])|{either(joined)}"
