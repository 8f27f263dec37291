"""The program that `pdf` runs: it reads a PDF from standard input, and prints its pages' text as JSON."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import closing, suppress

import pypdfium2
from pypdfium2 import raw

from threadkeep.memory.documents.columns import Word, in_reading_order

_MAX_MEMORY_BYTES = 2 * 1024**3
# Ligatures, and the radicals that many CJK fonts give in place of the characters that look the same.
_LOOKALIKES = re.compile("[\u2e80-\u2fdf\ufb00-\ufb06]")
# NFKC leaves these radicals as they are.
_RADICALS = str.maketrans(
    "⺠⻁⻄⻅⻆⻉⻋⻑⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻫⻬⻭⻮⻯⻰⻲",
    "民虎西见角贝车長长门青韦页风飞食马骨鬼鱼鸟卤麦黄斉齐歯齿竜龙亀",
)
_HYPHEN_AT_A_LINE_END = "\x02"
_WORD = re.compile(r"\S+")


def main() -> None:
    max_pages, max_chars, seconds = map(int, sys.argv[1:])
    _limit_myself(seconds)
    answer: list[str] | str
    try:
        answer = _pages(sys.stdin.buffer.read(), max_pages, max_chars)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        answer = "encrypted" if is_locked else "damaged"
    json.dump(answer, sys.stdout)


def _limit_myself(seconds: int) -> None:
    """The limit on CPU ends this process even if the server has died."""
    if sys.platform != "win32":
        import resource

        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_CPU: seconds + 1,
            resource.RLIMIT_AS: _MAX_MEMORY_BYTES,
        }
        for kind, most in limits.items():
            with suppress(ValueError, OSError):  # It is lower already, or this system has no such limit.
                resource.setrlimit(kind, (most, most))


def _pages(data: bytes, max_pages: int, max_chars: int) -> list[str]:
    document = pypdfium2.PdfDocument(data)
    if len(document) > max_pages:
        return [""] * (max_pages + 1)
    pages = []
    for page in document:
        with closing(page), closing(page.get_textpage()) as letters:
            text = "\n".join(in_reading_order(list(_lines(letters))))
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").translate(_RADICALS)
        pages.append(_LOOKALIKES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text))
        if (max_chars := max_chars - len(text)) < 0:
            break
    return pages


def _lines(letters: pypdfium2.PdfTextPage) -> Iterator[list[Word]]:
    """In the order in which they are drawn. Read letter by letter, so that each has the index of its box."""
    codes = (raw.FPDFText_GetUnicode(letters.raw, index) for index in range(letters.count_chars()))
    text = "".join(chr(code) if 0 < code <= sys.maxunicode else "\ufffd" for code in codes)
    for line in re.finditer(f"[^\r\n{_HYPHEN_AT_A_LINE_END}]+{_HYPHEN_AT_A_LINE_END}?", text):
        words = []
        for word in _WORD.finditer(text, *line.span()):
            left, bottom, _, top = letters.get_charbox(word.start(), loose=True)
            right = letters.get_charbox(word.end() - 1, loose=True)[2]
            words.append(Word(word[0].replace(_HYPHEN_AT_A_LINE_END, "-"), left, right, top - bottom))
        if words:
            yield words


if __name__ == "__main__":
    main()
