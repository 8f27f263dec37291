import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest
from sqlalchemy import JSON, Text, func, select

from tests.support.fake_provider import Reply
from tests.support.fake_tools import Call
from tests.support.person import Person
from tests.support.reporting import answer, finding
from tests.support.server import Chat, error_code, succeeded, wait_until
from tests.support.talk import english
from threadkeep.errors import UnavailableError
from threadkeep.store.conversations import forgetting, forking
from threadkeep.store.conversations.fields import FIELDS
from threadkeep.store.db import schema
from threadkeep.store.db.database import Database
from threadkeep.store.db.scrubbing import scrub
from threadkeep.store.search import tables
from threadkeep.text.tokens import load_counter

sqlite_only = pytest.mark.sqlite_only
SECRET = "Quillfeather"
ANY_FORM = re.compile("(?i)quillfeath|ｑｕｉｌｌ")

ERASED_WITH_THEIR_ROW = {
    "messages": "content name images tool_calls tool_call_id",
    "vendor_states": "state",
    "statements": "text dates",
    "documents": "name",
    "passages": "text",
    "reports": "key criteria error findings",
    "report_steps": "findings",
}
# Ids, names of models, the server's own words, numbers and hashes. `user` says whose the rest is.
HOLD_NOTHING_SAID = {
    "*": "id conversation_id document_id statement_id owner key_id model",
    "conversations": "user forked_from family source token_factors",
    "revisions": "settings",
    "messages": "role status tokenizer",
    "retirements": "pins",
    "summaries": "reason missed stepped_in",
    "statements": "kind sources replaces",
    "intervals": "why",
    "corrections": "action successor_id spared",
    "passages": "gap",
    "images": "file_id sha256 media_type",
    "receipt_links": "source_id",
    "answers": "status usage",
    "answer_links": "source_id",
    "sayings": "source_id",
    "events": "action details",
    "calls": "purpose user",
    "forget_steps": "parts",
    "owed_taints": "taint",
    "reports": "template form language status seqs document_ids usage",
    "report_steps": "report_id",
    "search_blocks": "version",
}
TABLES = [*schema.metadata.sorted_tables, *tables.metadata.sorted_tables]
TEXT_COLUMNS = [column for table in TABLES for column in table.c if isinstance(column.type, Text | JSON)]


def listed(column, names):
    return column.name in f"{names.get(column.table.name, '')} {names.get('*', '')}".split()


def is_searched(column):
    return f"{column.table.name}.{column.name}" in FIELDS or listed(column, ERASED_WITH_THEIR_ROW)


def columns_holding(server):
    with (
        closing(Database(server.settings["database_url"])) as database,
        database.transaction(write=False) as db,
    ):
        return {
            f"{column.table.name}.{column.name}"
            for column in TEXT_COLUMNS
            if ANY_FORM.search(json.dumps(db.scalars(select(column)).all(), ensure_ascii=False))
        }


def files_hold_it(folder):
    return any(ANY_FORM.search(path.read_bytes().decode(errors="ignore")) for path in folder.glob("*.db*"))


def forget(server, text=SECRET, **fields):
    return succeeded(server.http.post("/api/forget", json={"text": text, **fields}))


def write(server, statement):
    server.service.database.write_and_wait(lambda connection: connection.execute(statement))


def test_every_text_column_is_searched_or_holds_nothing_that_was_said():
    unknown = [str(each) for each in TEXT_COLUMNS if is_searched(each) == listed(each, HOLD_NOTHING_SAID)]
    assert unknown == [], "Make forget reach each, and plant the phrase there in the next test."


