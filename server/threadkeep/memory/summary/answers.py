"""Reads a summariser's answer as leniently as real models require."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from threadkeep.objects import Kind, storable
from threadkeep.text.sentences import MAX_SENTENCE_CHARS, cut_length

Action = Literal["add", "replace", "drop"]

_KINDS: dict[Kind, str] = {
    "fact": "facts?|preferences?|fatos?|factos?|hechos?|事[实實]|偏好",
    "goal": "goals?|plans?|objetivos?|metas?|目[标標]|[计計][划劃畫]",
    "decision": "decisions?|decis[ãa]o|decisões|decisión|[决決][定策]",
    "constraint": "constraints?|restriç(?:ão|ões)|restricción|限制|[约約]束",
    "question": "(?:open )?questions?|perguntas?|preguntas?"
    "|(?:待解[决決]的?|未[决決]|[开開]放)?[问問][题題]|疑[问問]",
}
_ACTIONS: dict[Action, str] = {
    "add": "add(?:ed|itions?)?|new|adicionar|新增|添加|增加",
    "replace": "replaced?|updated?|changed?|merged?|substituir|替[换換]|取代|更新|修改|合[并併]",
    "drop": "drop(?:ped)?|removed?|deleted?|resolved?|remover|[删刪]除|移除",
}
_KIND = "|".join([*(f"(?P<{kind}>{words})" for kind, words in _KINDS.items()), "kind"])
_ACTION = "|".join(f"(?P<{action}>{words})" for action, words in _ACTIONS.items())
_NOTES = r"S\d{1,5}(?!\d)(?:(?:[ ,，、&+\[\]]|and){1,6}S\d{1,5}(?!\d)){0,40}"
_GAP = r"[ :：|\[\]()（）【】<>-]{0,4}"
# What may stand before a note's text: `replace S3 fact:`, `[goal]`, `新增事实：`, `drop 2`.
_HEAD = re.compile(
    rf"""[\[(（【]?(?:(?:{_ACTION})(?![a-z]){_GAP})?
    (?:(?:notes?\ )?(?P<notes>{_NOTES}|(?<=[^\d])\#?\d{{1,5}}(?=\ ?(?:[:：]|\.?$)))
       (?:\.?{_GAP})(?:with(?![a-z]){_GAP})?)?
    (?:(?:{_KIND.replace(" ", "[ ]")})(?![a-z])(?:\ ?\((?:locked|still\ open)\))?)?
    (?P<mark>\ ?(?:[\])）】]\ ?[:：]?|[:：|→]|[-=]>|[-–—]\ |$))?\ ?""",
    re.IGNORECASE | re.VERBOSE,
)
_DECORATION = re.compile(
    r"(?:[-*+–—>]\ |[•·・●▪]|#{1,6}\ |\(?\d{1,3}[.)]\ |（?\d{1,3}[、）．]|\[[ x]\]|\ ){0,6}"
)
_EMPHASIS = re.compile(r"\*\*|`|(?<!\w)__(?=\w+[:： ])|(?<=[:：])__")
_REASONING = re.compile(r"\A.*?</think(?:ing)?>", re.DOTALL)
_CITE_LABEL = (
    r"(?:sources?|src|messages?|msgs?|refs?|from|seq|fontes?|mensage(?:m|ns)"
    r"|[来來]源|消息|[讯訊]息)[ :：.]{0,2}"
)
_CITED = rf"(?:{_CITE_LABEL}){{0,2}}[#^SM]?\d{{1,9}}"
_CITED_LIST = rf"{_CITED}(?:(?:[ ,，、;；&–-]|and){{1,6}}{_CITED}){{0,40}}"
_CITATION = re.compile(
    rf" ?(?:[\[【［]{{1,2}}(?P<square>{_CITED_LIST})[\]】］]{{1,2}}|[(（](?P<round>{_CITED_LIST})[)）]"
    rf"|(?:[-–—|] )?(?P<bare>(?:sources?|[来來]源)[:：] ?{_CITED_LIST})\.?$|\[message numbers\])",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"\W{0,3}(?:none|n/a|nothing(?: new)?(?: to (?:add|change|note))?"
    r"|no (?:new )?(?:changes?|updates?|notes?)(?: (?:are )?(?:needed|required))?"
    r"|nenhuma?|nada|[无無](?:[变變][化更]|更新)?|[没沒]有(?:[变變]化)?)\W{0,3}",
    re.IGNORECASE,
)
_OPENS_WITH_NONE = re.compile(r"(?:Answer: )?NONE\b")
_ASIDE = re.compile(
    r"(?:sure|certainly|of course|okay|ok|understood|got it|claro)(?:[,.!]|$)"
    r"|(?:here(?: is| are|['’]s)|below (?:is|are)|these are the|let me know|(?:I )?hope (?:this|that)"
    r"|feel free|would you like|if you (?:need|want|have|['’]d)|is there anything|no other"
    r"|(?:all )?other notes|as an ai"
    r"|(?:I['’]m |I am )?sorry|I apologi[sz]e|unfortunately, I|aqui est[ãá]o?|espero que|desculpe|lo siento"
    r"|I(?: can['’]?t| cannot| won['’]t| will not|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:help|assist|do that|comply|summari[sz]e|provide|fulfil+|continue|process)|não posso ajudar)\b"
    r"|(?:summary|changes|notes|updated notes|摘要|[总總][结結])$"
    r"|好的[，。！,]|以下是|以上[是就]|希望(?:这|這|以上)|如[有需]|很?抱歉|[对對]不起|我(?:[无無]法|不能)(?:[帮幫协協]|提供|[处處]理)"
    r"|</?(?:notes|messages|summary)>$|\(\d{4}-\d\d-\d\d\)$",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Line:
    text: str
    action: Action = "add"
    kind: Kind | None = None
    notes: list[int] = field(default_factory=list)
    """The notes that it replaces or drops, or that an addition says it came from."""
    hints: list[int] = field(default_factory=list)
    """The numbers that it cites."""
    is_plain: bool = False
    """It shows no trace of the format asked for."""


@dataclass(slots=True)
class Reading:
    lines: list[Line] = field(default_factory=list)
    says_none: bool = False


def read_answer(answer: str, citable: Collection[int] = ()) -> Reading:
    """The changes in an answer. `citable` tells a citation such as "(12)" from a number in the text."""
    reading = Reading()
    heading = Line("", is_plain=True)
    for text in _clean_lines(answer):
        line = _read_line(text, citable, heading)
        if _NOTHING.fullmatch(line.text) or _OPENS_WITH_NONE.match(line.text):
            reading.says_none = True
        elif line.action == "drop":
            reading.lines += [line] if line.notes else []
            heading = heading if line.notes or line.text else line
        elif not line.text and not line.is_plain:
            heading = line
        elif line.is_plain and (line.text.endswith((":", "：")) or _ASIDE.match(line.text)):
            heading = Line("", is_plain=True)
        elif any(character.isalnum() for character in line.text):
            line.kind = line.kind or heading.kind
            line.is_plain &= heading.is_plain and not line.hints
            reading.lines += _in_short_pieces(line)
    return reading


def _clean_lines(answer: str) -> Iterator[str]:
    for raw in _REASONING.sub("", storable(answer)).splitlines():
        text = " ".join(raw.split())
        if text.startswith(("```", "~~~")) and " " not in text:
            continue
        text = _EMPHASIS.sub("", text).strip("| \ufeff")
        decoration = _DECORATION.match(text)
        if text := text[decoration.end() if decoration else 0 :]:
            yield text


def _read_line(text: str, citable: Collection[int], heading: Line) -> Line:
    line = Line(text, is_plain=True)
    head = _HEAD.match(text)
    assert head  # Every part of it is optional.
    action = next((action for action in _ACTIONS if head[action]), None)
    kind = next((kind for kind in _KINDS if head[kind]), None)
    notes = [int(number) for number in re.findall(r"\d+", head["notes"] or "")]
    # "New York is home" and "Plans changed" open with our words, but no mark follows them.
    marked = head["mark"] is not None or head.group().rstrip().endswith((":", "：", "]", "】"))
    if (action and notes) or (action == "add" and kind and text.islower()) or (marked and head.end()):
        line = Line(text[head.end() :], action or (heading.action if notes else "add"), kind, notes)
    elif action and not kind and head.group().rstrip(" ").endswith("-"):
        line = Line(text[head.end() :], action)
    elif heading.action == "drop":
        line.action = "drop"
    _take_citations(line, citable)
    return line


def _take_citations(line: Line, citable: Collection[int]) -> None:
    text_end = len(line.text.rstrip(" .。"))

    def take(match: re.Match[str]) -> str:
        cited = match["square"] or match["round"] or match["bare"] or ""
        numbers = [int(number) for number in re.findall(r"\d+", cited)]
        known, last = all(number in citable for number in numbers), match.end() >= text_end
        if cited[:1].isdigit():
            attached = re.match(r"[A-Za-z_]\[", line.text[max(match.start() - 1, 0) : match.start() + 1])
            if not ((known and last) if match["round"] else (known or not attached)):
                return match.group()
        if re.search(r"\bS\d", cited, re.IGNORECASE):
            line.notes += numbers if line.action == "add" else []
        else:
            line.hints += numbers
        return ""

    text = _CITATION.sub(take, line.text).strip(" |")
    if line.hints or line.notes:
        text = text.lstrip(":： ").rstrip(",，")
    quoted = len(text) > 2 and text[0] + text[-1] in ('""', "“”") and text[0] not in text[1:-1]
    line.text = text[1:-1] if quoted else text


def _in_short_pieces(line: Line) -> Iterator[Line]:
    """A paragraph becomes several statements, so that each can be checked and dropped alone."""
    start = 0
    while start < len(line.text):
        length = cut_length(line.text[start : start + MAX_SENTENCE_CHARS + 1], MAX_SENTENCE_CHARS)
        text = line.text[start : start + length].strip()
        yield Line(text, line.action, line.kind, line.notes, line.hints, line.is_plain)
        start += length
