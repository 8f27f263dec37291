"""`MyActivity.html`, which Google Takeout makes unless it is asked for JSON: a card for each record."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import pairwise, takewhile

from threadkeep.formats.chats import Chat, Reading, Record
from threadkeep.formats.readers import gemini
from threadkeep.formats.readers.times import Stamp, parse_stamp, times_of

NAME, TITLE = gemini.NAME, gemini.TITLE

_CARD = re.compile(r'<div class="outer-cell\b', re.IGNORECASE)
_BREAK = re.compile(r"<br\s?/?>", re.IGNORECASE)
_BLOCK = re.compile(r"<(?:p|h\d|[ou]l|pre|table|blockquote)\b")
_ATTACHED = re.compile(r"Attached \d+ files?\.", re.IGNORECASE)


def owns(text: str) -> bool:
    return text.lstrip().startswith("<") and bool(_CARD.search(text))


def read(text: str, reading: Reading) -> Iterator[Chat]:
    return gemini.read(_records(text, reading), reading)


def _records(text: str, reading: Reading) -> Iterator[Record]:
    """As the JSON has them. One card is parsed at a time, since a tree is many times its text's size."""
    from bs4 import ParserRejectedMarkup

    cards = []
    for start, end in pairwise((*(found.start() for found in _CARD.finditer(text)), len(text))):
        try:
            card = _card(text[start:end])
        except (RecursionError, ParserRejectedMarkup):
            card = None
        if card:
            cards.append(card)
        else:
            reading.skipped["entries in no known format"] += 1
    for (record, _), at in zip(cards, times_of([stamp for _, stamp in cards], reading), strict=True):
        yield record | {"time": at and at.isoformat()}


def _card(html: str) -> tuple[Record, Stamp] | None:
    from bs4 import BeautifulSoup

    card = BeautifulSoup(html, "lxml")
    header, content = card.select_one(".header-cell"), card.select_one(".content-cell")
    if not (header and content and gemini.PRODUCT.search(header.get_text())):
        return None
    # The prompt's lines, its attachments, the time, and then the answer, whose tags are the first blocks.
    pieces = _BREAK.split(content.decode_contents())
    texts = [
        unescape(re.sub(r"<[^<>]*>", "", piece))
        for piece in takewhile(lambda piece: not _BLOCK.search(piece), pieces)
    ]
    stamps = [
        (n, stamp)
        for n, line in enumerate(texts)
        if n and (stamp := parse_stamp(line)) and stamp.clock is not None
    ]
    if not stamps:
        return None
    at, stamp = stamps[-1]
    files = next((n for n in range(1, at) if _ATTACHED.fullmatch(texts[n].strip())), at)
    answer = "<br>".join(pieces[at + 1 :]).strip()
    record = {
        "title": "\n".join(texts[:files]).strip(),
        "attachedFiles": [line.strip("-\xa0 \n") for line in texts[files + 1 : at]],
        "details": [{"url": link.get("href")} for link in card.select(".mdl-typography--caption a")],
        "safeHtmlItem": [{"html": answer}] if answer else [],
    }
    return record, stamp