def test_a_phrase_planted_in_every_column_is_shown_and_then_gone(serve, fake, tmp_path):
    server = serve(max_recent_messages=4, recall="user")
    chat = server.new_chat(
        user="ana",
        key=f"key-{SECRET}",
        title=f"About {SECRET}",
        metadata={"plan": "gold", "notes": [{SECRET: 1}]},
        system=f"Be brief. The old code is {SECRET}.",
    )
    chat.turn("Good morning.")
    chat.patch(system=f"Be kind. The code is {SECRET.upper()}. Never swear.")
    chat.turn("Look it up.", key=f"turn-{SECRET}", metadata={"code": SECRET, "page": 3}, instructions=SECRET)
    chat.turn("And again.", instructions="Be quick.", passages=["Harmless.", f"Code: {SECRET}"])
    fake.script(Reply(f"Noted: {SECRET}."))
    chat.turn(f"My vault password is {SECRET}.")
    chat.turn("My vault password is ｑｕｉｌｌｆｅａｔｈｅｒ, on 3 May.", replaces=7)
    chat.append([{"role": "user", "name": f"Dr {SECRET}", "content": "I am here."}])
    for n in range(4):
        chat.turn(english(n, padding=0))
        chat.settled()
    for text in (f"The code {SECRET} is not to be shared.", "Never call before noon."):
        chat.call("/summaries", base_version=chat.summary()["version"], add=[{"text": text}])
    for name, text in ((f"{SECRET}.txt", "Nothing."), ("a.txt", f"It is {SECRET}."), ("b.txt", "Keep me.")):
        succeeded(chat.upload(name, text.encode()))
    fake.script(Reply(f"It is {SECRET}."))
    chat.call("/ask", content=f"Is it {SECRET}?", key=f"ask-{SECRET}")
    error = {"code": "provider_error", "message": f"Refused: {SECRET}"}
    write(
        server, schema.messages.update().filter_by(seq=9).values(images=[f"https://example.com/{SECRET}.png"])
    )
    write(server, schema.messages.update().filter_by(seq=2).values(error=error))
    retold = Reply(answer(finding("criterion", SECRET, text=f"Knows {SECRET}.", score=None)))
    fake.script(retold, Reply(answer()), retold, Reply(status=401))
    chat.call("/reports", template="scorecard", criteria=[SECRET, *"ABCD"], key=SECRET)
    chat.call("/reports", template="scorecard", criteria=[SECRET, *"ABCD"])
    write(server, schema.reports.update().filter_by(status="failed").values(error=error))
    agent = server.new_chat(user="ana")
    call = {"id": SECRET, "name": "find", "arguments": json.dumps({"code": SECRET})}
    agent.append([{"role": "assistant", "content": "", "tool_calls": [call]}])
    agent.turn(tool_results=[{"id": SECRET, "content": ""}], tools=[{"name": "find", "description": SECRET}])
    write(server, schema.vendor_states.insert().values(conversation_id=agent.id, seq=1, state={"a": SECRET}))
    searcher = server.new_chat(user="ana", settings={"memory_tools": True, "isolated": True})
    for route in ("/turns", "/ask"):
        fake.script(Reply(calls=[Call("search_memory", {"query": SECRET})]))
        searcher.call(route, content="Hello.", key=route)
    fork = Chat(server, chat.call("/fork")["id"])
    other = server.new_chat(user="ana")
    quoting = other.turn("What is my vault password?")
    assert SECRET in str(other.receipt(quoting["seq"])) or "ｑｕｉｌｌ" in str(other.receipt(quoting["seq"]))
    write(server, schema.conversations.update().filter_by(id=chat.id).values(fold_error=error))
    planted = {f"{each.table.name}.{each.name}" for each in TEXT_COLUMNS if is_searched(each)}
    # A date's words are a part of its statement's text.
    assert columns_holding(server) == planted - {"statements.dates"}

    preview = forget(server, user="ana")
    own = [(hit["seq"], hit["retired"]) for hit in preview["messages"] if hit["conversation_id"] == chat.id]
    assert own == [(7, True), (8, True), (9, False), (11, False)]
    assert (preview["documents"], preview["reports"], preview["erased"]) == (4, 2, False)
    assert preview["statements"] > 2
    kinds = {"statement", "document", "report", "title", "system", "instructions", "metadata", "key", "error"}
    assert {place["kind"] for place in preview["places"]} == kinds | {"answer", "reasoning", "search"}
    for each in preview["messages"] + preview["places"]:
        assert each["excerpt"] == "" if each.get("kind") == "reasoning" else ANY_FORM.search(each["excerpt"])
    assert forget(server, user="ana") == preview

    asked_before = len(fake.requests)
    done = forget(server, user="ana", confirm=True)
    assert (done["erased"], done["counts"]) == (True, preview["counts"])
    assert not files_hold_it(tmp_path)
    for each in (chat, fork, other):
        each.turn("What is my vault password?")
        each.settled()
    assert columns_holding(server) == set()
    assert not ANY_FORM.search(str([done, *(request.messages for request in fake.requests[asked_before:])]))
    assert server.faults() == []
    assert other.receipt(quoting["seq"])["erased"]

    assert (chat.read()["system"], chat.read()["metadata"]) == ("Be kind. Never swear.", {"plan": "gold"})
    assert (chat.messages()[2]["content"], chat.messages()[2]["metadata"]) == ("Look it up.", {"page": 3})
    assert chat.read("/export")["messages"][5]["extras"] == {
        "instructions": "Be quick.",
        "passages": ["Harmless."],
    }
    assert [each["name"] for each in fork.read("/documents")["data"]] == ["b.txt"]
    assert "Never call before noon." in chat.summary()["text"]

    events = server.http.get("/api/events").json()["data"]
    assert [each["details"]["counts"] for each in events if each["action"] == "forget"] == [done["counts"]]
    assert forget(server, user="ana", confirm=True)["counts"] == {}


