"""Random runs of everything that changes a conversation, compared after each step with `ExpectedChat`.

To add a step, give the model its rule, `Run` a method that asks both, and `STEPS` its weight.
A failure prints the requests that led to it. For a longer search, set SEQUENCE_SEEDS=200.
"""

import json
import os
import re
from contextlib import ExitStack, closing
from itertools import count
from random import Random

import pytest

from tests.support.accounting import check_receipt
from tests.support.expected import ExpectedChat, Message, Note
from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code, succeeded
from tests.support.talk import chinese, english, good_summarizer, requests_to
from threadkeep.store.audit.verifying import Verdict, verify_conversation

SEEDS = int(os.environ.get("SEQUENCE_SEEDS", "5"))
STEPS_IN_A_RUN = 60
STEPS = {
    "turn": 3,
    "append": 3,
    "replace": 4,
    "interrupt": 1,
    "pin": 3,
    "erase": 2,
    "rewind": 3,
    "unrewind": 6,
    "fold": 3,
    "edit_summary": 3,
    "put_back": 1.5,
    "restore": 2,
    "fork": 0.5,
    "export_and_import": 0.5,
    "restart": 0.3,
}
ERROR_CODES = {404: "not_found", 409: "conflict", 422: "invalid_request", 502: "provider_error"}
# What `max_recent_messages` of 8 leaves after a fold.
LEFT_BY_FOLD = 4


def marks_in(anything):
    """Each text has a word of its own, by which it can be traced."""
    return set(re.findall(r"Mark\d+x", str(anything)))


def note_of(statement):
    return Note(statement["text"], frozenset(statement["sources"]), statement["locked"])


