"""A person's profile on its way through their zip."""

import io
import json
from zipfile import ZipFile

import pytest

from tests.support.person import Person
from tests.support.server import Chat, ServerThread, error_code, settings_for, succeeded

sqlite_only = pytest.mark.sqlite_only


@pytest.fixture
def there(fake, tmp_path):
    """Ana on another server, where she has corrected, removed and added a statement."""
    with ServerThread(settings_for(fake, f"sqlite:///{tmp_path / 'there.db'}", profile="on")) as server:
        ana = Person(server)
        ana.says("I live in Lisbon.", "2026-01-01T09:00:00Z")
        chat = ana.says("I weigh 70 kg. I keep bees. I am vegan.")
        chat.call("/fork")
        ids = {each["text"]: each["id"] for each in ana.refreshed()["statements"]}
        ana.edit(
            replace=[{"id": ids["user: I weigh 70 kg."], "text": "Weighs 72 kg."}],
            remove=[ids["user: I keep bees."]],
            add=[{"text": "Left-handed."}],
        )
        ana.reader = ana.chat()
        ana.reader.turn("Hello.")
        yield ana


@pytest.fixture
def here(serve):
    return Person(serve(profile="on"))


def packed(person):
    return person.server.http.get("/api/export", params={"user": person.user}).content


def only_profile(person, change=lambda record: None):
    with ZipFile(io.BytesIO(packed(person))) as archive:
        change(record := json.loads(archive.read("profile.json")))
    return json.dumps(record).encode()


def among(text, *words):
    return [word for word in words if word in text]


def test_it_is_restored_with_every_version_and_its_receipts(there, here):
    assert succeeded(here.server.import_file(packed(there)))["profiles"] == ["ana"]
    assert here.refreshed() == there.profile()
    assert here.profile(version=1) == there.profile(version=1)
    assert Chat(here.server, there.reader.id).receipt(2) == there.reader.receipt(2)
    [home] = [each["sources"][0] for each in here.profile()["statements"] if "Lisbon" in each["text"]]
    Chat(here.server, home["conversation_id"]).delete()
    assert among(here.refreshed()["text"], "Lisbon", "72", "bees") == ["72"]
    assert here.server.faults() == []


def test_it_is_merged_with_one_that_is_here(there, here):
    here.says("We moved to Porto last week.", "2026-06-01T09:00:00Z")
    here.edit(add=[{"text": "Speaks Greek."}])
    here.refreshed()
    here.server.imported(archive := packed(there))
    wanted, unwanted = ["Porto", "Greek", "72 kg", "vegan", "Left-handed"], ["70 kg", "bees"]
    assert among(here.next_prompt(), *wanted, *unwanted) == wanted
    profile = here.refreshed()
    assert among(profile["text"], *wanted, *unwanted) == wanted
    assert "Lisbon" not in profile["text"] or profile["text"].index("Lisbon") < profile["text"].index("Porto")
    assert here.server.faults() == []

    succeeded(
        here.server.http.post("/api/forget", json={"text": "left-handed", "user": "ana", "confirm": True})
    )
    before = here.refreshed()
    assert here.server.imported(archive) == []
    assert here.refreshed() == before


@sqlite_only
def test_a_later_zip_brings_later_edits_to_a_profile_that_has_gone_its_own_way(there, here):
    here.server.imported(packed(there))
    here.edit(add=[{"text": "Speaks Greek."}])
    [weight] = [each["id"] for each in there.profile()["statements"] if "72" in each["text"]]
    there.edit(replace=[{"id": weight, "text": "Weighs 75 kg."}])
    (later := there.chat()).turn("Hello again.")
    assert [each.id for each in here.server.imported(packed(there))] == [later.id]
    assert among(here.refreshed()["text"], "70 kg", "72 kg", "75 kg", "Greek", "bees") == ["75 kg", "Greek"]
    assert "messages" not in Chat(here.server, later.id).receipt(2)
    assert here.server.faults() == []


@sqlite_only
def test_it_goes_to_another_name_and_never_cites_another_persons_chats(there):
    server = there.server
    ben, cai = Person(server, "ben"), Person(server, "cai")
    copies = {each.id for each in server.imported(packed(there), user="ben")}
    assert ben.refreshed()["text"] == there.profile()["text"]
    assert {at["conversation_id"] for each in ben.profile()["statements"] for at in each["sources"]} <= copies

    server.imported(only_profile(there), user="cai")
    assert [each["text"] for each in cai.refreshed()["statements"]] == ["Left-handed."]
    assert [each["conversations"] for each in server.http.get("/api/users").json()["data"]] == [0, 4, 4]
    assert succeeded(server.import_file(packed(cai), user="dee"))["profiles"] == ["dee"]
    assert server.faults() == []


@sqlite_only
def test_a_damaged_profile_is_refused_and_leaves_nothing(there, here):
    for change in (
        lambda record: record["sayings"].append(record["sayings"][0]),
        lambda record: record["conversation"].update(user=None),
        lambda record: record["statements"].pop(),
        lambda record: record.pop("fed"),
    ):
        assert error_code(here.server.import_file(only_profile(there, change))) == "invalid_request"
    assert here.server.http.get("/api/users").json()["data"] == []
