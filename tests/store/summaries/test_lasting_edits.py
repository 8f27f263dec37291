"""A person's edits outlast whatever rebuilds the summary, even where a model then uses other words."""

import json

import pytest

from tests.support.fake_provider import Reply
from tests.support.person import Person
from tests.support.server import Chat, error_code, succeeded
from tests.support.talk import english
from threadkeep.client import Client

sqlite_only = pytest.mark.sqlite_only
SAID = {
    3: "The door code is 4821.",
    9: "I owe Bruno 300 euros. I play the cello.",
    15: "Rex weighs 14 kg. Rex is a beagle.",
}
NOTES = {
    "door code": ("The door code is 4821.", "The code of the door: 4821."),
    "I owe": ("The user owes Bruno 300 euros.", "Bruno is owed 300 euros by the user."),
    "cello": ("The user plays the cello.", "Plays cello."),
    "14 kg": ("Rex weighs 14 kg.", "Rex's weight is fourteen kg."),
    "beagle": ("Rex is a beagle.", "The breed of Rex is beagle."),
    "19 kg": ("Rex now weighs 19 kg.",) * 2,
}
SMALL_TALK = ["Go on.", "Fine."] * 3


def summarise(fake, wording):
    def answer(request):
        asked = request.messages[-1]["content"].partition("<messages>")[2]
        return "\n".join(f"add fact: {NOTES[cue][wording]}" for cue in NOTES if cue in asked) or "NONE"

    fake.respond_with(answer, "summarizer")


def edit(chat, **change):
    return chat.call("/summaries", base_version=chat.settled()["summary"]["version"], **change)


def id_of(summary, words):
    [found] = [each["id"] for each in summary["statements"] if words in each["text"]]
    return found


def correct(chat, old, text):
    return edit(chat, replace=[{"id": id_of(chat.summary(), old), "text": text}])


def facts(chat):
    """Once all is folded."""
    text = chat.call("/compact")["text"].replace("fourteen", "14")
    assert chat.server.faults() == []
    known = ("4821", "300", "cello", "14 kg", "16 kg", "17 kg", "19 kg", "beagle")
    return {each for each in known if each in text}


@pytest.fixture
def noted(server, fake):
    summarise(fake, 0)
    chat = server.new_chat()
    chat.append([SAID.get(seq, SMALL_TALK[1 - seq % 2]) for seq in range(1, 23)])
    assert facts(chat) == {"4821", "300", "cello", "14 kg", "beagle"}
    summarise(fake, 1)
    return chat


@pytest.fixture
def corrected(noted):
    """The weight is corrected twice, and the debt is removed."""
    correct(noted, "14 kg", "Rex weighs 16 kg.")
    correct(noted, "16 kg", "Rex weighs 17 kg.")
    edit(noted, remove=[id_of(noted.summary(), "300")])
    return noted


def as_released(chat):
    export = chat.read("/export")
    del export["corrections"]
    return chat.server.imported(json.dumps(export | {"version": 1}))[0]


COPIES = {
    "itself": lambda chat: chat,
    "fork": lambda chat: Chat(chat.server, chat.call("/fork")["id"]),
    "import": lambda chat: chat.server.imported(json.dumps(chat.read("/export")))[0],
    "version 1": as_released,
}


@pytest.mark.parametrize("copy", COPIES)
def test_edits_hold_when_an_erasure_has_all_folded_again(corrected, copy):
    chat = COPIES[copy](corrected)
    for seq in (3, 5):
        succeeded(chat.delete(f"/messages/{seq}"))
        assert facts(chat) == {"cello", "17 kg", "beagle"}
    assert "4821" not in json.dumps(chat.read("/export")["statements"])


@sqlite_only
def test_a_correction_from_a_release_holds_though_an_erasure_took_what_it_replaced(noted):
    correct(noted, "14 kg", "Rex weighs 17 kg.")
    succeeded(noted.delete("/messages/3"))
    facts(noted)
    chat = as_released(noted)
    succeeded(chat.delete("/messages/5"))
    assert facts(chat) == {"300", "cello", "17 kg", "beagle"}


@sqlite_only
def test_edits_hold_when_a_later_message_is_edited_again_and_again(corrected):
    for seq in (17, 23):
        corrected.turn("Something else.", replaces=seq)
        corrected.append(SMALL_TALK)
        assert facts(corrected) == {"4821", "cello", "17 kg", "beagle"}


