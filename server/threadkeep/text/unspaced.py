"""Terms for scripts that do not set words apart: runs of neighbouring characters, which need no dictionary.

Korean has spaces, but joins its particles and endings to the word, so it is here too.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from operator import add

from threadkeep.text.languages import JAPANESE, LANGUAGES, listed_words, script_of, written_in
from threadkeep.text.lexicon import COMMON_CHARACTERS
from threadkeep.text.words import CJK, MARKS, SOUTHEAST_ASIAN, either

CJK_RUN = re.compile(f"[{CJK}]+")
_SOUTHEAST_ASIAN_RUN = re.compile(f"[{SOUTHEAST_ASIAN}]+")
# A consonant with the vowels written before, above, below and after it. No word ends inside one.
CLUSTER = re.compile(f"[เ-ไເ-ໄ]?.[{MARKS}ะาະາ]{{0,4}}")
_HANGUL_WORD = re.compile("[\uac00-\ud7a3]+")
_HIRAGANA = re.compile("[\u3041-\u309f]")


def windows(letters: Sequence[str], length: int) -> Iterator[str]:
    if length == 2:  # Several times quicker, and most of the work of indexing Chinese.
        return map(add, letters, letters[1:])
    return ("".join(letters[start : start + length]) for start in range(len(letters) - length + 1))


def pieces(text: str) -> list[str]:
    """Each character and pair in CJK. In Thai and its neighbours, each cluster of letters and each pair."""
    if text.isascii():
        return []
    found: list[str] = []
    for run in CJK_RUN.findall(text):
        found += run
        found += windows(run, 2)
    for run in _SOUTHEAST_ASIAN_RUN.findall(text):
        found += _letter_groups(run)
    return found


def korean_roots(text: str) -> list[str]:
    """Each word's first syllable without its last consonant, which endings change: 살다, 사는, 삽니다."""
    words = () if text.isascii() else _HANGUL_WORD.findall(text)
    return [unicodedata.normalize("NFD", word[0])[:2] for word in words]


def asked_pieces(text: str) -> tuple[list[str], list[str]]:
    """The pieces that tell what a question is about, and those that are more likely grammar."""
    telling: list[str] = []
    spare: list[str] = []
    if text.isascii():
        return telling, spare
    for word in _HANGUL_WORD.findall(text):
        if word not in listed_words(LANGUAGES["ko"]):
            telling.append(word[:2])
            spare += word[0], *windows(word, 2), *korean_roots(word)
    runs = CJK_RUN.findall(_HANGUL_WORD.sub(" ", text))
    for piece in (piece for length in (2, 1) for run in runs for piece in windows(run, length)):
        if not _HIRAGANA.search(piece):
            telling += () if COMMON_CHARACTERS.issuperset(piece) else (piece,)
        elif len(piece) == 2 and piece not in listed_words(JAPANESE):
            spare.append(piece)
    for run in _SOUTHEAST_ASIAN_RUN.findall(text):
        script = script_of(run[0])
        # Taking the stop words out may cut into a word that only holds one, so the whole is tried too.
        rest = _stop_words(script).sub(" ", run)
        telling += [group for part in rest.split() for group in _letter_groups(part)]
        spare += [group for group in _letter_groups(run) if not _stop_words(script).fullmatch(group)]
    # Some words are written in hiragana alone.
    return (telling, spare) if telling or _HANGUL_WORD.search(text) else (spare, [])


def _letter_groups(run: str) -> list[str]:
    clusters = CLUSTER.findall(run)
    return [*windows(clusters, 2), *(cluster for cluster in clusters if len(cluster) > 1)]


@cache
def _stop_words(script: str) -> re.Pattern[str]:
    words = (word for language in written_in(script) for word in listed_words(language))
    return re.compile(rf"{either(words)}(?![{MARKS}])")
