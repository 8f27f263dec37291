from datetime import UTC, datetime

import pytest

from threadkeep.context.attachments import Attachment
from threadkeep.context.history import HistoryMessage
from threadkeep.memory.documents.asking import asked_about
from threadkeep.text.references import read_reference


def day(number):
    return datetime(2026, 3, number, tzinfo=UTC)


NAMES = ("p.txt", "Résumé.pdf", "年度計畫.docx")
DOCUMENTS = [Attachment(name, name, 1, 99, created_at=day(2 * n)) for n, name in enumerate(NAMES, 1)]


def read(message, *, last_spoke=9, found=NAMES, whole=()):
    earlier = [HistoryMessage("user", "Hi", 1, created_at=day(last_spoke))]
    asked = asked_about(
        read_reference(message, NAMES), DOCUMENTS, earlier, whole=set(whole), found=set(found)
    )
    return tuple(each.name for each in asked.documents)


@pytest.mark.parametrize(
    "message",
    [
        *("Please review this", "What does the attached file say?", "What's in the attachment?", "tl;dr"),
        *("Can you proofread the document for me?", "Give me the main points of the PDF", "Summarize it."),
        *("What is this document about?", "Any feedback on my cover letter?", "Explain the file I sent"),
        *("Translate the contract into French", "what did I just send you? read it", "Have a look at these"),
        *(
            "請審閱這份文件",
            "请审阅这份文件",
            "附件裡寫了什麼？",
            "附件里写了什么？",
            "幫我看一下",
            "總結一下",
        ),
        *(
            "這份檔案在講什麼",
            "请概括这个文档的主要内容",
            "可以幫我整理這篇的重點嗎？",
            "上傳的檔案說了什麼？",
        ),
    ],
)
def test_a_request_about_the_whole_is_read_whatever_a_search_finds(message):
    assert read(message) == NAMES
    assert read(message, last_spoke=5) == NAMES[2:]


@pytest.mark.parametrize(
    "message",
    [
        *(
            "Hello",
            "Thanks, that helps",
            "Summarise our conversation",
            "What is the capital of Peru?",
            "你好",
        ),
        *(
            "I review the reports every week",
            "I wrote the report on welding.",
            "Is it raining?",
            "總結我們的對話",
        ),
        *("Translate this: good morning, neighbours", "Let's resume where we left off", "我負責寫測試報告。"),
    ],
)
def test_other_talk_is_only_searched(message):
    assert read(message) == read(message, found=()) == ()


def test_a_name_picks_the_document():
    assert read("Summarise P.TXT.") == read("總結p.txt") == read("p.txt") == NAMES[:1]
    assert read("Summarise map.txt") == ()
    assert read("Review my resume", last_spoke=5) == NAMES[1:2]
    assert read("Review my resume", whole=NAMES[1:2]) == ()
    assert read("年度计划讲什么？") == NAMES[2:]


def test_a_pointed_question_is_read_only_if_a_search_finds_nothing():
    for question in ("What does p.txt say about pricing?", "p.txt裡的價格是多少？"):
        assert (read(question), read(question, found=())) == ((), NAMES[:1])
    for message in ("Hello", "Is the grammar sound?", "文法通順嗎？"):
        assert read(message, last_spoke=5, found=NAMES[:1]) == NAMES[2:]
    assert read("Is the grammar sound?", last_spoke=5) == ()
