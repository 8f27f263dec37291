"""The languages that the server knows, and which of them a text is in.

A language is one line of the table. Its stems come from Snowball, its stop words from Stopwords ISO, and
its dates and number words from CLDR, each by its code and only once a text needs them.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from threadkeep.text.lexicon import FUNCTION_WORDS, word_set
from threadkeep.text.memo import memoized
from threadkeep.text.words import CJK, MARKS, unify

# Code | script | Snowball's stemmer | the words for "not" | the words for "I", "my" and "we"
_TABLE = """
ar | ARABIC     | arabic     | لا لم لن ليس لست ليست ولا ولم | أنا انا نحن لدي عندي
ca | LATIN      | catalan    | no mai sense                | jo meu meva tinc
cs | LATIN      | czech      | ne není nejsem nemám nemá nikdy | já můj moje jsem mám
da | LATIN      | danish     | ikke aldrig ingen           | jeg min mit mine vi
de | LATIN      | german     | nicht nie kein keine keinen keiner | ich mein meine meinen wir
el | GREEK      | greek      | δεν μην ποτέ                | εγώ μου είμαι έχω
en | LATIN      | english    | not no never cannot neither nor | i my me mine we our
eo | LATIN      | esperanto  | ne neniam                   | mi mia
es | LATIN      | spanish    | no nunca jamás ni tampoco   | yo mi mis soy estoy tengo
et | LATIN      | estonian   | ei pole mitte               | ma mina minu
eu | LATIN      | basque     | ez                          | ni nire
fa | ARABIC     | persian    | نه نیست نیستم ندارم ندارد هرگز | من
fi | LATIN      | finnish    | ei en emme eivät            | minä minun minulla olen
fr | LATIN      | french     | pas jamais aucun aucune     | je j mon ma mes nous
ga | LATIN      | irish      | ní níl níor                 | mé mo agam
he | HEBREW     |            | לא אין איני אינו אינה ולא   | אני שלי לי אנחנו
hi | DEVANAGARI | hindi      | नहीं मत                      | मैं मेरा मेरी मेरे मुझे हम
hr | LATIN      | serbian    | ne nije nisam nemam nema nikad | ja moj moja imam
hu | LATIN      | hungarian  | nem nincs soha sem          | én nekem vagyok
hy | ARMENIAN   | armenian   | ոչ չեմ չի չէ                | ես իմ
id | LATIN      | indonesian | tidak bukan tak belum       | saya aku kami
it | LATIN      | italian    | non mai nessun              | io mio mia miei ho
ja | KANA       |            | ない ません なかった          | 私 僕 俺
km | KHMER      |            | មិន                          | ខ្ញុំ
ko | HANGUL     |            | 않 없 아니 아닙              | 나는 저는 내 제 우리
lo | LAO        |            | ບໍ່                          | ຂ້ອຍ
lt | LATIN      | lithuanian | ne nėra nesu niekada        | aš mano
my | MYANMAR    |            | ဘူး                          | ကျွန်တော် ကျွန်မ
ne | DEVANAGARI | nepali     | छैन होइन                     | म मेरो
nl | LATIN      | dutch      | niet geen nooit             | ik mijn wij
no | LATIN      | norwegian  | ikke aldri ingen            | jeg min mitt mine vi
pl | LATIN      | polish     | nie nigdy                   | ja mój moja jestem mam
pt | LATIN      | portuguese | não nunca nem jamais        | eu meu minha meus minhas estou sou tenho
ro | LATIN      | romanian   | nu niciodată                | eu meu mea
ru | CYRILLIC   | russian    | не нет никогда ни           | я мой моя мои меня мне мы
st | LATIN      | sesotho    |                             | nna
sv | LATIN      | swedish    | inte aldrig ingen inga      | jag min mitt mina vi
ta | TAMIL      | tamil      | இல்லை அல்ல                  | நான் என் எனக்கு
th | THAI       |            | ไม่                          | ฉัน ผม
tr | LATIN      | turkish    | değil değilim yok asla      | ben benim
uk | CYRILLIC   |            | не ні немає ніколи          | я мій моя мене мені ми
vi | LATIN      |            | không chưa chẳng            | tôi mình
yi | HEBREW     | yiddish    | נישט ניט                    | איך
zh | CJK        |            | 不 没 未                    | 我
"""


@dataclass(frozen=True, slots=True, eq=False)
class Language:
    code: str
    script: str
    stemmer: str
    negations: frozenset[str]
    first_person: frozenset[str]

    def without_prefix(self, word: str) -> str:
        """Snowball leaves the "ge" of "gekauft", and the article of a short Arabic word."""
        if self.code == "ar" and len(word) > 3:
            return word.removeprefix("ال")
        is_participle = self.code in ("de", "nl") and len(word) > 5 and word.endswith(("t", "d", "en"))
        return word.removeprefix("ge") if is_participle else word


LANGUAGES = {
    code: Language(code, script, stemmer, word_set(negations), word_set(first_person))
    for line in _TABLE.strip().splitlines()
    for code, script, stemmer, negations, first_person in [map(str.strip, line.split("|"))]
}
ENGLISH, CHINESE, JAPANESE = LANGUAGES["en"], LANGUAGES["zh"], LANGUAGES["ja"]

_LETTERS = re.compile(rf"[{CJK}]{{1,64}}|(?:[^\W\d_{CJK}]|[{MARKS}]){{1,64}}")
_ASCII_LETTERS = re.compile("[a-z]{1,64}")
_KANA = re.compile("[\u3041-\u30fa]")
_CODE = re.compile(r"`[^`]*`|(?<![!-~])[!-~]*[/_=(][!-~]*")
_ALSO_ENGLISH = word_set("""
    design dog email final go hi local mind multiple nice oh ok pic post save start store super total unique
    visa word
