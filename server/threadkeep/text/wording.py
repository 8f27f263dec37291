"""Reads text into comparable keys: its names, its numbers and the words that carry its substance."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from threadkeep.text import lexicon
from threadkeep.text.languages import (
    COMMONEST,
    ENGLISH,
    Language,
    languages_of,
    listed_words,
    script_of,
    usual_stemmer,
)
from threadkeep.text.memo import memoized
from threadkeep.text.numerals import find_numerals
from threadkeep.text.unspaced import CLUSTER, windows
from threadkeep.text.words import CJK, MARKS, SOUTHEAST_ASIAN, UNSPACED, stem, unaccented, unify

Keys = frozenset[str]
"""One thing that a text says. Another text says it too if it holds any one of these keys."""

_TOKEN = re.compile(
    rf"(?P<cjk>[{CJK}]+)|(?P<clusters>[{SOUTHEAST_ASIAN}]+)|(?P<word>(?:[^\W\d_{UNSPACED}]|[{MARKS}]){{1,60}})|\S"
)
_ASCII_TOKEN = re.compile(r"(?P<word>[a-zA-Z]{1,60})|\S")
_CHINESE_FILLER = re.compile(lexicon.CHINESE_FILLER)
_GIVEN = f"[{lexicon.GIVEN_NAME_CHARACTERS}]"
_CHINESE_NAME = re.compile(
    rf"(?P<place>{'|'.join(sorted(lexicon.CHINESE_PLACES))})"
    rf"|[{lexicon.SURNAMES}](?:先生|女士|小姐|太太|老师|医生|医师|教授|经理|律师|教练|师傅|阿姨|总|{_GIVEN}{{1,2}})"
    rf"|[小老阿][{lexicon.SURNAMES}{lexicon.GIVEN_NAME_CHARACTERS}]"
    rf"|^[{lexicon.COMMON_SURNAMES}]."
    rf"|(?<=叫)(?![我你他她了做什外车]).{{2,3}}$"
    rf"|[{lexicon.TRANSLITERATING_CHARACTERS}]{{3,8}}"
    r"|[^的了是在去到于从和住读上这那个家所]{2}(?=大学|医院|银行|集团|公园|县|镇)"
)
_VERB_FOLLOWS = re.compile(r"['’]s | (?:had|went|will|[a-z]+(?:[^s\W]s|ed)) ")
_CODE_MARK = re.compile(r"[=_<>{}\[\]`#*/(]|\w\.\w")
_OPENERS = frozenset('.!?:;。([-–—•*"“')
_SAYS_LITTLE = lexicon.FUNCTION_WORDS | lexicon.REPORTING_WORDS | lexicon.SMALL_TALK
_PAUSES = frozenset(",.!?-–—")


@dataclass(slots=True)
class Wording:
    text: str = ""
    keys: set[str] = field(default_factory=set)
    """Everything that the text proves."""
    names: list[Keys] = field(default_factory=list)
    numbers: list[Keys] = field(default_factory=list)
    substance: dict[Keys, float] = field(default_factory=dict)
    """The other words that matter, and how much of a word each is: a Chinese character is half."""
    addressed: list[Keys] = field(default_factory=list)
    """Names that are only called out, as in "Thanks, Ana!"."""
    subject: Keys | None = None
    """The name that the text opens with."""
    opener: "Opener | None" = None
    first_person: bool = False
    second_person: bool = False

    @property
    def details(self) -> list[Keys]:
        return self.names + self.numbers

    def words_in(self, keys: set[str]) -> float:
        """How many words of this text's substance the keys prove."""
        return sum(size for word, size in self.substance.items() if not word.isdisjoint(keys))


class Opener(NamedTuple):
    """A first word that is an ordinary word, but may be a name too, as "Rose" is."""

    as_name: Keys
    as_word: Keys
    acts: bool
    """A verb follows it."""


class _Word(NamedTuple):
    exact: Keys
    loose: Keys
    """Also matches other endings. Empty for a word that says little."""
    plain: str
    is_first_person: bool
    can_be_name: bool


