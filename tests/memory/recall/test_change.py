"""What has changed is never recalled without what replaced it, and statements lead to their sources."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.server import Chat
from tests.support.talk import english
from threadkeep.objects import Statement
from threadkeep.store.conversations.records import lock_conversation
from threadkeep.store.summaries.versions import Coverage, NewVersion, add_version
from threadkeep.text.tokens import load_counter

sqlite_only = pytest.mark.sqlite_only
LISBON, PORTO, FARO = (
    "My flat overlooks the Alfama.",
    "We finally got the keys in Porto.",
    "Off to Faro for good.",
)
OLD_WORDS = "What about the Alfama?"


def homes(server, **body):
    """The three homes are messages 1, 21 and 41."""
    chat = server.new_chat(**body)
    filler = [english(n, padding=0) for n in range(19)]
    chat.append([text for home in (LISBON, PORTO, FARO) for text in (home, *filler)] + filler)
    return chat


def fold(chat, through, statements, *removed):
    """Stores what a summariser would have written."""

    def store(connection):
        version = NewVersion("fold", statements, Coverage(through, through), removed, model="openai:any")
        add_version(connection, lock_conversation(connection, chat.id), version, load_counter())

    chat.server.service.database.write_and_wait(store)


def moved(chat, *seqs):
    old = None
    for seq in seqs:
        city = {1: "Lisbon", 21: "Porto", 41: "Faro"}[seq]
        new = Statement(text=f"The user lives in {city}.", sources=(seq,), replaces=(old.id,) if old else ())
        fold(chat, 70 if seq == seqs[-1] else seq + 10, [new], *([(old, "replaced")] if old else []))
        old = new
    return old


def homes_recalled(chat, question):
    return {each["seq"] for each in chat.call("/context", content=question)["recalled"]} & {1, 21, 41}


def test_a_superseded_message_brings_the_latest_form_of_its_fact(server):
    chat = homes(server)
    moved(chat, 1, 21, 41)
    assert homes_recalled(chat, OLD_WORDS) == {1, 41}
    assert homes_recalled(chat, "The Alfama is lovely.") == {1, 41}
    assert homes_recalled(chat, "Why Faro?") == {41}
    assert homes_recalled(Chat(server, chat.call("/fork")["id"]), OLD_WORDS) == {1, 41}
    [copy] = server.imported(chat.request("GET", "/export").content)
    assert homes_recalled(copy, OLD_WORDS) == {1, 41}
    chat.call("/summaries", base_version=3, restore=1)
    assert homes_recalled(chat, OLD_WORDS) <= {1}


@sqlite_only
def test_a_superseded_message_is_left_out_where_both_do_not_fit(serve):
    server = serve()
    chat, seen = homes(server), set()
    moved(chat, 1, 21)
    for tokens in (55, 200):
        server.restart(recall_tokens=tokens)
        seen.add(frozenset(homes_recalled(chat, OLD_WORDS)))
    assert seen == {frozenset({21}), frozenset({1, 21})}


@sqlite_only
def test_statements_that_were_only_merged_supersede_nothing(server):
    chat = homes(server)
    parts = [Statement(text="A flat.", sources=(1,)), Statement(text="A trip.", sources=(41,))]
    merged = Statement(text="A flat, a trip.", sources=(1, 41), replaces=tuple(each.id for each in parts))
    fold(chat, 70, [merged], *((each, "compressed") for each in parts))
    assert homes_recalled(chat, OLD_WORDS) == {1}


def test_a_statement_leads_to_its_source_until_it_is_erased_or_rewound(server):
    chat = homes(server)
    fold(chat, 30, [])
    assert homes_recalled(chat, "Where do I live?") == set()
    dropped = Statement(text="The user lives in Porto.", sources=(21,))
    fold(chat, 50, [dropped])
    fold(chat, 70, [], (dropped, "no_room"))
    assert homes_recalled(chat, "Where do I live?") == {21}

    epoch = chat.call("/rewind", seq=35)["epoch"]
    assert homes_recalled(chat, "Where do I live?") == set()
    chat.call("/unrewind", epoch=epoch)
    assert homes_recalled(chat, "Where do I live?") == {21}
    chat.delete("/messages/45")
    assert homes_recalled(chat, "Where do I live?") == set()


@sqlite_only
def test_changes_hold_across_a_users_conversations(serve):
    server = serve(recall="user")
    chat, other = homes(server, user="u"), server.new_chat(user="u")
    latest = moved(chat, 1, 21)
    assert homes_recalled(other, OLD_WORDS) == homes_recalled(other, "Where do I live?") == {1, 21}
    chat.call("/summaries", base_version=2, replace=[{"id": latest.id, "text": "The user lives in Braga."}])
    assert homes_recalled(other, "Who got the keys?") == homes_recalled(other, OLD_WORDS) == set()


def test_a_message_that_a_person_corrected_is_recalled_with_the_correction(server):
    chat = homes(server)
    latest = moved(chat, 1, 21)
    chat.call("/summaries", base_version=2, replace=[{"id": latest.id, "text": "The user lives in Braga."}])
    system, *_, last = chat.receipt(chat.turn(OLD_WORDS)["seq"])["messages"]
    assert "The user lives in Braga." in system["content"]
    assert f"user: {LISBON}" in last["content"]
    assert f"user (see the correction in the notes): {PORTO}" in last["content"]
    assert server.faults() == []


@sqlite_only
@pytest.mark.parametrize("times", [150, 3500])
def test_the_newest_of_many_equal_matches_is_never_left_out(server, times):
    chat = server.new_chat()
    newest = "After a long talk with the others we agreed that the budget should be nine thousand from May."
    older = [text for n in range(times) for text in (f"The budget is {n}.", "Fine.")]
    chat.append(
        [*older[: 2 * times], *(english(n, 0) for n in range(12)), newest, *(english(n) for n in range(41))]
    )
    assert newest in chat.prompt_for("What is the budget?")


@sqlite_only
def test_a_follow_up_is_read_with_the_message_before_it(server):
    chat = homes(server)
    chat.append(["Tell me about the Alfama.", "An old quarter."])
    fold(chat, 70, [])
    assert homes_recalled(chat, "And how much did that cost?") == {1}


@sqlite_only
def test_the_conversations_zone_decides_the_day_that_a_question_names(server):
    zone = ZoneInfo("America/Los_Angeles")
    friday = datetime(2024, 3, 1, 23, 30, tzinfo=zone)
    chat = server.new_chat()
    days = [
        {"role": "user", "content": english(n, 1), "created_at": (friday + timedelta(n)).isoformat()}
        for n in range(-20, 20)
    ]
    chat.append(days)
    fold(chat, 40, [])
    assert friday.astimezone(UTC).day == 2
    for name, seq in (("UTC", 20), (zone.key, 21)):
        chat.patch(settings={"timezone": name})
        assert chat.call("/context", content="What did I say on 1 March 2024?")["recalled"][0]["seq"] == seq
