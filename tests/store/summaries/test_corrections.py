import pytest

from tests.support.fake_provider import Reply
from tests.support.server import error_code
from tests.support.talk import english, is_compression

sqlite_only = pytest.mark.sqlite_only


def edit(chat, **change):
    return chat.call("/summaries", base_version=chat.summary()["version"], **change)


def test_a_person_adds_replaces_removes_and_restores(server, folded):
    before = folded.summary()
    first, second, *_ = before["statements"]
    after = edit(
        folded,
        add=[{"kind": "goal", "text": "Ship to Oslo by May.", "sources": [1]}],
        replace=[{"id": first["id"], "text": "Bruno sent 7 parcels."}],
        remove=[second["id"]],
    )
    written = {each["text"]: each for each in after["statements"] if each["id"] in after["added"]}
    assert all(each["locked"] and not each["supported"] for each in written.values())
    assert written["Bruno sent 7 parcels."]["replaces"] == [first["id"]]
    assert (after["reason"], [gone["id"] for gone in after["removed"]]) == (
        "edit",
        [first["id"], second["id"]],
    )
    assert "Ship to Oslo by May." in folded.prompt_for("Hello")

    assert (
        error_code(folded.post("/summaries", base_version=before["version"], remove=[first["id"]]))
        == "conflict"
    )
    restored = edit(folded, restore=before["version"])
    assert (restored["statements"], restored["version"]) == (before["statements"], before["version"] + 2)
    assert folded.read(f"/summaries/{after['version']}") == after
    events = server.http.get("/api/events", params={"conversation_id": folded.id})
    assert [event["action"] for event in events.json()["data"]] == ["edit", "restore"]
    assert "parcels" not in events.text


@sqlite_only
def test_locked_statements_may_not_fill_the_summary(chat):
    refused = chat.post("/summaries", base_version=0, add=[{"text": english(n)} for n in range(12)])
    assert "Locked statements may take" in refused.json()["error"]["message"]
    assert chat.summary()["version"] == 0


@sqlite_only
def test_an_untouched_statement_is_the_same_after_two_hundred_folds(serve, fake):
    chat = serve(summary_model="openai:summarizer", max_recent_messages=2).new_chat()
    chat.append(["Zoë keeps  3 hives, naïvely.", "The count is 99.", "The count is now 100.", "Noted."])
    fake.script(Reply("add fact: Zoë keeps 3 hives, naïvely. [1]\nadd fact: The count is 99."))
    kept = chat.call("/compact")["statements"][0]
    for n in range(200):
        chat.append([f"The count is now {n + 101}.", "Noted."])
        fake.script(Reply(f"replace S2 fact: The count is {n + 100}."))
        summary = chat.call("/compact")
    assert (summary["version"], summary["statements"][0], len(summary["statements"])) == (201, kept, 2)


@sqlite_only
def test_a_locked_statement_survives_every_compression(serve, fake):
    chat = serve(summary_model="openai:summarizer").new_chat()
    [locked] = edit(chat, add=[{"text": "Never call before noon."}])["statements"]
    flood = "\n".join(f"add fact: Amara sent {n} parcels to Lisbon." for n in range(100, 150))
    for shorter in ("fact: Amara sent parcels. [S1]", flood, ""):
        fake.respond_with(
            lambda request, shorter=shorter: (
                shorter if is_compression(request) else f"drop S1\nreplace S1 fact: Call.\n{flood}"
            )
        )
        chat.append([english(n) for n in range(14)])
        summary = chat.call("/compact")
        assert summary["reason"] in ("compress", "fallback")
        assert locked in summary["statements"]


def test_a_pinned_message_is_in_every_prompt(folded):
    assert folded.patch("/messages/2", pinned=True).json()["pinned"]
    receipt = folded.receipt(folded.turn("Hello")["seq"])
    assert receipt["pinned"] == [2]
    assert "assistant: Noted." in receipt["messages"][0]["content"]


def test_receipts_rebuild_the_same_bytes_after_everything_has_changed(server, folded):
    receipts = {seq: folded.receipt(seq) for seq in range(2, 25, 2)}
    folded.patch(system="You are a poet.", settings={"context_window": 1200, "temperature": 1})
    folded.patch("/messages/3", pinned=True)
    edit(folded, remove=[each["id"] for each in folded.summary()["statements"]])
    folded.call("/rewind", seq=10)
    folded.turn("Something else.")
    server.restart(tokenizer="estimate", recall="off")
    assert {seq: folded.receipt(seq) for seq in receipts} == receipts
