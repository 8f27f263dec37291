"""Seeded runs of steps on one person, compared after each with what their profile should say."""

import random
from dataclasses import dataclass

import pytest

from tests.support.person import Person
from tests.support.server import Chat, succeeded

STEPS = 30
FOODS = ["sesame", "walnuts", "kiwi", "latex", "shrimp", "celery", "mustard", "lupin", "mango", "barley"]


@dataclass
class Fact:
    """Said in the first message of a chat of its own."""

    chat: Chat
    food: str
    shown_as: str | None
    """None once the person has removed it."""
    is_rewound: bool = False
    is_isolated: bool = False
    is_erased: bool = False

    @property
    def stands(self):
        return not (self.is_rewound or self.is_isolated or self.is_erased)


class Run:
    def __init__(self, server):
        self.server, self.person = server, Person(server)
        self.facts, self.added, self.edits = [], set(), 0

    def say(self, _):
        if len(self.facts) < len(FOODS):
            food = FOODS[len(self.facts)]
            self.facts.append(Fact(self.person.says(f"I am allergic to {food}."), food, food))

    def add(self, _):
        self.added.add(word := self._new_word())
        self.person.edit(add=[{"text": f"Answers to {word}."}])

    def replace(self, fact):
        if fact.stands and fact.shown_as:
            id, fact.shown_as = self._id_of(fact), self._new_word()
            self.person.edit(replace=[{"id": id, "text": f"Avoids {fact.shown_as}."}])

    def remove(self, fact):
        if fact.stands and fact.shown_as:
            self.person.edit(remove=[self._id_of(fact)])
            fact.shown_as = None

    def rewind_or_undo(self, fact):
        fact.chat.call("/unrewind") if fact.is_rewound else fact.chat.call("/rewind", seq=0)
        fact.is_rewound = not fact.is_rewound

    def isolate_or_share(self, fact):
        fact.is_isolated = not fact.is_isolated
        succeeded(fact.chat.patch(settings={"isolated": fact.is_isolated}))

    def erase(self, fact):
        succeeded(fact.chat.delete("/messages/1"))
        fact.is_erased = True

    def fork(self, fact):
        fact.chat.call("/fork")

    def export_and_import(self, _):
        packed = self.server.http.get("/api/export", params={"user": self.person.user}).content
        succeeded(self.server.http.delete("/api/conversations", params={"user": self.person.user}))
        self.server.imported(packed, "person.zip")

    def _new_word(self):
        self.edits += 1
        return f"Zq{self.edits}x"

    def _id_of(self, fact):
        [id] = [each["id"] for each in self.person.profile()["statements"] if fact.shown_as in each["text"]]
        return id

    def check(self, taken):
        said = sorted(each["text"].split()[-1].rstrip(".") for each in self.person.refreshed()["statements"])
        expected = [fact.shown_as for fact in self.facts if fact.stands and fact.shown_as]
        assert said == sorted([*expected, *self.added]), taken


WEIGHTS = {
    Run.say: 3,
    Run.add: 1,
    Run.replace: 4,
    Run.remove: 2,
    Run.rewind_or_undo: 4,
    Run.isolate_or_share: 3,
    Run.erase: 1,
    Run.fork: 1,
    Run.export_and_import: 1,
}


@pytest.mark.parametrize("seed", range(2))
def test_a_persons_edits_outlast_everything_but_the_erasure_of_their_source(serve, seed):
    chance = random.Random(seed)
    run, taken = Run(serve(summary_model="extractive", profile="on")), []
    for step in [Run.say, Run.say, *chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)]:
        fact = chance.choice(run.facts[-3:] or [None])
        taken.append((step.__name__, fact and fact.food))
        step(run, fact)
        run.check(taken)
    assert run.server.faults() == []