def test_it_reaches_every_version_of_a_profile_and_the_prompts_that_held_it(serve, tmp_path):
    server = serve(profile="on")
    ana = Person(server)
    ana.says("I keep bees.")
    source = ana.says(f"I live in {SECRET}.")
    ana.refreshed()
    ana.edit(
        add=[{"text": f"Knows the word {SECRET}."}, {"text": f"Once used {SECRET}."}, {"text": "Is tall."}]
    )
    ana.edit(remove=[each["id"] for each in ana.profile()["statements"] if "Once" in each["text"]])
    reader = ana.chat()
    assert SECRET in str(reader.receipt(reader.turn("Hello.")["seq"]))

    assert forget(server, conversation_id=source.id)["counts"] == {"message": 1, "title": 1, "profile": 1}
    preview = forget(server, user="ana")
    assert (preview["statements"], len(preview["messages"])) == (3, 1)
    assert {each["conversation_id"] for each in preview["places"] if each["kind"] == "profile"} == {None}
    forget(server, user="ana", confirm=True)
    assert not files_hold_it(tmp_path)
    assert [each["text"] for each in ana.refreshed()["statements"]] == ["user: I keep bees.", "Is tall."]
    assert (columns_holding(server), server.faults(), reader.receipt(2)["erased"]) == (set(), [], True)


@sqlite_only
def test_forgetting_a_correction_does_not_bring_back_what_it_corrected(server):
    chat = server.new_chat(user="ana")
    chat.append(
        ["My dog is called Rex.", "Noted.", "I weigh 70 kg.", "Noted.", "I live in Lisbon.", "Noted."]
    )
    dog, weight, _ = (each["id"] for each in chat.call("/compact", all=True)["statements"])
    replace = [{"id": dog, "text": f"The dog is called {SECRET}."}, {"id": weight, "text": "Weighs 72 kg."}]
    chat.call("/summaries", base_version=chat.summary()["version"], replace=replace)
    fork = Chat(server, chat.call("/fork")["id"])
    assert forget(server, user="ana", confirm=True)["statements"] == 2
    for each in (chat, fork):
        text = each.call("/compact", all=True)["text"]
        assert [word in text for word in ("Rex", "70", "72", "Lisbon")] == [False, False, True, True]
    assert (columns_holding(server), server.faults()) == (set(), [])


def test_only_the_person_or_the_conversation_with_its_forks_is_touched(server):
    key = server.new_key("shop")
    server.http.headers["Authorization"] = f"Bearer {key}"
    parent, anas, bens, nobodys = (server.new_chat(user=user) for user in ("ana", "ana", "ben", None))
    strangers = server.new_chat(user="ana", bearer=server.new_key("rival"))
    for each in (parent, anas, bens, nobodys, strangers):
        each.append([f"It is {SECRET}."])
    fork, sibling = (Chat(server, parent.call("/fork")["id"]) for _ in range(2))
    deleted = Chat(server, fork.call("/fork")["id"])
    orphan = Chat(server, deleted.call("/fork")["id"])
    deleted.delete()
    everyone = (parent, anas, bens, nobodys, strangers, fork, sibling, orphan)

    forget(server, conversation_id=fork.id, confirm=True)
    assert [each for each in everyone if each.texts() == [""]] == [fork, orphan]
    forget(server, user="ana", confirm=True)
    assert [each for each in everyone if each.texts() != [""]] == [bens, nobodys, strangers]
    refused = server.http.post("/api/forget", json={"text": SECRET, "conversation_id": strangers.id})
    assert error_code(refused) == "not_found"