def read_wording(text: str) -> Wording:
    unified = unify(text)
    languages = languages_of(unified)
    by_script = {language.script: language for language in reversed(languages)}
    latin = by_script.get("LATIN", ENGLISH)
    # One stop word is too little to go by: "dog" is one in Danish, and code is full of others.
    is_sure = latin is ENGLISH or _stop_words_in(unified, latin) > 1
    is_code = latin is not ENGLISH and unified.isascii() and _CODE_MARK.search(unified)
    numerals, rest = find_numerals(unified, [ENGLISH] if is_code and not is_sure else languages)
    wording = Wording(text, numbers=[numeral.accepts for numeral in numerals if numeral.accepts])
    for numeral in numerals:
        wording.keys |= numeral.offers
    previous = ""
    for token in (_ASCII_TOKEN if rest.isascii() else _TOKEN).finditer(rest):
        if token.lastgroup == "word":
            language = latin if token[0] < "\u0250" else by_script.get(script_of(token[0][0]), ENGLISH)
            _add_word(wording, _word(token[0], language, is_sure or language is not latin), token, previous)
        elif token.lastgroup == "cjk":
            _add_characters(wording, token.group(), opens=not previous)
        elif token.lastgroup == "clusters":
            _add_pairs(wording, CLUSTER.findall(token.group()))
        previous = token.group()
    return wording


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in case, spacing, script or closing punctuation."""
    return "".join(unify(text).casefold().split()).rstrip(".。!")


def _stop_words_in(text: str, language: Language) -> int:
    """Less those that are English too, or "my email" would be Czech."""
    return len(listed_words(language).intersection(text.casefold().split()) - lexicon.FUNCTION_WORDS)


def _add_word(wording: Wording, word: _Word, token: re.Match[str], previous: str) -> None:
    spelling = token.group()
    wording.keys |= word.loose or word.exact
    wording.first_person |= word.is_first_person
    wording.second_person |= word.plain in lexicon.SECOND_PERSON
    if word.can_be_name:
        opens = not previous or previous in _OPENERS
        if not opens or not spelling.istitle() or not lexicon.is_ordinary(spelling.lower()):
            following = token.string[token.end() : token.end() + 2].strip()[:1]
            greeted = previous == "," or previous.lower() in lexicon.SMALL_TALK
            if greeted and following in _PAUSES and not (wording.substance or wording.names):
                wording.addressed.append(word.exact)
                return
            wording.names.append(word.exact)
            if not previous:
                wording.subject = word.exact
            return
        if not previous:
            acts = _VERB_FOLLOWS.match(token.string, token.end()) and not spelling.endswith(
                ("s", "ed", "ing")
            )
            wording.opener = Opener(word.exact, word.loose, bool(acts))
    if word.loose:
        wording.substance[word.loose] = 1


@memoized(20_000)
def _word(spelling: str, language: Language, is_sure: bool) -> _Word:
    lower, stemmer = spelling.casefold(), usual_stemmer(script_of(spelling[0]))
    plain, is_mine = unaccented(lower), lower in language.first_person
    exact = frozenset({stem(plain) if stemmer == "english" else unaccented(stem(lower, stemmer))})
    if plain in _SAYS_LITTLE:
        return _Word(exact, frozenset(), plain, is_mine, can_be_name=spelling in ("US", "LA", "Will", "Don"))
    # A short root lets "moro" match "mora", and "allergy" match "allergic", in any language.
    root = stem(lexicon.SAME_WORDS[plain]) if plain in lexicon.SAME_WORDS else min(exact)
    root = (root.rstrip("aeiou") if len(root) > 3 else root)[:5]
    roots = {f"~{root}"}
    if language is not ENGLISH:
        # The longer of the library's stop words often carry meaning.
        is_short = len(plain) <= (5 if language.script == "LATIN" else 3)
        is_likely = len(plain) <= 3 and language.code in COMMONEST and lexicon.is_ordinary(lower)
        if (is_short if is_sure else is_likely) and lower in listed_words(language):
            return _Word(exact | roots, frozenset(), plain, is_mine, can_be_name=False)
        # Names are inflected too, and in German every noun looks like one.
        exact |= {f"~{unaccented(stem(lower, language.stemmer))[:5]}"}
        roots.add(f"~{root[:4]}")
    return _Word(exact, exact | roots, plain, is_mine, can_be_name=spelling != spelling.lower())


def _add_characters(wording: Wording, run: str, *, opens: bool) -> None:
    """Text without spaces is compared by neighbouring pairs of characters."""
    wording.keys.update(run, windows(run, 2))
    wording.first_person |= "我" in run
    wording.second_person |= "你" in run or "您" in run
    for match in _CHINESE_NAME.finditer(run):
        if name := _chinese_name(match):
            wording.names += [frozenset({pair}) for pair in windows(name, 2)]
            if opens and match.start() == 0 and not match["place"]:
                wording.subject = frozenset({name[:2]})
    for piece in _CHINESE_FILLER.split(run):
        _add_pairs(wording, piece)


def _add_pairs(wording: Wording, letters: Sequence[str]) -> None:
    pairs = list(windows(letters, 2))
    wording.keys.update(letters, pairs)
    for index, letter in enumerate(letters):
        wording.substance[frozenset(pairs[max(index - 1, 0) : index + 1] or [letter])] = 0.5


def _chinese_name(match: re.Match[str]) -> str:
    """The match, less any characters that belong to an ordinary word."""
    name, run, (start, end) = match.group(), match.string, match.span()
    if match["place"]:
        return name
    if lexicon.is_ordinary(name[:2]) or (start and lexicon.is_ordinary(run[start - 1 : start + 1])):
        return ""
    if end < len(run) and lexicon.is_ordinary(run[end - 1 : end + 1]):
        return name[:-1] if len(name) > 2 else ""
    return name
