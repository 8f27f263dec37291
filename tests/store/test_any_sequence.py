"""Random runs of everything that changes a conversation. After each step, every promise must hold."""

from contextlib import ExitStack
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.support.accounting import check_receipt
from tests.support.fake_provider import Reply
from tests.support.server import Chat
from tests.support.talk import chinese, english

places = st.integers(0, 1000)
SUMMARIZER_FAULTS = [Reply(status=500), Reply("I can't help with that."), Reply("add fact: " + "word " * 500)]


def test_the_promises_hold_after_any_step(server, fake):
    numbers = count()

    class Conversation(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.sockets = ExitStack()
            self.erased = []
            self.follow(server.new_chat(system="You are a clerk."), {})
            self.append(10)

        def teardown(self):
            self.sockets.close()
            self.chat.delete()

        def follow(self, chat, kept, **position):
            self.sockets.close()
            self.chat, self.kept = chat, kept
            self.socket = self.sockets.enter_context(chat.socket(ready=False, **position))

        def pick(self, place):
            return sorted(self.kept)[place % len(self.kept)]

        def text(self, say=english):
            return f"{say(number := next(numbers), padding=1)} Mark{number}x."

        @rule(say=st.sampled_from([english, chinese]), breaks=st.sampled_from([None, None, 1]))
        def turn(self, say, breaks):
            fake.script(Reply("Noted, thanks.", break_after=breaks), model="chat")
            earlier = self.chat.messages()
            turn = self.chat.call("/turns", content=self.text(say))
            self.kept |= {each["seq"]: each["content"] for each in turn.values()}
            receipt = self.chat.receipt(turn["reply"]["seq"])
            check_receipt(receipt, earlier)
            assert (
                receipt["messages"] == [each for each in fake.requests if each.model == "chat"][-1].messages
            )
            assert not any(mark in str(receipt["messages"]) for mark in self.erased)

        @rule(number=st.integers(1, 10))
        def append(self, number):
            new = [{"role": ("user", "assistant")[n % 2], "content": self.text()} for n in range(number)]
            self.kept |= {
                each["seq"]: each["content"] for each in self.chat.call("/messages", messages=new)["data"]
            }

        @rule(fault=st.sampled_from([None, None, *SUMMARIZER_FAULTS]))
        def fold(self, fault):
            before = self.chat.settled()["summary"]
            fake.script(*[fault] * bool(fault), model="summarizer")
            assert self.chat.post("/compact").status_code in (200, 502)
            assert self.chat.summary()["through_seq"] >= before["through_seq"]

        @precondition(lambda self: self.kept)
        @rule(place=places, kind=st.sampled_from(["add", "remove", "restore"]))
        def edit(self, place, kind):
            summary = self.chat.settled() and self.chat.summary()
            change = {
                "add": [{"text": f"Note {place}.", "sources": [self.pick(place)]}],
                "remove": [each["id"] for each in summary["statements"][:1]],
                "restore": place % (summary["version"] + 1),
            }
            assert (
                self.chat.post(
                    "/summaries", base_version=summary["version"], **{kind: change[kind]}
                ).status_code
                < 500
            )

        @precondition(lambda self: self.kept)
        @rule(place=places, pinned=st.booleans())
        def pin(self, place, pinned):
            assert self.chat.patch(f"/messages/{self.pick(place)}", pinned=pinned).status_code in (200, 409)

        @precondition(lambda self: self.kept)
        @rule(place=places)
        def erase(self, place):
            seq = self.pick(place)
            assert self.chat.delete(f"/messages/{seq}").status_code == 204
            self.erased += [word for word in self.kept[seq].split() if word.startswith("Mark")]
            self.kept[seq] = ""

        @precondition(lambda self: self.kept)
        @rule(place=places, forks=st.booleans())
        def go_back(self, place, forks):
            seq, parent = self.pick(place), self.chat
            self.kept = {each: text for each, text in self.kept.items() if each <= seq}
            if forks:
                self.follow(Chat(server, parent.call("/fork", seq=seq)["id"]), self.kept)
                parent.delete()
            else:
                parent.call("/rewind", seq=seq)
            assert self.chat.summary()["through_seq"] <= seq

        @rule()
        def restart(self):
            held, epoch = self.socket.messages, self.chat.read()["epoch"]
            self.sockets.close()
            server.restart()
            self.follow(self.chat, self.kept, after=max(held, default=0), epoch=epoch)
            self.socket.messages = held

        @invariant()
        def all_is_well(self):
            messages = self.chat.messages()
            assert {each["seq"]: each["content"] for each in messages} == self.kept
            while not self.is_up_to_date(messages):
                self.socket.receive()
            assert self.chat.summary()["tokens"] <= 1750 // 4
            assert server.faults() == []

        def is_up_to_date(self, messages):
            view = self.socket.view
            return len(view) >= min(50, len(messages)) and view == messages[len(messages) - len(view) :]

    run_state_machine_as_test(Conversation, settings=settings(max_examples=5, stateful_step_count=22))
