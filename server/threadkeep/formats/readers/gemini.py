"""Gemini's part of Google Takeout, `MyActivity.json`: a record for each prompt, the newest first."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain, islice, takewhile
from tempfile import TemporaryFile
from typing import Any

from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import Chat, Line, Reading, Record
from threadkeep.formats.json_stream import Spool
from threadkeep.formats.readers.fields import (
    as_array,
    as_object,
    as_objects,
    as_text,
    with_files,
)
from threadkeep.formats.readers.times import moment
from threadkeep.objects import storable

NAME, TITLE = "gemini", "Gemini (Google Takeout)"
PRODUCT = re.compile(r"gemini|\bbard\b", re.IGNORECASE)

_MAX_PAUSE = timedelta(minutes=30)
_ENOUGH_PROMPTS = 20
_KNOWN_PREFIX = re.compile(
    r"(?:Prompted|Asked|Eingegebener Prompt|Gav instruktionen|送信したメッセージ)(?:[:：]\s?|\s)",
    re.IGNORECASE,
)
_ANY_PREFIX = re.compile(r"[^:：\xa0\n]{1,40}(?:\xa0?:\s|：|\xa0)")
_OTHER_ACTIVITY = re.compile(r"(Used|Created|Selected|Gave feedback)\b")
_CHAT_ADDRESS = re.compile(r"gemini\.google\.com/app/(?:c/)?(\w+)")
# Python's own parser takes quadratic time on tags that are never closed.
_MARKDOWN: dict[str, Any] = {
    "heading_style": "atx",
    "bullets": "-",
    "escape_asterisks": False,
    "escape_underscores": False,
    "strip": ["img"],
    "bs4_options": "lxml",
}


def owns(record: Any) -> bool:
    record = as_object(record)
    if not record.keys() >= {"header", "title", "time"}:
        return False
    return any(
        PRODUCT.search(as_text(name)) for name in as_array(record.get("products")) or [record["header"]]
    )


def read(records: Iterable[Record], reading: Reading) -> Iterator[Chat]:
    """Prompts are one conversation if they link to the same one, or else if they are minutes apart."""
    with TemporaryFile() as file:
        spool = Spool(file, iter(records))
        prefix = _prefix(spool, reading)
        awaited = Counter(map(_chat_id, spool))
        chats: dict[str, list[list[Line]]] = {}
        for record in spool:
            chat_id = _chat_id(record)
            awaited[chat_id] -= 1
            if exchange := _exchange(record, prefix, reading):
                if not chat_id and "" in chats and _are_apart(chats[""][-1][0], exchange[0]):
                    yield _chat(chats.pop(""), "")
                chats.setdefault(chat_id, []).append(exchange)
            if not awaited[chat_id] and chat_id in chats:
                yield _chat(chats.pop(chat_id), chat_id)


def _prefix(records: Iterable[Record], reading: Reading) -> re.Pattern[str]:
    """What stands before a prompt in the account's language: how the records with an answer begin."""
    titles = [
        as_text(each["title"])[:80]
        for each in islice((each for each in records if each.get("safeHtmlItem")), 1000)
    ]
    if not titles or any(map(_KNOWN_PREFIX.match, titles)):
        return _KNOWN_PREFIX
    marked = Counter(found[0] for found in map(_ANY_PREFIX.match, titles) if found)
    for prefix, count in marked.most_common(1):
        if count * 2 > len(titles):
            return re.compile(re.escape(prefix))
    places = zip(*(title.split(" ")[:-1] for title in titles), strict=False) if len(set(titles)) > 1 else ()
    shared = list(takewhile(lambda words: len(set(words)) == 1, places))
    # A few prompts may well begin alike.
    if shared and len(titles) < _ENOUGH_PROMPTS:
        reading.skipped["words that open every prompt (taken for Google's own)"] += len(shared)
    return re.compile("".join(re.escape(f"{words[0]} ") for words in shared))


def _exchange(record: Record, prefix: re.Pattern[str], reading: Reading) -> list[Line]:
    title = as_text(record["title"])
    answers = [_markdown(as_text(item.get("html"))) for item in as_objects(record.get("safeHtmlItem"))]
    found = prefix.match(title.lstrip())
    opening = found[0] if found else ""
    if not opening and (not answers or _OTHER_ACTIVITY.match(title)):
        reading.skipped["records of activity that are not prompts"] += 1
        return []
    reading.skipped["prompts that may still begin with Google's own words"] += not opening
    at = moment(record["time"], reading)
    prompt = with_files(
        title.lstrip()[len(opening) :], as_array(record.get("attachedFiles")), reading.skipped
    )
    answer = "\n\n".join(filter(None, answers))
    return [
        Line("user", prompt, created_at=at),
        *([Line("assistant", answer, created_at=at)] if answer else []),
    ]


def _markdown(html: str) -> str:
    # Only here, since the parsers take 8 MB and most processes never see HTML.
    from bs4 import ParserRejectedMarkup
    from markdownify import markdownify

    try:
        # In a tag, since the parser warns of bare text that looks like an address.
        return re.sub(r"(?<=\S)  \n", "\n", markdownify(f"<div>{storable(html)}</div>", **_MARKDOWN)).strip()
    except (RecursionError, ParserRejectedMarkup, ValueError):
        raise InvalidRequestError(
            "An answer's HTML is damaged or nested too deeply. Export it again."
        ) from None


def _chat_id(record: Record) -> str:
    addresses = [record.get("titleUrl"), *(each.get("url") for each in as_objects(record.get("details")))]
    return next((found[1] for each in addresses if (found := _CHAT_ADDRESS.search(as_text(each)))), "")


def _are_apart(one: Line, other: Line) -> bool:
    return bool(one.created_at and other.created_at and abs(one.created_at - other.created_at) > _MAX_PAUSE)


def _chat(exchanges: list[list[Line]], chat_id: str) -> Chat:
    exchanges.reverse()
    if all(prompt.created_at for prompt, *_ in exchanges):
        exchanges.sort(key=lambda exchange: exchange[0].created_at or 0)
    lines = list(chain.from_iterable(exchanges))
    # Known by how it began, so that a later export adds to it.
    began = lines[0].created_at and f"{lines[0].created_at:%FT%T} {lines[0].content}"
    return Chat(NAME, lines, source_id=chat_id or began or None)