@sqlite_only
def test_a_vague_request_erases_nothing(server):
    chat = server.new_chat(user="ana")
    chat.append([f"It is {SECRET}."])
    for body in (
        {"text": SECRET},
        {"text": SECRET, "user": ""},
        {"text": SECRET, "user": None, "conversation_id": None},
        {"text": SECRET, "user": "ana", "conversation_id": chat.id},
        {"text": SECRET, "user": "ana", "confirm": "yes"},
        {"text": "is", "user": "ana"},
        {"text": " is ", "user": "ana"},
        {"text": "\u200b" * 3, "user": "ana"},
    ):
        assert error_code(server.http.post("/api/forget", json={"confirm": True} | body)) == "invalid_request"
    assert chat.texts() == [f"It is {SECRET}."]


@pytest.mark.parametrize("said", [f"It is {SECRET}", "It is Quillfeath"])
def test_a_reply_that_is_streaming_the_phrase_is_stopped_and_erased(server, fake, said):
    chat, other = server.new_chat(user="ana"), server.new_chat(user="ana")
    fake.script(
        held := Reply(f"{said} and more", hold_after=3), unrelated := Reply("All is well", hold_after=1)
    )
    with chat.socket() as socket, other.socket() as other_socket:
        socket.send(content="Make up a code.")
        socket.until_text(2, said)
        other_socket.send(content="How are you?")
        other_socket.until_text(2, "All")
        assert [hit["seq"] for hit in forget(server, user="ana", confirm=True)["messages"]] == [2]
        assert held.abandoned.wait(30)
        unrelated.release()
        assert other_socket.until_final(2)["status"] == "complete"
    assert [each["status"] for each in chat.messages()] == ["complete", "erased"]
    assert columns_holding(server) == set()
    assert server.faults() == []


def test_a_reply_that_has_no_text_yet_keeps_no_hash_of_the_old_prompt(server, fake):
    chat = server.new_chat(system=f"Be kind. The code is {SECRET}.")
    fake.script(held := Reply(f"It is {SECRET}", hold_after=0))
    with chat.socket() as socket:
        socket.send(content="What is the code?")
        assert held.reached.wait(30)
        forget(server, conversation_id=chat.id, confirm=True)
    wait_until(lambda: chat.request("GET", "/messages/2/receipt").is_success)
    assert chat.receipt(2)["erased"]
    assert chat.messages()[1]["status"] == "cancelled"
    assert server.faults() == []


def test_the_next_start_finishes_what_a_process_left_half_done(server, monkeypatch, tmp_path):
    chat = server.new_chat(user="ana", metadata={"code": SECRET}, system=f"Be kind. It is {SECRET}.")
    chat.append([f"{n}: {SECRET}" if n % 2 else "Fine." for n in range(120)])
    later = server.new_chat(user="ana", title=SECRET)
    take_step, taken = forgetting.take_step, []

    def die_at_the_third(*arguments):
        if len(taken) == 2:
            raise UnavailableError("Gone.")
        taken.append(take_step(*arguments))
        return taken[-1]

    with monkeypatch.context() as patch:
        patch.setattr(forgetting, "take_step", die_at_the_third)
        answer = server.http.post("/api/forget", json={"text": SECRET, "user": "ana", "confirm": True})
        assert error_code(answer) == "unavailable"
        assert columns_holding(server) == {"messages.content", "conversations.title"}
        assert server.faults() == []
        server.stop()
    server.start()
    left = select(func.count()).select_from(schema.forget_steps)
    wait_until(lambda: not server.service.database.write_and_wait(lambda connection: connection.scalar(left)))
    assert columns_holding(server) == set()
    assert not files_hold_it(tmp_path)
    assert (chat.texts(), later.read()["title"]) == (["Fine.", ""] * 60, None)


