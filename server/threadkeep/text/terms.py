"""The terms that text is indexed and searched by.

The index stores what `text_terms`, `speaker_word` and `tells_news` return. So a change to them needs a
migration that empties `search_blocks`, which then fills itself again.
"""

import re
import unicodedata
from collections.abc import Iterator

from threadkeep.text.memo import memoized
from threadkeep.text.words import CJK, stem, unify

# Of bounded length, or the caches would keep whole pasted blobs alive.
_WORD = re.compile(rf"[^\W_{CJK}]{{1,64}}")
_RUN = re.compile(f"[{CJK}]+")
_ACCENTS = re.compile("[\u0300-\u036f]")

_COMMON_WORDS = frozenset(
    _WORD.findall(
        """a about after again all also am an and any are aren as at be because been before being both but by
        can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven
        having he her here hers herself him himself his how i if in into is isn it its itself just ll m may me
        might more most much must my myself no nor not now of off on once only or other our ours ourselves out
        over own re s same shall she should shouldn so some such t than that the their theirs them themselves
        then there these they this those through to too under until up us ve very was wasn we were weren what
        when where which while who whom whose why will with would wouldn you your yours yourself"""
    )
)
_COMMON_CHARACTERS = frozenset(
    "的了是在我你妳您他她它们这那个和与及或也都就还又很吗呢吧啊呀哦喔嗯啦嘛么有不没之把被给得着"
)
# Questions use the plain form ("what did you buy?") and answers the past, which no stemmer can join.
_PLAIN_FORMS = dict(
    re.findall(
        r"(\w+):(\w+)",
        """ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break
        brought:bring built:build came:come caught:catch chose:choose chosen:choose drank:drink drawn:draw
        drew:draw driven:drive drove:drive fell:fall felt:feel flew:fly flown:fly forgot:forget found:find
        gave:give given:give gone:go got:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know
        known:know led:lead left:leave lost:lose made:make met:meet paid:pay ran:run rode:ride sang:sing
        saw:see seen:see sent:send slept:sleep sold:sell spent:spend spoke:speak spoken:speak swam:swim
        taken:take taught:teach thought:think threw:throw took:take went:go won:win wore:wear written:write
        wrote:write children:child feet:foot men:man teeth:tooth women:woman""",
    )
)
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr", "prof"})
_FIRST_PERSON = re.compile(r"\b(?:i|we|my)\b|我")
_LATELY = re.compile(
    r"\b(?:yesterday|today|ago|last|recently|just|since|week|weekend|month|years?)\b|昨天|今天|最近|刚|上周|去年"
)


def plain(text: str) -> str:
    """The form of a text that the other functions here take: one case, one width, one Chinese script."""
    return unify(text).casefold()


def text_terms(text: str) -> list[str]:
    """The stems of words, and each character and pair of neighbours in CJK, which has no spaces."""
    return [*map(_word_term, _WORD.findall(text)), *_pieces(text, 1), *_pieces(text, 2)]


def telling_terms(text: str) -> list[str]:
    """`text_terms` without repeats, and without those that are common whatever the subject."""
    terms = [_word_term(word) for word in _WORD.findall(text) if word not in _COMMON_WORDS]
    terms += [piece for n in (2, 1) for piece in _pieces(text, n) if not _COMMON_CHARACTERS.issuperset(piece)]
    return list(dict.fromkeys(terms))


def speaker_word(name: str) -> str:
    """What a question would call the bearer of this name."""
    words = [run[:3] for run in _RUN.findall(name)] or _WORD.findall(name)
    return next((word for word in words if word not in _TITLES and word not in _COMMON_WORDS), "")


def possible_speaker_words(text: str) -> set[str]:
    return {*_WORD.findall(text), *_pieces(text, 2), *_pieces(text, 3)}


def tells_news(text: str) -> bool:
    """Whether the speaker seems to tell of something that happened to them."""
    return bool(_FIRST_PERSON.search(text) and _LATELY.search(text))


def _pieces(text: str, length: int) -> Iterator[str]:
    for run in () if text.isascii() else _RUN.findall(text):
        for start in range(len(run) - length + 1):
            yield run[start : start + length]


@memoized(50_000)
def _word_term(word: str) -> str:
    return stem(_PLAIN_FORMS.get(word) or _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
