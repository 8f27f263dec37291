"""A table with a row for each message: CSV with any usual separator, or a table in a DOCX."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from io import StringIO
from itertools import islice, starmap

from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import Chat, Reading
from threadkeep.formats.readers.fields import (
    role_of,
)
from threadkeep.formats.readers.speakers import (
    MAX_NAME_WORDS,
    Said,
    cast,
    key_of,
    title_of,
    usual_role,
)
from threadkeep.formats.readers.times import CLOCK, moment, parse_stamp, times_of
from threadkeep.formats.readers.transcript import SAMPLE_CHARS, count_labelled, row_of

NAME, TITLE = "csv", "Table (CSV)"

# Within each kind, the likelier heading first.
_HEADINGS = {
    "speaker": "speakername speaker sendername sender authorname author from name username participant who "
    "speakerid speakerlabel person user osoba sprecher sprecherin absender "
    "locuteur intervenant orateur nom hablante orador interlocutor "
    "nombre falante nome parlante oratore spreker naam talare taler puhuja mówca mluvčí konuşmacı спикер "
    "говорящий имя 說話者 说话者 說話人 说话人 發言者 发言者 發言人 发言人 "
    "講者 讲者 講話者 讲话者 姓名 話者 話者名 "
    "発言者 名前 화자 발화자 이름",
    "role": "role rolle rôle rol ruolo 角色 役割 역할",
    "text": "text message messagetext content contents utterance transcript transcription speech dialogue "
    "body said transcripttext äußerung réplique wypowiedź 逐字稿 "
    "nachricht inhalt aussage beitrag texte contenu propos texto mensaje mensagem testo messaggio "
    "tekst bericht teksti treść metin текст сообщение реплика 內容 内容 文字 文本 訊息 消息 "
    "發言 发言 発言 発言内容 テキスト メッセージ 내용 텍스트 메시지",
    "chat": "conversationid chatid sessionid threadid",
}
_KINDS = {kind: words.split() for kind, words in _HEADINGS.items()}
_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 20
_SAMPLE_ROWS = 200
_TIME_OF_DAY = re.compile(rf"\D{{0,4}}{CLOCK}\D{{0,6}}")
_EPOCH = re.compile(r"1\d{9}(\d{3}|\.\d+)?")
_RULE = re.compile(r":?-{3,}:?|```")

Rows = list[list[str]]


@dataclass
class _Layout:
    separator: str
    start: int
    """The first row of messages."""
    width: int
    columns: dict[str, int]
    has_headings: bool = True
    is_inferred: bool = False


def owns(text: str) -> bool:
    return _layout(text) is not None


def read(text: str, reading: Reading) -> Iterator[Chat]:
    if not (layout := _layout(text)):
        return
    columns, rows = layout.columns, _rows(text, layout.separator)
    above = rows[: layout.start - layout.has_headings]
    title = title_of(
        [" ".join(filter(None, row)) for row in above if not row[0].lower().startswith("sep=")], reading
    )
    reading.skipped["tables with unknown headings (their columns were told by what they hold)"] += (
        layout.is_inferred
    )
    headings = rows[layout.start - 1] if layout.has_headings else None
    rows = [
        _fitted(row, layout)
        for row in rows[layout.start :]
        if row != headings and not all(map(_RULE.fullmatch, filter(None, map(str.strip, row))))
    ]
    others = [column for column in range(layout.width) if column not in columns.values()]

    chats: dict[str, list[Said]] = {}
    name = ""
    for row, at in zip(rows, _times(rows, others, reading), strict=True):
        cells = {kind: row[column].strip() for kind, column in columns.items()}
        # A speaker may be named only where it changes, as merged cells are saved.
        name = cells.get("speaker") or cells.get("role") or name
        role = role_of(cells.get("role")) or usual_role(key_of(cells.get("role", "")))
        chats.setdefault(cells.get("chat", ""), []).append(Said(name, cells["text"], at, role))
    for said in chats.values():
        dated = [each.at for each in said if each.at]
        if len(dated) == len(said) and dated[0] > dated[-1] and dated == sorted(dated, reverse=True):
            said.reverse()
        yield cast(NAME, said, reading, title, among_people=False)


def _rows(text: str, separator: str, *, is_sample: bool = False) -> Rows:
    """Those that hold something."""
    # Programs that write tabs or bars seldom quote, so there a quote may be the speaker's own.
    for quote in ('"', None) if separator in "\t|" else ('"',):
        reader = csv.reader(
            StringIO(text), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=not is_sample
        )
        with suppress(csv.Error):
            filled = (row for row in reader if any(map(str.strip, row)))
            return list(islice(filled, _SAMPLE_ROWS if is_sample else None))
    raise InvalidRequestError(
        f"The table is broken at line {reader.line_num}: a quote is not closed or not doubled, or a cell "
        f"holds over {csv.field_size_limit():,} characters. Mend it, or save it again."
    )


def _layout(text: str) -> _Layout | None:
    sample = text[:SAMPLE_CHARS]
    tables = {
        separator: _rows(sample, separator, is_sample=True)
        for separator in _SEPARATORS
        if separator in sample
    }
    for separator, rows in tables.items():
        for number, row in enumerate(rows[:_MAX_TITLE_ROWS]):
            if not (columns := _headed(row)):
                continue
            # A first column of text may open with "Note:", as a transcript's lines do.
            is_plain = number == columns["text"] == 0 and {len(each) for each in rows[:-1]} == {len(row)}
            is_plain = is_plain and count_labelled(each[0] for each in rows) * 2 < len(rows)
            if is_plain or not _is_talk(rows, number):
                return _Layout(separator, number + 1, len(row), columns)
    return next(filter(None, starmap(_inferred, tables.items())), None)


def _heading(cell: str) -> str:
    return re.sub(r"[\s_:.*-]", "", key_of(cell.partition("(")[0]))


def _headed(row: list[str]) -> dict[str, int] | None:
    headings = list(map(_heading, row))
    columns = {}
    for kind, words in _KINDS.items():
        if word := next((word for word in words if word in headings), None):
            columns[kind] = headings.index(word)
    return columns if "text" in columns and columns.keys() & {"speaker", "role"} else None


def _is_talk(rows: Rows, start: int) -> bool:
    """Whether what looks like a table from `start` is a transcript's title, or inside one of its messages."""
    # A spreadsheet pads its title rows with empty cells.
    lines = [row[0] for row in rows[:start] if len(row) == 1 or any(row[1:])]
    above = {row_of(line).key for line in lines} - {""}
    below = [row[0] for row in rows[start + 1 :]]
    loose = [row[0] for row in rows[start + 1 :] if len(row) < 2]
    return (
        count_labelled(lines) > 0
        or any(row_of(line).key in above for line in below)
        or any(row_of(line).key for line in loose[:1] if above)
        or sum(bool(row_of(line).key) for line in below) * 2 > len(below)
        or len(loose) * 2 > len(below)
    )


