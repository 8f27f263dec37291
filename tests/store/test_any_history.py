"""Random chats on `/v1`, whose client rewrites its history anew for each request.

The oracle is the chat as the person had it. Each text has a word of its own, by which it is traced.
A failure prints the requests that led to it. For a longer search, set HISTORY_SEEDS=200.
"""

import os
import re
from itertools import count
from random import Random

import pytest

from tests.support.server import Chat, succeeded

SEEDS = int(os.environ.get("HISTORY_SEEDS", "2"))
STEPS_IN_A_RUN = 22
STEPS = {"say": 8, "regenerate": 1, "edit": 1, "go_on": 1, "prefill": 1, "erase": 0.7, "note": 0.5}
PADDING = "and then some more words, as a real message would have"


def words_in(anything, kind="Said"):
    return re.findall(rf"{kind}\d+x", str(anything))


def message(role, text):
    return {"role": role, "content": text}


class Run:
    def __init__(self, server, fake, seed, who):
        self.server, self.fake, self.random = server, fake, Random(f"{who} {seed}")
        self.numbers = count(100_000 * seed)
        self.headers = {"X-Conversation-Id": f"chat-{seed}"} if who == "named" else {}
        self.body = {"model": "chat", "user": f"user-{seed}" if who == "user" else None}
        self.history, self.notes, self.erased, self.chat = [], [], set(), None
        fake.respond_with(lambda _: f" {self.text()}")

    def text(self, kind="Said"):
        return f"{kind}{next(self.numbers)}x {PADDING}."

    def rewritten(self, history):
        """What is sent for it, and what of that the model must be shown though it is never stored."""
        random, sent = self.random, [dict(each) for each in history]
        kept = random.choice([4, 5, 7]) + (sent[-1]["role"] == "assistant")
        how = random.choice(["whole", "end", "ends", "preamble", "summary"]) if self.chat else "whole"
        own = []
        if how == "end":
            sent = sent[-kept:]
        elif how == "ends" and len(sent) > kept + 2:
            sent = sent[:2] + sent[-kept:]
        elif how in ("preamble", "summary"):
            quoted = words_in(sent[:-kept]) if how == "summary" else []
            own = [message("user", f"{self.text('Aside')} {' '.join(quoted)}"), message("assistant", "Ok.")]
            sent = own + (sent[-kept:] if how == "summary" else sent)
        return sent, words_in(own, "Aside")

    def ask(self, begun="", *, departs=False, may_wrap=True):
        sent, asides = self.rewritten(self.history + [message("assistant", begun)] * bool(begun))
        if may_wrap and not begun and self.random.random() < 0.3:
            sent[-1]["content"] = f"<context>\n{self.text('Found')}\n</context>\n{sent[-1]['content']}"
        print([each["content"].replace(PADDING, "") for each in sent])
        self.fake.requests.clear()
        before = self.chat and self.chat.texts()
        answer = self.server.http.post(
            "/v1/chat/completions", json=self.body | {"messages": sent}, headers=self.headers
        )
        rest = succeeded(answer)["choices"][0]["message"]["content"]
        self.history.append(message("assistant", begun + rest))
        chat = Chat(self.server, answer.headers["x-conversation-id"])
        if departs and not self.headers:
            assert self.chat.texts() == before, "a fork leaves its parent as it was"
        elif self.chat:
            assert chat.id == self.chat.id
        self.chat = chat
        [prompt] = [each.messages for each in self.fake.requests if each.model == "chat"]
        assert self.erased.isdisjoint(words_in(prompt))
        assert set(words_in(sent[-1])) <= set(words_in(prompt))
        assert self.erased or set(asides) <= set(words_in(prompt, "Aside"))

    def check(self):
        live = self.chat.messages()
        spoken = [words_in(each["content"]) for each in live if each["role"] != "system"]
        assert spoken == [[it for it in words_in(each) if it not in self.erased] for each in self.history]
        assert [each["content"] for each in live if each["role"] == "system"] == self.notes

    @property
    def has_a_plain_end(self):
        return len(self.history) > 2 and self.erased.isdisjoint(words_in(self.history[-2:]))

    def say(self):
        self.history.append(message("user", self.text()))
        self.ask()

    def regenerate(self):
        if self.has_a_plain_end:
            self.history.pop()
            self.ask(departs=True)

    def edit(self):
        if self.has_a_plain_end:
            self.history[-2:] = [message("user", self.text())]
            self.ask(departs=True)

    def go_on(self):
        if self.has_a_plain_end:
            self.ask(self.history.pop()["content"])

    def prefill(self):
        self.history.append(message("user", self.text()))
        self.ask(self.text())

    def erase(self):
        """One of the last few, which the client goes on sending."""
        spoken = [each for each in self.chat.messages() if each["role"] != "system"]
        if len(spoken) > 4 and self.erased.isdisjoint(words_in(self.history[-8:])):
            chosen = self.random.choice(spoken[-4:])
            print("erase", chosen["content"])
            succeeded(self.chat.delete(f"/messages/{chosen['seq']}"))
            self.erased.update(words_in(chosen["content"]))

    def note(self):
        if len(self.history) > 4:
            self.notes.append(self.text("Note"))
            self.chat.call("/messages", messages=[message("system", self.notes[-1])])


@pytest.mark.parametrize("who", ["named", "user", "nobody"])
def test_a_rewritten_history_never_destroys_doubles_or_brings_back(serve, fake, who):
    fake.window = 30_000
    server = serve(context_window=30_000)
    for seed in range(SEEDS):
        print("seed", seed)
        run = Run(server, fake, seed, who)
        run.say()
        for step in run.random.choices(list(STEPS), list(STEPS.values()), k=STEPS_IN_A_RUN):
            print(step)
            getattr(run, step)()
            run.check()
    assert server.faults() == []