class Run:
    def __init__(self, server, fake, seed):
        self.server, self.fake, self.random = server, fake, Random(seed)
        self.expected = ExpectedChat()
        self.numbers, self.sockets = count(), ExitStack()
        self.ids_removed, self.marks_removed = {}, {}
        self.once_live, self.requests_checked = set(), 0
        self.follow(server.new_chat(system="You are a clerk."))

    def close(self):
        self.sockets.close()

    def follow(self, chat, **position):
        self.sockets.close()
        self.chat = chat
        self.socket = self.sockets.enter_context(chat.socket(ready=False, **position))

    def send(self, status, method, route, **body):
        print(method, route, re.sub(r"(Mark\d+x) [^']*", r"\1", str(body)), "should give", status)
        response = self.chat.request(method, route, body or None)
        assert response.status_code == status, response.text
        if response.is_success:
            return succeeded(response)
        assert error_code(response) == ERROR_CODES[status]
        return None

    # Choices. Most make a request that is accepted, and the rest try each way to be refused.

    def next_step(self):
        if len(self.expected.live) < 4 and self.chance(0.5):
            return self.append
        weights = STEPS | ({} if self.expected.rewinds else {"unrewind": 0.7})
        return getattr(self, self.random.choices(list(weights), list(weights.values()))[0])

    def chance(self, share):
        return self.random.random() < share

    def text(self):
        number = next(self.numbers)
        return f"Mark{number}x {self.random.choice([english, chinese])(number, padding=1)}"

    def seq(self, *favoured):
        """One of a group of `favoured` messages, or sometimes any number up to one past the end."""
        groups = [sorted(group) for group in favoured if group]
        if groups and self.chance(0.85):
            return self.random.choice(self.random.choice(groups))
        return self.random.randint(1, self.expected.last_seq + 1)

    def epoch(self):
        return self.random.choices([None, self.expected.epoch, abs(self.expected.epoch - 1)], [4, 5, 1])[0]

    # Steps

    def append(self):
        roles = [("user", "assistant")[n % 2] for n in range(self.random.randint(1, 10))]
        new = [{"role": role, "content": self.text()} for role in roles]
        for each in new:
            self.expected.add(**each)
        self.send(201, "POST", "/messages", messages=new)

    def turn(self):
        self.take_turn(self.text() if self.chance(0.9) else None)

    def replace(self):
        live = self.expected.live
        seq = self.seq(live, list(live)[-4:], self.expected.pins)
        is_users = seq in live and live[seq].role == "user"
        if is_users and self.chance(0.15):
            refused = self.chat.post("/turns", content="word " * 3000, replaces=seq)
            assert (refused.status_code, error_code(refused)) == (422, "context_overflow")
        else:
            is_edit = is_users if self.chance(0.9) else not is_users
            self.take_turn(self.text() if is_edit else None, replaces=seq)

    def take_turn(self, content, **fields):
        text = self.text()
        answer, ending = self.random.choice(
            [
                *[(Reply(text), (text, "complete"))] * 4,
                (Reply(text, break_after=1), (text.split()[0], "interrupted")),
                (Reply(status=400), ("", "failed")),
            ]
        )
        self.fake.respond_with(lambda _: answer, "chat")
        fields |= {"epoch": self.epoch()}
        status = self.expected.turn(content, ending, **fields)
        body = {"content": content, "key": f"key{next(self.numbers)}", **fields}
        calls = len(requests_to(self.fake, "chat"))
        if turn := self.send(status, "POST", "/turns", **body):
            assert turn["reply"]["seq"] == self.expected.last_seq
            assert self.chat.call("/turns", **body) == turn
            [request] = requests_to(self.fake, "chat")[calls:]
            receipt = self.chat.receipt(self.expected.last_seq)
            assert receipt["messages"] == request.messages
            *earlier, _ = ({"seq": seq, **vars(each)} for seq, each in self.expected.live.items())
            check_receipt(receipt, earlier)
            assert marks_in([self.expected.live[seq] for seq in self.expected.pins]) <= marks_in(
                request.messages
            )

    def interrupt(self):
        """Goes back while a reply is being written."""
        content, answer = self.text(), Reply(self.text(), hold_after=1)
        self.fake.respond_with(lambda _: answer, "chat")
        self.expected.turn(content, (answer.chunks[0], "cancelled"))
        print("the socket sends", content)
        self.socket.send(content=content)
        self.socket.until_text(self.expected.last_seq, answer.chunks[0])
        self.check_summary()
        self.check_requests()
        epoch = self.expected.epoch
        self.random.choice([self.rewind, self.unrewind, self.replace])()
        was_refused = epoch == self.expected.epoch
        if was_refused:
            self.send(204, "POST", "/cancel")
            self.socket.until_final(self.expected.last_seq)

    def pin(self):
        pinned = self.chance(0.8)
        seq = self.seq(self.expected.live if pinned else self.expected.pins)
        self.send(self.expected.pin(seq, pinned), "PATCH", f"/messages/{seq}", pinned=pinned)

    def erase(self):
        expected = self.expected
        undoable = expected.rewinds[-1].pins or expected.rewinds[-1].retired if expected.rewinds else ()
        seq = self.seq(expected.messages, expected.summary.cites, undoable)
        self.send(expected.erase(seq), "DELETE", f"/messages/{seq}")

    def rewind(self):
        live = list(self.expected.live)
        seq, epoch = self.seq([0, *live], live[-6:]), self.epoch()
        self.send(self.expected.rewind(seq, epoch), "POST", "/rewind", seq=seq, epoch=epoch)

    def unrewind(self):
        epoch = self.epoch()
        self.send(self.expected.unrewind(epoch), "POST", "/unrewind", epoch=epoch)

    def fork(self):
        seq, parent = self.seq(list(self.expected.live)[-8:]), self.chat
        if made := self.send(self.expected.fork(seq), "POST", "/fork", seq=seq):
            self.follow(Chat(self.server, made["id"]))
            succeeded(parent.delete())

    def export_and_import(self):
        print("the conversation is exported, deleted and imported")
        export = json.dumps(self.chat.read("/export"))
        succeeded(self.chat.delete())
        self.follow(*self.server.imported(export))

    def restart(self):
        print("the server restarts")
        held = self.socket.messages
        self.sockets.close()
        self.server.restart()
        self.follow(self.chat, after=max(held, default=0), epoch=self.expected.epoch)
        self.socket.messages = held

    def fold(self):
        version, through_seq = self.expected.version, self.expected.summary.through_seq
        unread = [seq for seq, each in self.expected.live.items() if seq > through_seq and each.content]
        is_due = len(unread) > LEFT_BY_FOLD
        if self.chance(0.25):
            self.fake.respond_with(lambda _: Reply(status=500), "summarizer")
            self.send(502 if is_due else 200, "POST", "/compact")
            self.fake.respond_with(good_summarizer, "summarizer")
            assert self.chat.settled()["summary"]["version"] == version
            return
        if is_due and self.chance(0.2):
            self.fake.script(Reply("add fact: " + "word " * 500), model="summarizer")
        summary = self.send(200, "POST", "/compact")
        assert (summary["version"] > version) == is_due
        assert len([seq for seq in unread if seq > summary["through_seq"]]) <= LEFT_BY_FOLD

    def edit_summary(self):
        base_version = self.expected.version + self.chance(0.1)
        text, held = f"Mark{next(self.numbers)}x is noted.", self.chat.summary()["statements"]
        kind = self.random.choice(["add", "remove", "replace"]) if held else "add"
        if kind == "add":
            sources = [self.seq(self.expected.live) for _ in range(self.random.randint(0, 2))]
            change, add, remove = (
                {"text": text, "sources": sources},
                [Note(text, frozenset(sources), True)],
                [],
            )
        else:
            old = self.random.choice(held)
            change, add, remove = old["id"], [], [note_of(old)]
            if kind == "replace":
                change, add = {"id": old["id"], "text": text}, [Note(text, remove[0].sources, True)]
        status = self.expected.edit_summary(base_version, add, remove)
        self.send(status, "POST", "/summaries", base_version=base_version, **{kind: [change]})
        if status == 201 and remove:
            self.ids_removed[old["id"]] = remove[0]
            self.marks_removed[remove[0]] = marks_in(remove) - marks_in(self.expected.base.notes)

    def put_back(self):
        in_force = {id: note for id, note in self.ids_removed.items() if note in self.expected.removed}
        if in_force:
            id, latest = self.random.choice(list(in_force)), self.expected.version
            status = self.expected.put_back(in_force[id])
            self.send(status, "POST", "/summaries", base_version=latest, put_back=[id])

    def restore(self):
        latest = self.expected.version
        number = self.random.randint(max(0, latest - 6), latest + 1)
        keep = self.chance(0.5)
        status = self.expected.restore(number, keep)
        self.send(status, "POST", "/summaries", base_version=latest, restore=number, keep_corrections=keep)

    # What must hold after each step

    def check(self):
        conversation = self.chat.settled()
        assert (conversation["last_seq"], conversation["epoch"]) == (
            self.expected.last_seq,
            self.expected.epoch,
        )
        assert marks_in(conversation["title"]) <= marks_in(self.expected.live)
        self.check_messages()
        self.check_summary()
        self.check_requests()

    def check_stored(self):
        """Costs as much as all the rest, and what it finds lasts, so it runs less often."""
        self.check_search()
        kept = {number for number, each in self.expected.versions.items() if number and not each.is_erased}
        assert {each["version"] for each in self.chat.read("/summaries", limit=1000)["data"]} == kept
        verdict = Verdict()
        with self.server.service.database.transaction(write=False) as connection:
            verify_conversation(connection, self.chat.id, verdict)
        assert verdict.faults == []

    def check_messages(self):
        stored = self.chat.messages(retired=True)
        fields = Message.__dataclass_fields__
        assert {each["seq"]: Message(*map(each.get, fields)) for each in stored} == self.expected.messages
        live = [each for each in stored if not each["retired"]]
        while len(view := self.socket.view) < min(50, len(live)) or view != live[len(live) - len(view) :]:
            self.socket.receive()

    def check_summary(self):
        expected = self.expected
        for each in self.chat.read("/summaries", limit=1000, after=max(expected.versions))["data"]:
            notes = set(map(note_of, each["statements"]))
            print(
                "  version", each["version"], each["reason"], "through", each["through_seq"], marks_in(notes)
            )
            if base := expected.base:
                inherited = {note for note in base.notes if not note.locked}
                assert each["through_seq"] == base.through_seq
                struck = marks_in(expected.removed)
                owed = {note for note in inherited - expected.removed if not marks_in(note) & struck}
                assert all(any(map(note.is_like, notes)) for note in owed)
                assert notes - expected.locked <= inherited | base.removed
            else:
                assert each["through_seq"] >= expected.summary.through_seq
            assert each["tokens"] <= 1750 // 4
            expected.observe(each["version"], each["through_seq"], notes)
        assert {note for note in expected.summary.notes if note.locked} == expected.locked
        assert not expected.summary.notes & expected.struck
        # Nor is it back in other words, unless the person left another statement that said it.
        struck = marks_in([self.marks_removed[note] for note in expected.struck])
        assert not struck & marks_in(expected.summary.notes - expected.locked)
        assert expected.summary.cites <= expected.citable
        assert expected.is_true_now(expected.summary)
        assert not (expected.base and expected.base.through_seq), "the step made no version"
        expected.base = None

    def check_requests(self):
        """No model is shown what was retired, erased or removed."""
        new, self.requests_checked = self.fake.requests[self.requests_checked :], len(self.fake.requests)
        assert marks_in([each.messages for each in new]) <= marks_in(
            [self.expected.live, self.expected.locked]
        )

    def check_search(self):
        live = marks_in(self.expected.live)
        self.once_live |= live
        for marks, ids in ((live, [self.chat.id]), (self.once_live - live, [])):
            if marks:
                query = {"q": self.random.choice(sorted(marks))}
                found = succeeded(self.server.http.get("/api/conversations", params=query))["data"]
                assert [each["id"] for each in found] == ids, query


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_server_agrees_with_the_model_after_any_step(server, fake, database_url, seed):
    # Each kind of database gets runs of its own.
    with closing(Run(server, fake, f"{database_url.split(':')[0]} {seed}")) as run:
        for number in range(1, STEPS_IN_A_RUN + 1):
            run.next_step()()
            run.check()
            if number % 5 == 0:
                run.check_stored()