def _inferred(separator: str, rows: Rows) -> _Layout | None:
    """For unknown headings, or none: a column of a few names that recur, and one of longer text."""
    start = next((n for n, row in enumerate(rows[:_MAX_TITLE_ROWS]) if sum(map(bool, row)) > 1), len(rows))
    body = rows[start:]
    if len(body) < 3 or any(len(row) != len(body[0]) for row in body[:-1]) or _is_talk(rows, start):
        return None
    columns = [
        [cell.strip() for cell in column]
        for column in zip(*(row for row in body if len(row) == len(body[0])), strict=True)
    ]
    worded = [n for n, column in enumerate(columns) if sum(map(_has_words, column[1:])) * 2 >= len(column)]
    is_timed = any(
        all(_TIME_OF_DAY.match(cell) or parse_stamp(cell) for cell in each[1:]) for each in columns
    )
    names = [
        n
        for n in worded
        if (
            1 < len(set(columns[n][1:])) <= len(columns[n][1:]) * 0.7
            or (is_timed and _heading(columns[n][0]) in _KINDS["speaker"])
        )
        and all(len(cell.split()) <= MAX_NAME_WORDS and not re.search("[:：?!]", cell) for cell in columns[n])
    ]
    texts = [n for n in worded if n not in names[:1]]
    if not names or not texts:
        return None
    speaker, text = names[0], max(texts, key=lambda n: sum(map(len, columns[n])))
    if sum(" " in cell or not cell.isascii() for cell in columns[text]) * 2 < len(body):
        return None
    has_headings = columns[speaker].count(columns[speaker][0]) == 1 and not re.search(
        r"\d:\d|[.?!。？]$", "\n".join(body[0]), re.MULTILINE
    )
    return _Layout(
        separator, start + has_headings, len(columns), {"speaker": speaker, "text": text}, has_headings, True
    )


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not _TIME_OF_DAY.fullmatch(cell) and not parse_stamp(cell)


def _fitted(row: list[str], layout: _Layout) -> list[str]:
    """Cells beyond the headings' are pieces of a text whose separators were not quoted."""
    while len(row) > layout.width and not row[-1]:
        row.pop()
    text, extra = layout.columns["text"], max(len(row) - layout.width, 0)
    glue = {",": ", ", ";": "; ", "|": "| "}.get(layout.separator, layout.separator)
    row[text : text + extra + 1] = [glue.join(row[text : text + extra + 1])]
    return row + [""] * (layout.width - len(row))


def _times(rows: Rows, columns: list[int], reading: Reading) -> list[datetime | None]:
    """From the first column of dates, whatever its heading. Timecodes are not dates."""

    def column_of(is_one: Callable[[str], object]) -> int | None:
        for column in columns:
            cells = [cell for row in rows[:_SAMPLE_ROWS] if (cell := row[column].strip())]
            if sum(bool(is_one(cell)) for cell in cells) * 2 > len(cells):
                return column
        return None

    if (days := column_of(parse_stamp)) is None:
        epochs = column_of(_EPOCH.fullmatch)
        return [None if epochs is None else moment(row[epochs].strip(), reading) for row in rows]
    clocks = column_of(lambda cell: _TIME_OF_DAY.fullmatch(cell) and not parse_stamp(cell))
    stamps, day = [], ""
    for row in rows:
        # Beside a column of times, the day may be given only where it changes.
        day = row[days].strip() or ("" if clocks is None else day)
        stamp = parse_stamp(day)
        if stamp and stamp.clock is None and clocks is not None:
            stamp = parse_stamp(f"{day} {row[clocks]}") or stamp
        reading.skipped["dates that could not be read"] += bool(row[days].strip() and not stamp)
        stamps.append(stamp)
    return times_of(stamps, reading)