""")
"""Stop words elsewhere, which would make "Hi, Jon!" French and "Nice job!" Turkish."""
_SAMPLE_CHARS = 2000
_PHRASE_WORDS = 4
COMMONEST = ("en", "es", "de", "fr", "pt", "it", "ru", "ar", "hi", "he")
"""Settles a tie."""


def languages_of(text: str) -> list[Language]:
    """The likeliest language for each script in a text, or several, commonest first, if they tie."""
    return list(_languages_of(text[:_SAMPLE_CHARS].casefold()))


@memoized(2048)
def _languages_of(text: str) -> Sequence[Language]:
    if text.isascii():
        return likeliest(set(_ASCII_LETTERS.findall(text)), "LATIN")
    found = [
        language for script, words in _by_script(text).items() for language in likeliest(set(words), script)
    ]
    if _KANA.search(text):
        return [JAPANESE, *(language for language in found if language not in (CHINESE, JAPANESE))]
    return found


def main_language(text: str) -> Language:
    """That of the script which most of the text is in. Chinese about software is full of English words."""
    words = _by_script(_CODE.sub(" ", text).casefold())
    if kana := words.pop("KANA", []):
        words["CJK"] = words.get("CJK", []) + kana
    script = max(words, key=lambda each: _size(words[each]) * (1 if each == "LATIN" else 2), default="LATIN")
    if script == "CJK":
        return JAPANESE if len(_KANA.findall(text)) * 5 > sum(map(len, words[script])) else CHINESE
    return next(iter(likeliest(set(words.get(script, ())), script)), ENGLISH)


def possible_languages(text: str) -> list[Language]:
    """As `languages_of`, but English does not win a tie: "Mora no Porto" may be Portuguese."""
    languages = languages_of(text)
    if ENGLISH in languages:
        words = {word for word in _LETTERS.findall(text[:_SAMPLE_CHARS].casefold()) if word < "\u0250"}
        if not _is_plainly_english(words, words & _foreign_signs()) and (votes := _votes(words, "LATIN")):
            most = max(votes.values())
            tied = [language for language in written_in("LATIN") if votes[language] == most]
            return list(dict.fromkeys(languages + tied))
    return languages


def likeliest(words: set[str], script: str) -> list[Language]:
    """Judged by the stop words and accented letters among some lower-case words. English wins a tie."""
    candidates = written_in(script)
    if len(candidates) < 2:
        return candidates
    if script == "LATIN" and _is_plainly_english(words, words & _foreign_signs()):
        return [ENGLISH]
    votes = _votes(words, script)
    most = max(votes.values(), default=0)
    if script == "LATIN" and votes[ENGLISH] == most:
        return [ENGLISH]
    return sorted((language for language in candidates if votes[language] == most), key=_commonness)


def foreign_words(words: Sequence[str], distinct: set[str]) -> Iterator[tuple[Language, Collection[str]]]:
    """Those of a text's words that may not be English, with their likeliest language.

    That is English itself for a phrase inside English, and where nothing shows any language.
    """
    by_script = {"LATIN": distinct}
    if not "".join(words).isascii():
        by_script = defaultdict(set)
        for word in distinct:
            by_script[script_of(word[0])].add(word)
    for script, theirs in by_script.items():
        strangers = theirs & _foreign_signs()
        if script == "LATIN" and _is_plainly_english(theirs, strangers):
            if len(strangers) > 1:
                yield from _foreign_phrases(words, strangers)
        elif (spelled := set(filter(_LETTERS.fullmatch, theirs))) and written_in(script):
            yield likeliest(spelled, script)[0], spelled


def _is_plainly_english(words: set[str], strangers: set[str]) -> bool:
    english = len(words & _english_signs())
    # Most English is told from this alone, unless it has accents, which count as signs too.
    if (lead := english - 2 * len(strangers)) > 3 or (lead > 1 and "".join(words).isascii()):
        return True
    votes = _votes(words, "LATIN")
    rival = max((count for language, count in votes.items() if language is not ENGLISH), default=0)
    return english > rival and (english > 1 or not rival)


def _foreign_phrases(words: Sequence[str], strangers: set[str]) -> Iterator[tuple[Language, Collection[str]]]:
    """Inside English text, the words around two of another language's stop words that stand close."""
    places = [place for place, word in enumerate(words) if word in strangers]
    signs = _signs("LATIN")
    for first, second in pairwise(places):
        is_close = second - first <= _PHRASE_WORDS and words[first] != words[second]
        if is_close and not set(signs[words[first]]).isdisjoint(signs[words[second]]):
            near = words[max(first - _PHRASE_WORDS, 0) : second + _PHRASE_WORDS + 1]
            yield ENGLISH, set(filter(str.isalpha, near)) - _english_signs()


