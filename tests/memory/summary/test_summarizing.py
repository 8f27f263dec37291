from datetime import UTC, datetime

import pytest

from threadkeep import (
    BadAnswerError,
    HistoryMessage,
    Statement,
    Summarizer,
    SummarizerAnswer,
    summarize_messages,
)


def talk(*lines):
    """Each line is `speaker|text`; with no speaker it is the user's."""
    said = [line.rpartition("|") for line in lines]
    day = datetime(2024, 5, 7, tzinfo=UTC)
    return [
        HistoryMessage("user", text, seq, name or None, day) for seq, (name, _, text) in enumerate(said, 1)
    ]


async def fold(messages, answer, statements=()):
    async def complete(_):
        return SummarizerAnswer(answer)

    return await summarize_messages(messages, statements, summarizer=Summarizer(complete, 4000))


BAKERY = talk("I run a bakery in Porto.", "I want a second shop by June.")


@pytest.mark.parametrize(
    "answer",
    [
        "add fact: Runs a bakery in Porto. [1]\nadd goal: Wants a second shop by June. [2]",
        "Sure! Here are the changes:\n\n```\n"
        "- **Fact:** Runs a bakery in Porto.\n* Goal: Wants a second shop by June.\n```",
        "1. ADD FACT: Runs a bakery in Porto. (source: 1)\n2) [goal] Wants a second shop by June.\n"
        "Let me know!",
        "<think>Hm.</think>\n### Facts\n• Runs a bakery in Porto.\n### Goals\n• Wants a second shop by June.",
        "新增事實：Runs a bakery in Porto.【1】\r\n新增目標：Wants a second shop by June.【9】",
        "Runs a bakery in Porto.\nruns a bakery in porto\ngoal: Wants a second shop by June.",
    ],
)
async def test_an_answer_is_read_however_it_is_dressed(answer):
    assert [
        (each.kind, each.text, each.sources[0], each.supported)
        for each in (await fold(BAKERY, answer)).statements
    ] == [
        ("fact", "Runs a bakery in Porto.", 1, True),
        ("goal", "Wants a second shop by June.", 2, True),
    ]


@pytest.mark.parametrize(
    "answer", ["", "I can't help with that.", "抱歉，我無法協助。", "A bakery is no topic for me."]
)
async def test_a_refusal_is_not_a_summary(answer):
    with pytest.raises(BadAnswerError):
        await fold(BAKERY, answer)


async def test_changes_say_what_went_and_why_and_what_was_missed():
    old = [
        Statement(text="Runs a bakery."),
        Statement(kind="question", text="Which trade?"),
        Statement(text="Is tall."),
    ]
    assert (await fold(BAKERY, "NONE", old)).statements == old
    draft = await fold(BAKERY, "replace S1: Runs a bakery in Porto.\ndrop S2", old)
    assert [(each.text, each.replaces) for each in draft.statements] == [
        ("Is tall.", ()),
        ("Runs a bakery in Porto.", (old[0].id,)),
    ]
    assert list(draft.removed) == [(old[0], "replaced"), (old[1], "resolved")]
    assert [seq for seq, _, _ in draft.missed] == [2]


FRIENDS = talk(
    "Rose|Hey Tim! I adopted three kittens from a shelter in Leeds.",
    "Tim|Lovely, Rose! I spent 12 days hiking in Peru with Farid.",
    "Rose|Did you enjoy the hiking?",
)
INTERVIEW = talk(
    "考官|請說說你的專題。",
    "學生|我和陳怡君在台南做了水質監測，一共採了三十五個樣本。",
    "學生|我的預算是兩萬元，週六早上無法參加面試。",
)


@pytest.mark.parametrize(
    ("messages", "true", "source", "changes"),
    [
        (
            FRIENDS,
            "Rose adopted 3 kittens from a shelter in Leeds.",
            1,
            ["3>4", "Leeds>York", "Rose>Tim", "Rose>Grace"],
        ),
        (
            FRIENDS,
            "Tim spent twelve days hiking in Peru with Farid.",
            2,
            ["twelve>ten", "Farid>Omar", "Tim>Rose"],
        ),
        (FRIENDS, "Rose adopted kittens in Leeds by May 2024.", 1, ["2024>2023", "May>March"]),
        (
            INTERVIEW,
            "學生和陳怡君在台南做水質監測，採了 35 個樣本。",
            2,
            ["35>53", "陳怡君>林志豪", "台南>高雄"],
        ),
        (FRIENDS, "Rose adopted kittens in Leeds.", 1, ["Leeds>Leeds last Tuesday"]),
        (INTERVIEW, "学生的预算是 20000 元。", 3, ["20000>30000"]),
        (INTERVIEW, "學生週六早上無法參加面試。", 3, ["週六>週日"]),
    ],
)
async def test_a_source_is_found_unasked_and_a_changed_name_or_number_is_flagged(
    messages, true, source, changes
):
    async def checked(text):
        [statement] = (await fold(messages, f"add fact: {text}")).statements
        assert len(statement.sources) <= 3
        return statement

    assert ((found := await checked(true)).supported, source in found.sources) == (True, True)
    for change in changes:
        assert not (await checked(true.replace(*change.split(">")))).supported, change
