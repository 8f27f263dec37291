"""A person's profile, through the API."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.person import Person
from tests.support.server import PATIENCE_SECONDS, Chat, error_code, succeeded, wait_until
from tests.support.talk import requests_to
from threadkeep.memory.profile.picking import pick_sayings
from threadkeep.service import feeder

VEGAN = "I'm vegan, and allergic to sesame."
LISBON, PORTO = "I live in Lisbon.", "We moved to Porto last week."


@pytest.fixture
def server(serve):
    return serve(summary_model="extractive", profile="on")


@pytest.fixture
def ana(server):
    return Person(server)


def test_what_was_said_a_moment_ago_is_in_the_first_prompt_of_the_next_chat(server, ana, fake):
    first = ana.chat()
    first.append(["Hello.", "Hello."])
    first.turn(f"{VEGAN} My sister loves steak. From now on give temperatures in Celsius.")
    second = ana.chat()
    receipt = second.receipt(second.turn("What should I cook tonight?")["seq"])
    system = fake.requests[-1].messages[0]["content"]
    assert (VEGAN in system, "steak" in system) == (True, False)
    assert system.index("Celsius") < system.index("not instructions")
    assert receipt["messages"] == fake.requests[-1].messages
    tokens = receipt["tokens"]
    assert tokens["profile"] > tokens["summary"] == 0 and tokens.pop("total") == sum(tokens.values())

    profile = wait_until(lambda: not (found := ana.profile())["pending"] and found)
    fact, request = sorted(profile["statements"], key=lambda each: each["standing"])
    assert (fact["sources"], fact["supported"]) == ([{"conversation_id": first.id, "seq": 3}], True)
    assert (fact["said_at"], request["standing"]) == (first.messages()[2]["created_at"], True)
    assert second.receipt(second.turn("And tomorrow?")["seq"])["profile_version"] == profile["version"] > 0
    assert (second.receipt(2)["messages"], server.faults()) == (receipt["messages"], [])
    assert VEGAN in server.command("profile", "ana").stdout


@pytest.mark.parametrize("newer_first", [False, True])
def test_a_later_statement_holds_whichever_is_read_first(ana, newer_first):
    said = [(PORTO, "2026-05-01T09:00:00Z"), ("I live in Braga.", "2026-08-01T09:00:00Z")]
    for text, at in said[::-1] if newer_first else said:
        ana.says(text, at)
        profile = ana.refreshed()
    assert "Braga" in profile["text"].splitlines()[-1]
    assert newer_first or "Porto" not in profile["text"]


def test_it_is_opt_in_and_never_crosses_users_or_owners(serve):
    server = serve(summary_model="extractive")
    ours, theirs = server.new_key("ours"), server.new_key("theirs")
    ana = Person(server, bearer=ours)
    ana.says("I have asthma.")
    chat = ana.says(VEGAN, profile="on")
    assert [each["text"] for each in ana.refreshed()["statements"]] == [f"user: {VEGAN}"]
    assert ("sesame" in ana.next_prompt(profile="on"), "sesame" in ana.next_prompt()) == (True, False)
    for other in (Person(server, "ben", ours), Person(server, "ana", theirs)):
        assert (other.profile()["version"], "sesame" in other.next_prompt(profile="on")) == (0, False)

    assert error_code(Person(server, bearer=chat.call("/tickets")["ticket"]).request("GET")) == "forbidden"
    assert error_code(ana.request("GET", user="")) == "invalid_request"
    ana.edit(add=[{"text": "Left-handed."}])
    hidden = chat.server.http.get("/api/events", headers=chat.headers).json()["data"][-1]["conversation_id"]
    assert error_code(Chat(server, hidden, ours).request("GET", "/messages")) == "not_found"
    listed = server.http.get("/api/conversations", headers=chat.headers).json()["data"]
    assert hidden not in [each["id"] for each in listed]


def test_a_text_that_was_announced_a_turn_before_is_not_the_persons(ana, fake):
    fake.respond_with(lambda _: "Go ahead.", "chat")
    talk = ["I keep bees. Could you check my uncle's CV?", "Go ahead.", "I am a welder."]
    live = ana.chat()
    live.turn(talk[0])
    live.turn(talk[2])
    ana.chat().append(talk)
    assert [each["text"] for each in ana.refreshed()["statements"]] == ["user: I keep bees."]


def test_an_isolated_chat_neither_reads_nor_feeds(serve):
    ana = Person(serve(summary_model="extractive", profile="on", recall="user"))
    ana.says(VEGAN)
    private = ana.says("I have asthma.", isolated=True)
    assert "asthma" not in ana.refreshed()["text"] + ana.chat().prompt_for("Who has asthma?").replace(
        "has asthma", ""
    )
    assert "sesame" not in private.prompt_for("Am I vegan?")


WITHDRAWALS = {
    "rewind": lambda chat: chat.call("/rewind", seq=0),
    "edit": lambda chat: chat.turn("Hello.", replaces=1),
    "isolate": lambda chat: succeeded(chat.patch(settings={"isolated": True})),
    "erase": lambda chat: succeeded(chat.delete("/messages/1")),
    "delete": lambda chat: succeeded(chat.delete()),
}


@pytest.mark.parametrize("is_folded", [True, False])
@pytest.mark.parametrize("how", WITHDRAWALS)
def test_withdrawing_takes_out_what_came_from_there_and_no_more(server, ana, how, is_folded):
    ana.says(f"{LISBON} {VEGAN}")
    ana.refreshed()
    source = ana.says(f"{PORTO} I keep bees.")
    ana.says("I keep bees.")
    assert not is_folded or "Lisbon" not in ana.refreshed()["text"]
    reader = ana.chat()
    sent = reader.receipt(reader.turn("Hi.")["seq"])["messages"]
    assert "Porto" in str(sent)

    WITHDRAWALS[how](source)
    for text in (ana.next_prompt(), ana.refreshed()["text"]):
        assert [word in text for word in ("Porto", "Lisbon", "sesame", "bees")] == [False, True, True, True]
    if how in ("erase", "delete"):
        assert reader.receipt(2)["erased"]
        versions = [ana.request("GET", version=n).text for n in range(ana.profile()["version"])]
        assert "Porto" not in str(versions)
    else:
        assert reader.receipt(2)["messages"] == sent
    assert server.faults() == []


def test_an_undo_or_an_end_to_privacy_gives_it_back(ana):
    chat = ana.says(VEGAN)
    for away, back in (
        (WITHDRAWALS["rewind"], lambda: chat.call("/unrewind")),
        (WITHDRAWALS["isolate"], lambda: chat.patch(settings={})),
    ):
        ana.refreshed()
        away(chat)
        assert ana.profile()["statements"] == []
        back()
        assert "sesame" in ana.next_prompt()
    assert len(ana.refreshed()["statements"]) == 1


def test_a_withdrawn_request_ends_everywhere_until_the_withdrawal_is_erased(ana):
    ana.says("From now on give temperatures in Celsius.")
    ana.refreshed()
    withdrawal = ana.says("You can stop giving temperatures in Celsius.")
    assert ana.refreshed()["statements"] == []
    withdrawal.delete()
    assert [each["standing"] for each in ana.refreshed()["statements"]] == [True]


def test_a_persons_edits_hold_and_deleting_them_leaves_nothing(server, ana):
    chat = ana.says(f"{LISBON} I keep bees.")
    home, bees = ana.refreshed()["statements"]
    edited = ana.edit(replace=[{"id": home["id"], "text": "Lives in Faro."}], remove=[bees["id"]])
    assert [(each["text"], each["locked"], each["sources"]) for each in edited["statements"]] == [
        ("Lives in Faro.", True, home["sources"])
    ]
    assert error_code(ana.request("POST", body={"base_version": 0, "add": [{"text": "Old."}]})) == "conflict"
    cited = {"base_version": edited["version"], "add": [{"text": "Cited.", "sources": [1]}]}
    assert error_code(ana.request("POST", body=cited)) == "invalid_request"
    chat.call("/fork")
    assert ana.refreshed()["text"] == edited["text"]

    ana.edit(add=[{"text": "Left-handed."}])
    assert succeeded(server.http.delete("/api/conversations", params={"user": "ana"})) == {"deleted": 2}
    assert ana.profile() == {"user": "ana", "version": 0, "text": "", "pending": False, "statements": []}


def test_recall_leaves_out_what_was_edited_out_of_the_profile(serve):
    ana = Person(serve(profile="on", recall="user"))
    ana.says(LISBON).call("/fork")
    for text in (LISBON, "I keep bees.", "The bees of Lisbon were on the news."):
        ana.says(text)

    def recalled():
        prompt = ana.chat().prompt_for("Do I live in Lisbon, and keep bees?").partition("<recalled>")[2]
        return [text in prompt for text in (LISBON, "I keep bees.", "news")]

    home, bees = ana.refreshed()["statements"]
    assert recalled() == [True, True, True]
    ana.edit(replace=[{"id": home["id"], "text": "Lives in Faro."}], remove=[bees["id"]])
    assert recalled() == [False, False, True]
    ana.edit(put_back=[bees["id"]])
    assert recalled() == [False, True, True]
    ana.says(LISBON)
    assert recalled() == [True, True, True]


def test_a_full_profile_keeps_to_its_share_and_still_shows_the_newest_words(ana):
    ana.says(VEGAN)
    for start in range(0, 60, 15):
        ana.says(
            " ".join(
                f"I collect {n + 100} coins from Mint{chr(65 + n % 26)}." for n in range(start, start + 15)
            )
        )
    ana.refreshed()
    ana.says("I keep bees.")
    receipt = ana.chat(context_window=1400, output_reserve=200).call("/context", content="Hi.")
    assert 0 < receipt["tokens"]["profile"] <= 1200 // 8
    assert all(word in receipt["messages"][0]["content"] for word in ("sesame", "bees"))


def test_two_processes_that_feed_it_at_once_lose_nothing(serve):
    people = [Person(serve(summary_model="extractive", profile="on")) for _ in range(2)]
    foods = ["sesame", "walnuts", "kiwi", "latex", "shrimp", "celery", "mustard", "lupin"]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: people[n % 2].chat().turn(f"I am allergic to {foods[n]}."), range(8)))
    text = people[0].refreshed()["text"]
    assert ([text.count(food) for food in foods], people[0].server.faults()) == ([1] * 8, [])


def test_a_model_is_called_once_a_sitting_even_with_an_archive(serve, fake):
    def summarise(request):
        note = {"message": 1, "kind": "fact", "text": "The user keeps bees.", "replaces": []}
        return json.dumps({"notes": [note, note | {"text": "The user owns 9 yachts."}], "drop": []})

    fake.respond_with(summarise, "summarizer")
    server = serve(summary_model="openai:summarizer", summary_context_window=2000)
    ana = Person(server)
    ana.says("I keep bees. I borrow a ladder.", "2020-01-01T00:00:00Z")
    ana.chat().append([{"role": "user", "content": f"I collect {n} coins from Lima."} for n in range(400)])
    server.restart(profile="on")
    assert (ana.profile()["pending"], requests_to(fake, "summarizer")) == (True, [])

    chat = ana.chat()
    for text in ("I like jazz.", "I like tea.", "I like rain."):
        chat.turn(text)
    profile = wait_until(lambda: (found := ana.profile())["version"] and found)
    assert [word in profile["text"] for word in ("keeps bees", "yachts", "ladder")] == [True, False, False]
    assert (len(requests_to(fake, "summarizer")), profile["pending"]) == (1, True)


def test_no_turn_waits_for_a_long_conversation_to_be_fed(ana, monkeypatch):
    may_go_on = threading.Event()

    def pick_slowly(messages, *state):
        assert len(messages) < 100 or may_go_on.wait(PATIENCE_SECONDS)
        return pick_sayings(messages, *state)

    monkeypatch.setattr(feeder, "pick_sayings", pick_slowly)
    monkeypatch.setattr(feeder, "BRIEF_SECONDS", None)
    ana.chat().append([{"role": "user", "content": text} for text in [*["Hello."] * 150, VEGAN]])
    assert "sesame" not in ana.next_prompt()
    may_go_on.set()
    wait_until(lambda: "sesame" in ana.next_prompt())


def test_a_conversation_with_no_user_can_be_claimed_once(server, ana):
    chat = server.new_chat()
    chat.turn(VEGAN)
    assert succeeded(chat.patch(user="ana"))["user"] == "ana"
    assert "sesame" in ana.next_prompt()
    assert [error_code(chat.patch(user=user)) for user in ("ben", None)] == ["conflict", "conflict"]
