"""What a report says in its own voice. A language that is not here gets English."""

from typing import NamedTuple


class ReportWords(NamedTuple):
    notice: str
    no_evidence: str
    unsupported: str
    unverified: str
    nothing: str
    message: str
    page: str
    written_by: str
    write_in: str = ""
    """For the model: a small one keeps to a language far better when it is asked in that language."""
    quote_the_user: str = ""


_WORDS = {
    "en": ReportWords(
        "This is a draft, written by a model, for a person to judge. A verified quote shows that the words "
        "are in the source, not that the finding is right.",
        "No evidence was found.",
        "No verified quote",
        "not verified",
        "Nothing was found.",
        "message {seq}",
        "{name}, page {page}",
        "Written by {model} on {day}.",
    ),
    "zh-Hant": ReportWords(
        "這是模型撰寫的草稿，須由人來判斷。引文經過核對，只表示原文確有這些字句，不表示結論正確。",
        "沒有找到證據。",
        "沒有經過核對的引文",
        "未通過核對",
        "沒有內容。",
        "第 {seq} 則訊息",
        "{name}，第 {page} 頁",
        "由 {model} 於 {day} 撰寫。",
        "請用繁體中文、以第三人稱撰寫，引文照抄原文。",
        "只能引用 user 的回答，不可引用提問。",
    ),
    "zh-Hans": ReportWords(
        "这是模型撰写的草稿，须由人来判断。引文经过核对，只表示原文确有这些字句，不表示结论正确。",
        "没有找到证据。",
        "没有经过核对的引文",
        "未通过核对",
        "没有内容。",
        "第 {seq} 条消息",
        "{name}，第 {page} 页",
        "由 {model} 于 {day} 撰写。",
        "请用简体中文、以第三人称撰写，引文照抄原文。",
        "只能引用 user 的回答，不可引用提问。",
    ),
}


def words_in(language: str) -> ReportWords:
    return _WORDS.get(language, _WORDS["en"])
