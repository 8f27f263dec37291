"""Tells speakers' names from other words, and gives each speaker a role."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from threadkeep.formats.chats import Chat, Line, Reading, UnclearAssistantError
from threadkeep.objects import Role

NOTICES = "notices of the program that wrote the file"
PREAMBLE = "lines between the title and the first speaker"
STRAY_LABELS = "labels of no known speaker (their lines stay in the message above)"
MAX_NAME_WORDS = 4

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

_LEAD_INS = re.compile(
    r"answer|question|reason|result|problem|solution|summary|warning|error|tip|step|option|pros|cons|update"
    r"|first|second|third|next|then|finally|lastly|also|plus|and|but|so|well|yes|no|ok|okay|remember|look"
    r"|listen|honestly|basically|actually|important|one|two|three|situation|task|action|goal|e-?mail|phone"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|today|tomorrow|.*(是|說|说|如下|は)"
    r"|理由|原因|結論|结论|重點|重点|問題|问题|答案|結果|结果|補充|补充|質問|이유|결론|질문|важно|вопрос|ответ|итог"
)
_PARTICLES = {"de", "del", "da", "di", "du", "la", "le", "van", "von", "der", "den", "bin", "al"}
# In a call or a messenger, these are people.
_GIVEN_NAMES = {"ai", "claude", "gemini"}
_MAX_NAMES_SHOWN = 20


@dataclass(slots=True)
class Said:
    name: str
    """Empty where the file does not say."""
    text: str
    at: datetime | None = None
    role: Role | None = None
    """Where the file gives one beside the name."""


def key_of(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def usual_role(key: str) -> Role | None:
    return _USUAL_ROLES.get(key) or _USUAL_ROLES.get(_NUMBERING.sub("", key))


def is_heading(key: str) -> bool:
    return bool(_NEVER_SPEAKERS.fullmatch(key))


def looks_like_a_name(label: str) -> bool:
    """For a label of which nothing else is known."""
    words, key = label.partition("(")[0].split(), key_of(label)
    return (
        0 < len(words) <= MAX_NAME_WORDS
        and not any(word[0].islower() and word not in _PARTICLES for word in words)
        and not is_heading(key)
        and not _LEAD_INS.fullmatch(_NUMBERING.sub("", key))
    )


def named_assistants(reading: Reading) -> set[str]:
    return {key_of(form) for name in reading.assistants for form in (name, name.strip("[]【】:： "))}


def cast(
    format: str,
    said: Sequence[Said],
    reading: Reading,
    title: str | None = None,
    *,
    among_people: bool = True,
) -> Chat:
    """The chat, with each speaker in a role. `among_people` is false where a speaker may well be a model."""
    keys = {name: key_of(name) for name in dict.fromkeys(each.name for each in said)}
    names = {key: name for name, key in reversed(keys.items())}
    usual = {key: None if among_people and key in _GIVEN_NAMES else usual_role(key) for key in keys.values()}
    usual |= {keys[each.name]: each.role for each in said if each.role}
    people = [key for key, role in usual.items() if key and role != "system"]
    named = named_assistants(reading)
    assistants = {key for key in people if (key in named if named else usual[key] == "assistant")}
    strangers = [key for key in people if not usual[key]]
    if not named and not assistants and len(strangers) == 1 < len(people):
        assistants = set(strangers)

    lines = []
    for each in said:
        key = keys[each.name]
        role: Role = "assistant" if key in assistants else "system" if usual[key] == "system" else "user"
        text = "\n".join(map(str.rstrip, each.text.strip().split("\n")))
        lines.append(Line(role, text, None if key in (role, "") else names[key], each.at))
    reading.skipped["messages that name no speaker (kept, as a user's)"] += sum(
        not each.name for each in said
    )
    chat = Chat(format, lines, title=title)
    is_monologue = not people or (among_people and len(people) == 1 and not named)
    if assistants or is_monologue:
        return chat
    cause = (
        "No speaker has the name given for the assistant" if named else "It is unclear who the assistant is"
    )
    speakers = [names[key] for key in people]
    more = f", and {len(speakers) - _MAX_NAMES_SHOWN:,} more" if len(speakers) > _MAX_NAMES_SHOWN else ""
    raise UnclearAssistantError(
        f"{cause}. The speakers are: {', '.join(speakers[:_MAX_NAMES_SHOWN])}{more}. "
        "Name one with --assistant NAME (the form field `assistant`).",
        speakers,
        chat,
    )


def title_of(header: Sequence[str], reading: Reading) -> str | None:
    """The first of the lines above the first speaker. The others are left out."""
    lines = [line for line in header if line.strip()]
    reading.skipped[PREAMBLE] += len(lines[1:])
    return lines[0].strip("#=*- \t") if lines else None
