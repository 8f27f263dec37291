"""The terms that text is indexed and searched by.

The index stores these, so a change to `text_terms` needs a migration that empties it. It refills itself.
"""

import re
from functools import lru_cache

from threadkeep.context.words import CJK, stem, unify

_STOP_WORDS = frozenset(
    re.split(
        r"\s+",
        """a about after again all also am an and any are aren as at be because been before being both but by
        can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven
        having he her here hers herself him himself his how i if in into is isn it its itself just ll m may me
        might more most much must my myself no nor not now of off on once only or other our ours ourselves out
        over own re s same shall she should shouldn so some such t than that the their theirs them themselves
        then there these they this those through to too under until up us ve very was wasn we were weren what
        when where which while who whom whose why will with would wouldn you your yours yourself""",
    )
)
_STOP_CHARACTERS = frozenset(
    "的了是在我你您他她它们这那个和与及或也都就还又很吗呢吧啊呀哦嗯啦嘛么有不没之把被给得着"
)
_PIECES = re.compile(rf"([{CJK}]+)|([^\W_{CJK}]+)")


def text_terms(text: str) -> list[str]:
    """In order, with repeats: stems of words, and the single characters and pairs of CJK runs."""
    terms = []
    for run, word in _PIECES.findall(unify(text).casefold()):
        if run:
            terms += [character for character in run if character not in _STOP_CHARACTERS]
            terms += [
                pair for pair in map(str.__add__, run, run[1:]) if not _STOP_CHARACTERS.issuperset(pair)
            ]
        elif word not in _STOP_WORDS:
            terms.append(_word_term(word))
    return terms


@lru_cache(maxsize=50_000)
def _word_term(word: str) -> str:
    return stem(word[:40])
