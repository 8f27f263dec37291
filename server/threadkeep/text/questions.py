"""What the wording of a message says about how to recall for it. All of it takes `plain` text."""

import re

from threadkeep.text.terms import telling_terms

_LONGEST_SMALL_TALK = 300


def _any_of(words: str, phrases: str) -> re.Pattern[str]:
    longest_first = sorted(phrases.split(), key=len, reverse=True)
    return re.compile(rf"(?a:\b(?:{'|'.join(words.split())})\b)|{'|'.join(longest_first)}")


# Courtesies and the frame of a question. They never say what a message is about.
_FRAME = _any_of(
    """hi hello hey thanks? thx ok okay please sorry yes yeah yep nope bye goodbye wow oh lol haha+ hmm+
    remember recall remind mention(?:ed)? tell told say said talk(?:ed)? discuss(?:ed)? earlier kinds? types?
    sorts? many likely""",
    """你好 您好 妳好 谢谢 多谢 感谢 请问 麻烦 再见 拜拜 抱歉 对不起 不好意思 哈哈+ 好的 记得 提到 提过 说过
    告诉 之前 什么 哪些 哪个 怎么 怎样 如何 为什么 多少 一下""",
)
# Small talk when nothing else is said, though "morning" counts in "my morning run".
_SMALL_TALK = _any_of(
    """good great fine nice cool awesome perfect excellent wonderful amazing interesting sure right alright
    well morning afternoon evening night day today weekend sounds? looks? makes? sense got get see later soon
    tomorrow take care welcome problem worries lot really appreciated? help helps helpful understood
    understand agreed? exactly true go going ahead continue next let meet hope things everything cheers k ah
    uh um yo yup nah noted done ready works know think guess maybe bad never mind new back long time""",
    """好 对 行 嗨 哈 啰 喽 谢 早 早安 午安 晚安 早上 上午 中午 下午 晚上 今天 明天 最近 明白 知道 了解
    懂 收到 问题 可以 不错 棒 太 真 非常 辛苦 客气 关系 没事 继续 请 下次 回头 见 聊 样 过得 原来 如此 厉害
    帮助 帮忙 高兴 认识 开始 准备 当然 没错 同意""",
)
# People often leave the question mark out.
_REQUEST = re.compile(
    r"^\W*(?:wh(?:at|en|ere|ich|o|ose|y)|how|did|do|does|is|was|were|list|name|describe|explain|give|score)\b"
    r"|\b(?:remind me|tell me|remember|recall|summari[sz]e|earlier|last time)\b"
    r"|什么|哪|谁|几|多少|多久|吗|呢|是否|为何|如何|怎|请|记得|之前|上次|总结|列出"
)
_REFERS_BACK = re.compile(r"\b(?:that|it|those|them|there|then|he|she|they|else|more)\b|[那这他她它]|还有")
_GREETING = re.compile(r"\bhow(?:.s| is| are| have| has)\b")
_RANGE = re.compile(r"\bbetween\b|\bfrom .{3,30} (?:to|until|through)\b|[月日号][至到]")
_OF_THE_TALK = re.compile(r"\b(?:say|said|tell|told|talk|discuss|mention|ask)|[说聊谈讲提问]")
_LOOKS_BACK = re.compile(
    r"\b(?:remember|recall|remind|summari[sz]e|earlier|before|again|ago|last|so far"
    r"|did you)\b"
    r"|记得|之前|以前|上次|总结"
)
# Only earlier talk can answer a question about the one who asks it.
_OF_ONESELF = re.compile(r"\b(?:i|my|we|our)\b|我")
_SENTENCE_END = re.compile(r"(?<=[!?。\n])|(?<=\.)(?<!\b\w\.)\s")
_OF_THE_ASSISTANT = re.compile(
    r"\b(?:did|had|have|were) you\b|\byour (?!help|opinion|advice|thoughts)"
    r"|你.{0,6}(?:说|提|建议|推荐|给|写)[过的了]"
    r"|\byou(?:'ve| had| have)? (?:\w+ed|said|told|gave|wrote|sent|made)\b(?<!need)|你(?:之前|上次|刚才)"
)
_WISH = re.compile(
    r"\b(?:i|we)(?:(?:'d| would| \w+ly| much| do not| don't)* (?:prefer|rather)"
    r"|(?<!if i)(?: \w+ly| do not| don't)* (?:like|love|hate|enjoy|dislike))\b|\bmy (?:preference|favou?rite)"
    r"|我.{0,4}(?:喜欢|偏好|讨厌|习惯|宁愿)"
)
# Far quicker to look for than the pattern.
_IN_ANY_WISH = ("like", "love", "hate", "enjoy", "prefer", "rather", "favo", "我")
_FOR_ADVICE = re.compile(
    r"\b(?:(?:can|could|would|will) you|do you (?:have|think)|should"
    r"|(?:how|what) (?:do|can|could|would) (?:i|we)"
    r"|help me|show me|give me|walk me"
    r"|suggest(?:ions?)?|recommend(?:ations?)?|advice|ideas?|tips|options|ways?"
    r"|good|best)\b|建议|推荐|帮我|应该|怎么办"
)


def subject_of(text: str) -> str:
    """Without courtesies and the frame of a question."""
    return _FRAME.sub(" ", text)


def is_small_talk(subject: str) -> bool:
    return len(subject) < _LONGEST_SMALL_TALK and not telling_terms(_SMALL_TALK.sub(" ", subject))


def asks(text: str) -> bool:
    return "?" in text or bool(_REQUEST.search(text))


def asking_part(text: str) -> str:
    return " ".join(filter(asks, _SENTENCE_END.split(text)))


def asks_in_passing(text: str) -> bool:
    """Whether it mostly tells, and asks neither about earlier talk or the speaker, nor for advice."""
    asked = asking_part(text)
    return 2 * len(asked) < len(text) and not any(
        cue.search(asked) for cue in (_OF_THE_TALK, _LOOKS_BACK, _OF_ONESELF, _FOR_ADVICE)
    )


def refers_back(text: str) -> bool:
    """Whether it leans on what was said just before, as "when was that?" does."""
    return bool(_REFERS_BACK.search(text)) and not _GREETING.search(text)


def names_a_range(text: str) -> bool:
    return bool(_RANGE.search(text))


def asks_what_was_said(text: str) -> bool:
    return bool(_OF_THE_TALK.search(text))


def asks_of_the_assistant(text: str) -> bool:
    """Whether it is about something that the assistant said earlier."""
    return bool(_OF_THE_ASSISTANT.search(text))


def asks_for_advice(text: str) -> bool:
    return bool(_FOR_ADVICE.search(text))


def tells_a_wish(text: str) -> bool:
    """Whether it states a liking or a preference. The index stores the answer."""
    return any(map(text.__contains__, _IN_ANY_WISH)) and bool(_WISH.search(text))