@sqlite_only
def test_a_rewind_suspends_an_edit_and_an_erasure_of_its_source_ends_it(corrected):
    corrected.call("/rewind", seq=12)
    succeeded(corrected.delete("/messages/3"))
    corrected.append(SMALL_TALK)
    assert facts(corrected) == {"cello"}
    corrected.call("/unrewind")
    assert facts(corrected) == {"cello", "17 kg", "beagle"}

    corrected.call("/rewind", seq=12)
    for seq in (9, 15):
        succeeded(corrected.delete(f"/messages/{seq}"))
    corrected.call("/unrewind")
    export = corrected.read("/export")
    assert (facts(corrected), export["corrections"], export["statements"]) == (set(), [], [])


@sqlite_only
@pytest.mark.parametrize(
    ("later", "expected"), [("I owe Bruno 300 euros.", "300"), ("Rex now weighs 19 kg.", "19 kg")]
)
def test_what_a_later_message_says_still_counts(corrected, later, expected):
    corrected.append([later, "Fine.", *SMALL_TALK])
    assert facts(corrected) == {"4821", "cello", "17 kg", "beagle", expected}
    succeeded(corrected.delete("/messages/3"))
    assert facts(corrected) == {"cello", "17 kg", "beagle", expected}
    succeeded(corrected.delete("/messages/23"))
    assert facts(corrected) == {"cello", "17 kg", "beagle"}


@sqlite_only
def test_removing_one_of_two_like_statements_keeps_what_they_say(server, fake):
    chat = server.new_chat()
    fake.script(
        Reply("add fact: Rex is a beagle.\nadd fact: The user's Rex is a beagle."), model="summarizer"
    )
    chat.append(["Hello.", "Fine.", "Rex is a beagle.", "Fine.", *SMALL_TALK])
    edit(chat, remove=[id_of(chat.call("/compact"), "user's")])
    summarise(fake, 1)
    succeeded(chat.delete("/messages/1"))
    assert facts(chat) == {"beagle"}


@sqlite_only
def test_a_removed_statement_keeps_no_word_of_an_erased_message(server, fake):
    chat = server.new_chat()
    chat.append(["It is 4821.", "Fine.", "Rex is a beagle from Leeds.", "Fine.", *SMALL_TALK * 2])
    fake.respond_with(lambda _: "add fact: Rex is a beagle from Leeds, 4821. [3]", "summarizer")
    written = chat.call("/compact")
    [leaky] = [each for each in written["statements"] if "Leeds, 4821" in each["text"]]
    assert leaky["sources"] == [3]
    edit(chat, remove=[leaky["id"]])
    summarise(fake, 1)
    succeeded(chat.delete("/messages/1"))
    chat.settled()
    assert [each["statement_id"] for each in chat.read("/export")["corrections"]] == [leaky["id"]]
    assert ("Leeds, 4821" in json.dumps(chat.read("/export")), server.faults()) == (False, [])


def test_a_restore_ends_later_edits_unless_it_is_told_to_keep_them(server, corrected):
    latest = corrected.summary()["version"]
    first, edited = corrected.read(f"/summaries/{latest - 3}"), {"4821", "cello", "17 kg", "beagle"}
    with Client(server.url) as client:
        kept = client.edit_summary(corrected.id, latest, restore=first["version"], keep_corrections=True)
    assert (kept.reason, facts(corrected)) == ("restore", edited)

    assert edit(corrected, restore=first["version"])["statements"] == first["statements"]
    fork = Chat(server, corrected.call("/fork")["id"])
    succeeded(fork.delete("/messages/3"))
    assert facts(fork) == {"300", "cello", "14 kg", "beagle"}

    for keep in (False, True):
        edit(corrected, restore=first["version"])
        edit(corrected, restore=latest, keep_corrections=keep)
        fork = Chat(server, corrected.call("/fork")["id"])
        succeeded(fork.delete("/messages/3"))
        assert facts(fork) == edited - {"4821"}


def test_a_removed_statement_is_put_back_by_itself(server, corrected):
    before = corrected.summary()
    [debt] = before["removed"]
    with Client(server.url) as client:
        after = client.edit_summary(corrected.id, before["version"], put_back=[debt["id"]])
    assert (after.added, after.removed) == ([debt["id"]], [])
    assert not next(each for each in after.statements if each.id == debt["id"]).locked
    edit(corrected, restore=before["version"], keep_corrections=True)
    assert facts(corrected) == {"4821", "300", "cello", "17 kg", "beagle"}
    succeeded(corrected.delete("/messages/3"))
    assert facts(corrected) == {"300", "cello", "17 kg", "beagle"}


@sqlite_only
def test_a_fold_lists_what_it_wrote_in_vain_and_that_can_be_put_back(corrected):
    succeeded(corrected.delete("/messages/3"))
    facts(corrected)
    removed = [each for version in corrected.read("/summaries")["data"] for each in version["removed"]]
    [debt] = [each for each in removed if "is owed" in each["text"]]
    assert debt["why"] == "edited"
    edit(corrected, put_back=[debt["id"]])
    succeeded(corrected.delete("/messages/5"))
    assert facts(corrected) == {"300", "cello", "17 kg", "beagle"}


