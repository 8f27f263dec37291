import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.formats.reading import FileReader
from threadkeep.memory.documents.files import decode

ENGLISH = """\
System: Screening call for the café's night shift.
Interviewer: Why do you want the job?
Candidate: I’ve baked for 6 years.
Note: two of them abroad.
Interviewer: When can you start?
Candidate: At 10:30 on Monday.
"""
CHINESE = """\
[系統]: 第二輪面談。
[考官]: 請說明你在社團裡負責的工作，以及學到的事情。
[學生]: 我擔任天文社的活動長，辦過三次觀星營。
參加的同學一共有 120 位。
[考官]: 遇到下雨的時候，你們怎麼辦？
[學生]: 我們會改成室內講座，並且事先通知家長。
"""
ROLES = ["system", "assistant", "user", "assistant", "user"]
RESAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank rows": lambda text: "\n\n" + text.replace("\n", "\n \n\n"),
    "title": lambda text: "Interview notes, round 2\n\n" + text,
    "title with a colon": lambda text: "Transcript: round 2\nDate: 2026-03-01\n\n" + text,
    "full-width colons": lambda text: "\n".join(
        line if line.startswith("Note") else line.replace(": ", "：", 1) for line in text.split("\n")
    ),
    "indents": lambda text: text.replace("\n[", "\n  [").replace("\nInter", "\n\tInter"),
    "no last line end": str.rstrip,
}


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    [chat] = FileReader(**options).read(io.BytesIO(data), "notes.txt")
    return [(line.role, line.name, line.content) for line in chat.lines]


def test_speakers_get_their_roles_and_a_note_is_not_one():
    assert [role for role, _, _ in read(ENGLISH)] == [role for role, _, _ in read(CHINESE)] == ROLES
    assert read(ENGLISH)[2] == ("user", "Candidate", "I’ve baked for 6 years.\nNote: two of them abroad.")
    assert read(CHINESE)[2] == (
        "user",
        "學生",
        "我擔任天文社的活動長，辦過三次觀星營。\n參加的同學一共有 120 位。",
    )


@pytest.mark.parametrize("text", [ENGLISH, CHINESE], ids=["en", "zh"])
@pytest.mark.parametrize("resaving", RESAVINGS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030"])
def test_a_file_saved_another_way_reads_the_same(text, resaving, encoding):
    # With only two letters outside ASCII, nothing could tell a Chinese encoding from a Western one.
    named = encoding if (text, encoding) == (ENGLISH, "gb18030") else None
    assert read(RESAVINGS[resaving](text).encode(encoding), encoding=named) == read(text)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CHINESE, "big5"), (CHINESE, "gbk"), (ENGLISH, "cp1252")],
    ids=["big5", "gbk", "cp1252"],
)
def test_older_encodings_are_found_or_named(text, encoding):
    assert read(text.encode(encoding)) == read(text.encode(encoding), encoding=encoding) == read(text)
    with pytest.raises(InvalidRequestError, match="not in utf-8"):
        read(text.encode(encoding), encoding="utf-8")


@pytest.mark.parametrize("foreign", ["臂继段姑", "쁨냇돗 빪졌", "Бали", "👩‍🎨 ✅", "7 ℃"])
def test_a_few_foreign_characters_do_not_make_utf8_look_like_another_encoding(foreign):
    plain = ENGLISH.replace("é", "e").replace("’", "'") * 2
    assert read(plain + foreign)[-1][2].endswith(foreign)


def test_terminal_colours_hide_no_speaker():
    assert read("\x1b[32m" + ENGLISH.replace("\n", "\x1b[0m\n\x1b[1;32m")) == read(ENGLISH)


def test_two_strangers_need_the_assistant_named():
    text = "Ana: Hello.\nBen: Hi.\nAna: Shall we start?\nBen: Yes."
    with pytest.raises(InvalidRequestError, match=r"Ana, Ben.*--assistant"):
        read(text)
    assert [role for role, _, _ in read(text, assistants=["ben"])] == ["user", "assistant"] * 2


def test_one_who_asks_only_the_first_question_is_a_speaker_and_a_title_is_not():
    rest = "Cy Park: I like mornings.\nBen Ito: Since when?\nCy Park: 2019."
    with pytest.raises(InvalidRequestError, match="Ana Roe, Cy Park, Ben Ito"):
        read(f"Ana Roe: Why baking?\n{rest}")
    assert read(f"Ana Roe: Why baking?\n{rest}", assistants=["Ben Ito"])[0][1:] == ("Ana Roe", "Why baking?")
    for title in ("Acme Bakery: Round two.", "Topic: Why baking?"):
        assert len(read(f"{title}\n{rest}", assistants=["Ben Ito"])) == 3


speech = st.from_regex(r"[a-z好的0-9][a-z好的0-9 ,.?]{0,30}[.。]", fullmatch=True)


@settings(max_examples=30)
@given(
    st.lists(st.lists(speech, min_size=1, max_size=3), min_size=2, max_size=8),
    st.sampled_from(["{}: ", "[{}]：", "**{}:** ", "[10:02] {}: ", "【{}】"]),
    st.sampled_from([("User", "Assistant"), ("學生", "考官")]),
)
def test_what_was_written_is_what_is_read(messages, label, names):
    text = "\n".join(label.format(names[n % 2]) + "\n".join(lines) for n, lines in enumerate(messages))
    expected = [(("user", "assistant")[n % 2], "\n".join(lines)) for n, lines in enumerate(messages)]
    assert [(role, content) for role, _, content in read(text)] == expected


@settings(max_examples=150)
@given(st.binary(max_size=60) | st.text(' \n:：[]{}",`*User考官', max_size=60))
def test_any_bytes_are_read_or_refused_with_a_reason(content):
    try:
        chats = list(
            FileReader().read(io.BytesIO(content.encode() if isinstance(content, str) else content), "a")
        )
    except ThreadkeepError as error:
        assert error.code == "invalid_request"
    else:
        assert all(line.role in ROLES for chat in chats for line in chat.lines)


@pytest.mark.parametrize(
    ("said", "encoding"),
    [("£", "cp1252"), ("½ a cup", "cp1252"), ("¥500 and 5¢", "cp1252"), ("Cześć, jak się masz?", "cp1250")],
)
def test_only_a_tie_between_code_pages_goes_to_the_western_one(said, encoding):
    assert decode(f"Ana: {said}\n".encode(encoding)) == f"Ana: {said}\n"
