"""Reads a plain transcript, in which a speaker's label opens each message."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from threadkeep.errors import InvalidRequestError
from threadkeep.formats.chats import Chat, Line, Reading, UnclearAssistantError
from threadkeep.memory.documents.files import ENCODING_ADVICE
from threadkeep.objects import Role

NAME, TITLE = "transcript", "Transcript"

_WORDS: dict[Role, str] = {
    "system": "system 系統 系统",
    "assistant": "assistant ai bot chatbot chatgpt gpt claude gemini interviewer examiner "
    "助理 助手 機器人 机器人 考官 主考官 面試官 面试官 面試委員 面试委员",
    "user": "user human you me candidate interviewee applicant student customer 使用者 用戶 用户 我 "
    "學生 学生 考生 應徵者 应征者 應聘者 应聘者 求職者 求职者 候選人 候选人 申請者 申请者 受訪者 受访者",
}
_USUAL_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_NEVER_SPEAKERS = re.compile(
    r"notes?|nb|p\.?s\.?|edit|example|title|subject|topic|date|time|location|position|transcript|interview"
    r"|註|注|注意|備註|备注|例如|標題|标题|主題|主题|日期|時間|时间|地點|地点"
)
_NUMBERING = re.compile(r" ?#?\d+$| [a-z]$|(?<=[^\x00-\x7f])[a-z甲乙丙丁一二三四五]$")

_STAMP = r"(?:[\[(（]?\d[\d:：/.,T -]{2,28}\d(?:\s?[AP]M|Z)?[\])）]?)"
_NAME = r"[^\W\d_][\w .'’·#-]{0,39}?"
_LABEL = re.compile(
    rf"(?:{_STAMP}\s{{1,4}}(?:- )?)?(?:[-*>] )?(?P<bold>\*\*)?"
    rf"(?:[\[【［](?P<bracketed>{_NAME})\s?[\]】］]|(?P<bare>{_NAME}))(?:\s?{_STAMP})??"
    r"(?(bold)(?:\*\*\s?[:：]|[:：]\*\*)|(?:\s{0,3}[:：﹕︰](?!//)|(?<=[\]】］])(?![(\[])))",
    re.IGNORECASE,
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_FENCE = "```"
_MAX_NAME_WORDS = 4


@dataclass(slots=True)
class _Row:
    text: str
    name: str = ""
    """What stands where a label would. Whether it is a speaker's is decided over the whole file."""
    key: str = ""
    bracketed: bool = False
    speech: str = ""


def owns(text: str) -> bool:
    return True


def read(text: str, reading: Reading) -> Iterator[Chat]:
    skipped, assistants = reading.skipped, reading.assistants
    rows = list(_rows(text))
    names = {row.key: row.name for row in reversed(rows) if row.key}
    named = {_key(name.strip("[]【】:： ")) for name in assistants}
    roles = _roles(_speakers(rows, named), named, names)

    header: list[str] = []
    spoken: list[tuple[str, list[str]]] = []
    for row in rows:
        if row.key in roles:
            spoken.append((row.key, [row.speech]))
        else:
            (spoken[-1][1] if spoken else header).append(row.text)
            if spoken and row.key and not _NEVER_SPEAKERS.fullmatch(row.key):
                skipped["labels of no known speaker (their lines stay in the message above)"] += 1
    skipped["lines between the title and the first speaker"] += len(header[1:])
    lines = [
        Line(roles[key], "\n".join(texts).strip(), None if key == roles[key] else names[key])
        for key, texts in spoken
    ]
    yield Chat(NAME, lines, title=header[0].strip("#=*- \t") if header else None)


def _rows(text: str) -> Iterator[_Row]:
    """Blank rows carry no meaning, and labels none either, except inside a fenced block of code."""
    lines = [line.rstrip() for line in _TERMINAL_COLOUR.sub("", text).split("\n")]
    fences = [number for number, line in enumerate(lines) if line.count(_FENCE) % 2]
    fenced = {n for start, end in zip(fences[::2], fences[1::2], strict=False) for n in range(start + 1, end)}
    for number, line in enumerate(lines):
        bare = line.lstrip().lstrip("\ufeff\u200b")
        if number not in fenced and (label := _LABEL.match(bare)):
            name = (label["bracketed"] or label["bare"]).strip()
            yield _Row(line, name, _key(name), bool(label["bracketed"]), bare[label.end() :].lstrip())
        elif bare or number in fenced:
            yield _Row(line)


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _usual_role(key: str) -> Role | None:
    return _USUAL_ROLES.get(key) or _USUAL_ROLES.get(_NUMBERING.sub("", key))


def _speakers(rows: list[_Row], named: set[str]) -> list[str]:
    """The labels that are speakers, in order of appearance. Others, such as "Note:", are text."""
    counts = Counter(row.key for row in rows if row.key)
    sure = {key for key in counts if key in named or _usual_role(key)}
    possible = {
        key for key in counts if len(key.split()) <= _MAX_NAME_WORDS and not _NEVER_SPEAKERS.fullmatch(key)
    }
    if not {"assistant", "user"} <= {_usual_role(key) for key in sure}:
        sure |= {key for key in possible if counts[key] > 1}
    # Where speakers wear brackets, so does one who speaks only once. A line above them all is a title.
    opening = next((n for n, row in enumerate(rows) if row.key in sure), 0)
    if all(row.bracketed for row in rows if row.key in sure):
        sure |= {row.key for row in rows[opening:] if row.bracketed and row.speech and row.key in possible}
    # It takes two to talk, even if one of them speaks only once.
    for row in (*rows[opening:], *reversed(rows[:opening])):
        if row.key in possible and row.key not in sure:
            if sum(_usual_role(key) != "system" for key in sure) >= 2:
                break
            sure.add(row.key)
    return [key for key in counts if key in sure]


def _roles(speakers: list[str], named: set[str], names: dict[str, str]) -> dict[str, Role]:
    people = [key for key in speakers if _usual_role(key) != "system"]
    if not people:
        raise InvalidRequestError(
            "It is neither a known export nor a transcript: no line starts with a speaker, as in "
            f"`Name: text` or `[Name]: text`. If lines do, the encoding is wrong. {ENCODING_ADVICE}"
        )
    assistants = named & set(people) if named else {key for key in people if _usual_role(key) == "assistant"}
    strangers = [key for key in people if not _usual_role(key)]
    if not named and not assistants and len(strangers) == 1 < len(people):
        assistants = set(strangers)
    if not assistants:
        cause = (
            "No speaker has the name given for the assistant"
            if named
            else "It is unclear who the assistant is"
        )
        raise UnclearAssistantError(
            f"{cause}. The speakers are: {', '.join(names[key] for key in people[:8])}. "
            "Name one with --assistant NAME (the form field `assistant`).",
            [names[key] for key in people],
        )
    return {
        key: "assistant" if key in assistants else "system" if _usual_role(key) == "system" else "user"
        for key in speakers
    }