@sqlite_only
def test_what_a_fold_dropped_comes_back_locked(noted, fake):
    old = noted.summary()
    noted.append(["Rex now weighs 19 kg.", "Fine.", *SMALL_TALK])
    assert "14 kg" not in facts(noted)
    after = edit(noted, put_back=[id_of(old, "14 kg")])
    [back] = [each for each in after["statements"] if each["id"] in after["added"]]
    assert (back["text"], back["sources"], back["locked"]) == ("Rex weighs 14 kg.", [15], True)


@sqlite_only
def test_what_cannot_be_put_back_is_refused(corrected):
    summary = corrected.summary()
    debt, held = summary["removed"][0]["id"], id_of(summary, "cello")
    for change in (
        {"put_back": [held]},
        {"put_back": ["s_0123456789"]},
        {"put_back": [debt, debt]},
        {"put_back": [debt], "remove": [debt]},
        {"put_back": [debt], "restore": 1},
        {"put_back": [debt], "keep_corrections": True},
    ):
        refused = corrected.post("/summaries", base_version=summary["version"], **change)
        assert error_code(refused) == "invalid_request", change
    assert corrected.summary() == summary
    corrected.call("/rewind", seq=8)
    refused = corrected.post("/summaries", base_version=corrected.summary()["version"], put_back=[debt])
    assert "Message 9 cannot be a source" in refused.text


@sqlite_only
def test_missed_sentences_stay_listed_until_an_edit_takes_them_up(server, fake):
    fake.respond_with(lambda _: "NONE", "summarizer")
    chat, six = server.new_chat(), [english(n, padding=0) for n in range(6)]
    chat.append(["Go on.", " ".join(six), *SMALL_TALK])
    assert [each["text"] for each in chat.call("/compact")["missed"]] == six
    for text, left in ((six[2], 5), ("Amara sent 150 parcels to Lisbon.", 4), ("Call at noon.", 4)):
        missed = edit(chat, add=[{"text": text, "sources": [2]}])["missed"]
        assert len(missed) == left
    assert [each["text"] for each in missed] == [six[1], *six[3:]]


@sqlite_only
def test_an_edit_is_dated_and_a_corrected_request_still_stands(server):
    chat = server.new_chat()
    chat.append(["From now on, give temperatures in Celsius.", "Fine.", *SMALL_TALK])
    chat.call("/compact")
    correct(chat, "Celsius", "Kelvin for temperatures.")
    edit(chat, add=[{"text": "The vet comes tomorrow."}])
    succeeded(chat.delete("/messages/2"))
    summary = chat.call("/compact")
    request, visit = (each for each in summary["statements"] if each["locked"])
    assert "Celsius" not in summary["text"]
    assert (request["text"], request["standing"]) == ("Kelvin for temperatures.", True)
    assert (
        visit["dates"][0]["date"] > visit["said_at"][:10] and request["said_at"] > chat.read()["created_at"]
    )


@sqlite_only
def test_a_recalled_source_points_to_its_correction_after_a_rebuild(corrected):
    succeeded(corrected.delete("/messages/3"))
    facts(corrected)
    system, *_, last = corrected.receipt(corrected.turn("How much does Rex weigh?")["seq"])["messages"]
    assert "correction] Rex weighs 17 kg." in system["content"]
    assert f"user (see the correction in the notes): {SAID[15]}" in last["content"]


@sqlite_only
def test_verify_names_an_edit_whose_record_is_lost(server, corrected):
    with server.service.database.transaction(write=True) as connection:
        connection.exec_driver_sql("DELETE FROM corrections")
    [fault] = server.faults()
    assert f"{id_of(corrected.summary(), '17 kg')} is locked, but the record of its edit is missing" in fault


def test_a_profiles_edits_are_suspended_and_erased_with_their_source(serve):
    server = serve(summary_model="extractive", profile="on")
    ana = Person(server)
    chat = ana.says("I live in Lisbon. I have asthma. I am vegan.")
    profile = ana.refreshed()
    home = {"id": id_of(profile, "Lisbon"), "text": "I live in Braga."}
    ana.edit(replace=[home], remove=[id_of(profile, "asthma")])
    chat.call("/rewind", seq=0)
    assert ana.refreshed()["statements"] == []
    chat.call("/unrewind")
    assert {each["text"] for each in ana.refreshed()["statements"]} == {home["text"], "user: I am vegan."}
    succeeded(chat.delete("/messages/1"))
    with server.service.database.transaction(write=False) as connection:
        assert connection.exec_driver_sql("SELECT text FROM statements").all() == []