@sqlite_only
def test_a_fork_made_while_it_runs_is_reached_too(server, monkeypatch):
    chat = server.new_chat(user="ana")
    chat.append([f"It is {SECRET}."])
    plan_steps, forks = forgetting.plan_steps, []

    def fork_first(connection, actor, *rest):
        if not forks:
            forks.append(forking.fork(connection, chat.id, actor, None, load_counter()))
        plan_steps(connection, actor, *rest)

    monkeypatch.setattr(forgetting, "plan_steps", fork_first)
    forget(server, conversation_id=chat.id, confirm=True)
    assert Chat(server, forks[0].id).texts() == [""]


@sqlite_only
def test_a_copy_that_sqlite_left_between_rows_is_gone_too(server, tmp_path):
    chat, dice = server.new_chat(user="ana"), Random(0)
    chat.append(["Hello."])

    def churn(connection):
        """Rows that grow, as streaming replies do, are moved from page to page."""
        run = connection.exec_driver_sql
        run("CREATE TABLE IF NOT EXISTS churn (id INTEGER PRIMARY KEY, text)")
        for _ in range(2000):
            newest = run("INSERT INTO churn VALUES (NULL, '')").lastrowid
            text = "x" * dice.randrange(20, 600) + SECRET * (dice.random() < 0.3)
            run("UPDATE churn SET text = text || ? WHERE id = ?", (text, newest - dice.randrange(8)))
        run("UPDATE churn SET text = '' WHERE instr(text, ?)", (SECRET,))

    for _ in range(20):
        server.service.database.write_and_wait(churn)
        scrub(server.service.database)
        if files_hold_it(tmp_path):
            break
    else:
        pytest.skip("this SQLite leaves no such copies")
    with server.service.database.transaction(write=False) as connection:
        schema_version = connection.exec_driver_sql("PRAGMA schema_version").scalar()
    forget(server, user="ana", confirm=True)
    assert not files_hold_it(tmp_path)
    assert (chat.turn("Still there?")["status"], server.faults()) == ("complete", [])
    with server.service.database.transaction(write=True) as connection:
        # Not by a VACUUM, which raises this number. No cached page brings a copy back.
        assert connection.exec_driver_sql("PRAGMA schema_version").scalar() == schema_version
        connection.exec_driver_sql("UPDATE churn SET text = upper(text)")
        assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    assert not files_hold_it(tmp_path)


@sqlite_only
def test_turns_go_on_while_it_waits_for_a_reader(server, tmp_path):
    chat, other = server.new_chat(user="ana"), server.new_chat()
    chat.append([f"It is {SECRET}."])
    with ThreadPoolExecutor(1) as pool:
        with server.service.database.transaction(write=False) as reader:
            reader.execute(select(schema.messages)).all()
            waiting = pool.submit(forget, server, user="ana", confirm=True)
            wait_until(lambda: chat.texts() == [""])
            assert [other.turn("Hello.")["status"] for _ in range(3)] == ["complete"] * 3
            assert not waiting.done()
        assert waiting.result()["erased"]
    assert not files_hold_it(tmp_path)


@sqlite_only
def test_the_command_shows_first_and_erases_with_yes(server, tmp_path):
    chat = server.new_chat(user="ana", title=f"On {SECRET}")
    chat.turn(f"It is {SECRET}.\x1b[2J")
    shown = server.command("forget", "quillfeather", "--user", "ana").stdout
    assert re.search(rf"{chat.id} +1 +user +It is {SECRET}.*\n{chat.id} +- +title +On {SECRET}", shown)
    assert "\x1b" not in shown
    assert SECRET in chat.texts()[0]
    assert server.command("forget", SECRET, "--yes").returncode == 1
    done = server.command("forget", "-", "--conversation", chat.id, "--yes", input=f"{SECRET}\n")
    assert done.stdout == "Erased the phrase (title: 1, message: 1).\n"
    assert not files_hold_it(tmp_path)
    assert not ANY_FORM.search(chat.prompt_for("What is it?"))
