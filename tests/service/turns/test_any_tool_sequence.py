"""Whatever is done to a conversation, at whatever window, a call stays with its results."""

import random

import pytest

from tests.support.accounting import in_ranges
from tests.support.server import Chat, error_code
from tests.support.talk import english
from tests.support.tooling import TOOLS, calling, results

SEEDS = range(3)
STEPS = 30


class Walk:
    def __init__(self, server, fake, seed):
        self.server, self.fake, self.chance = server, fake, random.Random(seed)
        self.chat = server.new_chat()
        self.owed = {}
        """By a call's `seq`: how many results it had when last seen."""
        self.resize()

    def resize(self):
        chance = self.chance
        window = {"context_window": chance.randint(650, 2000), "output_reserve": 100}
        self.chat.patch(settings=window | {"max_recent_messages": chance.choice([None, None, 3, 8])})

    def turn(self, **fields):
        chance = self.chance
        cities = ["Oslo", "Lima", "Quito"][: chance.choice([0, 1, 1, 2, 3])]
        self.fake.respond_with(lambda request: calling(*cities) if cities and request.tools else "Noted.")
        response = self.chat.post("/turns", tools=TOOLS if chance.random() < 0.85 else [], **fields)
        if not response.is_success:
            assert error_code(response) == "context_overflow"
            return
        reply = response.json()["reply"]
        assert reply["status"] == "complete", reply
        receipt = self.chat.receipt(reply["seq"])
        assert receipt["messages"] == self.fake.requests[-1].body["messages"]
        shown = in_ranges(receipt["recent"])
        for each in self.chat.messages():
            if each["tool_call_id"]:
                assert (each["seq"] in shown) == (each["reply_to"] in shown)

    def say(self):
        self.turn(content=english(self.chance.randrange(50), self.chance.choice([0, 4, 20])))

    def go_on(self):
        last = self.chat.messages()[-1:]
        if not (last and last[0]["tool_calls"]):
            return self.say()
        sizes = [self.chance.choice([0, 2, 10, 60, 250]) for _ in range(self.chance.choice([1, 3, 3]))]
        return self.turn(tool_results=results(last[0], *(english(size, size) for size in sizes)))

    def any_seq(self, *roles):
        seqs = [each["seq"] for each in self.chat.messages() if not roles or each["role"] in roles]
        return self.chance.choice(seqs[-6:] or [0])

    def regenerate(self):
        if seq := self.any_seq("assistant"):
            self.turn(replaces=seq)

    def rewind(self):
        self.chat.call("/rewind", seq=self.any_seq())

    def unrewind(self):
        self.chat.post("/unrewind")

    def fork(self):
        self.chat = Chat(self.server, self.chat.call("/fork", seq=self.any_seq())["id"])

    def erase(self):
        self.chat.delete(f"/messages/{self.any_seq()}")

    def compact(self):
        self.chat.call("/compact", all=self.chance.random() < 0.5)

    def check(self):
        through = self.chat.settled()["summary"]["through_seq"]
        everything = {each["seq"]: each for each in self.chat.messages(retired=True)}
        answered = {}
        for each in everything.values():
            if each["role"] == "tool":
                call = everything[each["reply_to"]]
                assert (each["status"] == "erased") == (call["status"] == "erased")
                assert each["retired"] == call["retired"]
                assert each["retired"] or (each["seq"] <= through) == (call["seq"] <= through)
                answered[call["seq"]] = answered.get(call["seq"], 0) + 1
        assert all(answered.get(seq) == number for seq, number in self.owed.items() if seq in everything)
        self.owed = answered


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.sqlite_only
def test_any_sequence(server, fake, seed):
    walk = Walk(server, fake, seed)
    rare = [
        walk.say,
        walk.regenerate,
        walk.rewind,
        walk.unrewind,
        walk.fork,
        walk.erase,
        walk.compact,
        walk.resize,
    ]
    for _ in range(STEPS):
        (walk.go_on if walk.chance.random() < 0.6 else walk.chance.choice(rare))()
        walk.check()
    assert server.faults() == []