@cache
def usual_stemmer(script: str) -> str:
    """That of the commonest language in the script."""
    return min(written_in(script), key=_commonness).stemmer if written_in(script) else ""


def _commonness(language: Language) -> tuple[int, str]:
    return (COMMONEST.index(language.code) if language.code in COMMONEST else len(COMMONEST)), language.code


def is_other_language(text: str, source: str) -> bool:
    """Whether a note is plainly in another language or script than its source. False when in doubt."""
    note, said = (_by_script(_CODE.sub(" ", each[: 20 * _SAMPLE_CHARS])) for each in (text, source))
    # Names keep their own script in any language.
    latin = note.pop("LATIN", [])
    opener = [word for word in latin[:1] if word.istitle() and word.lower() in _foreign_signs()]
    if latin := opener + [word for word in latin if word.islower()]:
        note["LATIN"] = latin
    if not note or not said:
        return False
    script = max(note, key=lambda each: _size(note[each]))
    words, theirs = (
        {word.casefold() for word in note[script]},
        {word.casefold() for word in said.get(script, ())},
    )
    if script in ("CJK", "KANA"):
        return _is_other_han(*("".join(each.get("CJK", []) + each.get("KANA", [])) for each in (note, said)))
    if _size(note[script]) < 6 or 2 * len(words & theirs) > len(words):
        return False
    # Chords, initials and brands do not make a Chinese chat partly French.
    prose = {word for word in said.get(script, ()) if word.islower() and len(word) > 1}
    if not theirs or (len(said) > 1 and script == "LATIN" and not _votes(prose, script)):
        return True
    ours, votes = _votes(words, script), _votes(theirs, script)
    leaders = [language for language, count in ours.items() if count == max(ours.values())]
    rival = max(votes, key=votes.__getitem__, default=None)
    if not leaders or rival is None or votes[rival] < 3:
        return False
    # Neighbouring languages share stop words, so only those that the other lacks count.
    signs = _signs(script)
    words |= _letter_signs(words)
    return all(
        sum(leader in signs[word] and rival not in signs[word] for word in words & signs.keys()) >= 2
        and 4 * sum(leader in signs[word] and rival not in signs[word] for word in theirs & signs.keys())
        < votes[rival] - votes[leader]
        for leader in leaders
    )


