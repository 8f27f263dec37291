"""Whether a message speaks of an attached document, and whether of all of it. In English and Chinese."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from threadkeep.text import questions
from threadkeep.text.terms import plain
from threadkeep.text.words import CJK, unaccented

_END_CHARS = 400
_SHORTEST_STEM_BYTES = 3

_KINDS = (
    "file|doc|text|paste|upload|resume|cv|report|paper|article|essay|contract|agreement|lease|draft|letter"
    "|manual|handbook|book|thesis|proposal|transcript|note|slide|deck|spec|manuscript|story|log|policy|plan"
)
_DOCUMENT = re.compile(
    r"(?a:\b(?:attach(?:ed|ments?)|enclosed|uploaded|pasted|documents?|pdfs?|docx"
    rf"|(?:the|this|that|these|those|my|our|his|her|their|both|each|all) (?:[\w']+ ){{0,2}}?(?:{_KINDS})s?"
    r"|i(?:'ve| have)?(?: just)? (?:sen[dt]|gave|shared with) you|(?:what|(?<=file)) i(?: just)? sent)\b)"
    r"|附件|附档|附上|附加|上传|贴上|粘贴|文件|文档|档案|履历|简历|全文|[这那整](?:一)?[份篇本]"
    r"|报告|论文|文章|合同|合约|草稿|稿子|手册|企划|提案|逐字稿|简报|资料"
)
_POINTER = re.compile(r"(?a:\b(?:this|these|it|them|here)\b)|[这它]|里面|以上|上面")
# A verb counts only as a request: "I review the reports" asks for nothing.
_ON_THE_WHOLE = re.compile(
    r"(?a:(?:^|[.!?,:;]|\b(?:please|pls|kindly|you|to|and|now|then|just|me|briefly|quickly|let's)\b)\s*"
    r"(?:summari[sz]e|sum (?:\w+ )?up|review|(?:proof)?read|skim|critique|assess|evaluate|analy[sz]e"
    r"|translate|rewrite|edit|improve|polish|outline|recap|grade|rate|check|go (?:over|through)"
    r"|look (?:at|over|through)|(?:take|have) a (?:\w+ )?look|walk me through)\b"
    r"|\b(?:summary|overview|gist|synopsis|tl;?dr|feedback|thoughts|typos|takeaways|highlights|overall"
    r"|(?:main|key) (?:points?|ideas?|findings|themes?|arguments?)|strengths|weaknesses|do you think)\b)"
    r"|总结|摘要|概述|概括|概要|归纳|整理|大意|大纲|重点|要点|审阅|审查|检查|校对|润色|润饰|修改|改写|翻译|分析"
    r"|评估|评价|点评|过目|阅读|错字|优缺点|看法|意见|[看读](?:一下|一遍|看|完|下)|帮我[看读]"
)
# What is left of "what does it say?" once the document is taken out.
_EMPTY = re.compile(
    r"(?a:\b(?:says?|about|contains?|contents?|covers?|inside|whole|entire|full|explain|describe|give|write"
    r"|short|brief|quick|briefly|quickly|pls|kindly|files?|mean|means)\b)"
    r"|内容|里面|主要|大概|简单|关于|说明|解释|介绍|觉得|帮我|[讲说写谈份篇个里些啥]"
)


class Reference(NamedTuple):
    named: list[int]
    """The indexes of the names that it holds."""
    mentions: bool
    """It names a document, or says "the attachment" or the like."""
    points: bool
    """It says "this" or the like."""
    on_the_whole: bool
    """It asks for something, such as a summary, that no single passage can give."""
    subject: str
    """Its other words, if a search could use them."""
    asks: bool


def read_reference(message: str, names: Sequence[str]) -> Reference:
    if len(message) > 2 * _END_CHARS:
        message = f"{message[:_END_CHARS]}. {message[-_END_CHARS:]}"
    text = rest = _bare(message).strip()
    named: list[int] = []
    # "cv.pdf" is not cv.docx, though "the CV" is both.
    for form in (_bare, _stem):
        for index, name in enumerate(map(form, names)):
            if name and name in rest and _as_a_word(name).search(text):
                named.append(index)
        for index in named:
            rest = _as_a_word(form(names[index])).sub(" ", rest)
        if named:
            break
    left = _POINTER.sub(" ", _DOCUMENT.sub(" ", _ON_THE_WHOLE.sub(" ", rest)))
    subject = _EMPTY.sub(" ", questions.subject_of(left))
    return Reference(
        named=named,
        mentions=bool(named or _DOCUMENT.search(rest)),
        points=bool(_POINTER.search(rest)),
        on_the_whole=bool(_ON_THE_WHOLE.search(rest)),
        subject="" if questions.is_small_talk(subject) else subject,
        asks=questions.asks(text),
    )


def _bare(text: str) -> str:
    return unaccented(plain(text)).replace("’", "'")


def _stem(name: str) -> str:
    stem = re.sub(r"[\s_-]+", " ", re.sub(r"\.\w{1,5}$", "", _bare(name))).strip()
    return stem if len(stem.encode()) >= _SHORTEST_STEM_BYTES else ""


def _as_a_word(name: str) -> re.Pattern[str]:
    letter = rf"[^\W{CJK}]"
    return re.compile(rf"(?<!{letter}){re.escape(name)}(?!{letter})")