@memoized(10_000)
def script_of(character: str) -> str:
    script = unicodedata.name(character, "?").partition(" ")[0]
    return "KANA" if "GANA" in script or "KANA" in script else script


@cache
def written_in(script: str) -> list[Language]:
    return [language for language in LANGUAGES.values() if language.script == script]


@cache
def listed_words(language: Language) -> frozenset[str]:
    """The library's stop words. They show a language well, but some carry meaning, as "trabajo" does."""
    import stopwordsiso

    spelled = (
        unicodedata.normalize("NFKC", word).casefold() for word in stopwordsiso.stopwords(language.code)
    )
    listed = set(filter(_LETTERS.fullmatch, spelled))
    if language is ENGLISH:  # Its list holds every country's code.
        listed = {word for word in listed if len(word) > 2} | FUNCTION_WORDS
    return frozenset(listed | language.negations | language.first_person)


@cache
def _english_signs() -> frozenset[str]:
    return listed_words(ENGLISH)


@cache
def _foreign_signs() -> frozenset[str]:
    return frozenset(word for word in _signs("LATIN") if len(word) > 1) - _english_signs()


@cache
def _signs(script: str) -> dict[str, tuple[Language, ...]]:
    """The languages that each stop word points to, and each letter outside ASCII, written as `+é`."""
    signs: defaultdict[str, tuple[Language, ...]] = defaultdict(tuple)
    for language in written_in(script):
        words = listed_words(language) - _ALSO_ENGLISH
        for sign in words | _letter_signs(words) if script == "LATIN" else words:
            signs[sign] += (language,)
    return dict(signs)


def _letter_signs(words: Collection[str]) -> set[str]:
    letters = "".join(words)
    return set() if letters.isascii() else {f"+{letter}" for letter in set(letters) if letter > "z"}


def _votes(words: set[str], script: str) -> Counter[Language]:
    signs = _signs(script)
    return Counter(language for sign in words | _letter_signs(words) for language in signs.get(sign, ()))


def _by_script(text: str) -> dict[str, list[str]]:
    words = defaultdict(list)
    for word in _LETTERS.findall(text):
        words[script_of(word[0])].append(word)
    return words


def _size(words: list[str]) -> int:
    """In letters, of which a Chinese character is worth about three."""
    return sum(map(len, words)) * (3 if script_of(words[0][0]) in ("CJK", "KANA") else 1)


def _is_other_han(note: str, source: str) -> bool:
    """Tells apart Japanese, Simplified Chinese, Traditional Chinese, and a source in none of them."""
    if len(note) < 4 or not source:
        return len(note) >= 3 and not source
    kana, their_kana = (len(_KANA.findall(each)) / len(each) for each in (note, source))
    if kana or their_kana:
        return (kana > 0.2 and not their_kana) or (their_kana > 0.3 and not kana and len(note) >= 10)
    # A character is respelled if the source has it only in the other script.
    ours, theirs = set(note), set(source)
    simplified = {unify(character) for character in theirs} - theirs
    made_traditional = {character for character in ours - theirs if unify(character) in theirs}
    return len(ours & simplified) >= 2 or len(made_traditional) >= 2
