"""Clients that edit, run tools, append in bulk, order reports and forget, through any fault.

Each errand is one person's conversation, and every request is sent again until it has been answered.
"""

import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx

from tests.support.fake_provider import Reply
from tests.support.reporting import quoting_the_last_line
from tests.support.server import PATIENCE_SECONDS, Chat, succeeded
from tests.support.talk import english
from tests.support.tooling import TOOLS, calling, results

SECRET = re.compile(r"zorblatt\d+x")
_BULK = [f"{n}: " + "We talked it over for quite a while afterwards. " * 100 for n in range(120)]
_BULK_EVERY = 5


def answered(send):
    deadline = time.monotonic() + 5 * PATIENCE_SECONDS
    while True:
        with suppress(httpx.TransportError):
            if (response := send()).status_code not in (202, 503):
                return succeeded(response)
        assert time.monotonic() < deadline, "a request was never answered"
        time.sleep(0.1)


class Errands:
    """Leaving the block checks that nothing acknowledged is lost, and that nothing forgotten is back."""

    def __init__(self, server, fake, workers):
        self._server, self._workers = server, workers
        self._numbers = count()
        self._must_stop = False
        self._expected = {}
        self._forgotten, self._sent_anyway = set(), []
        self.done = Counter()
        fake.respond_with(self._respond)

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self._workers)
        self._running = [self._pool.submit(self._work) for _ in range(self._workers)]
        return self

    def __exit__(self, failure, *_):
        self._must_stop = True
        self._pool.shutdown(wait=not failure)
        if not failure:
            self.raise_faults()
            for chat in self._expected:
                self._check(chat)

    def raise_faults(self):
        for each in self._running:
            if each.done():
                each.result()
        assert self._sent_anyway == []

    def _respond(self, request):
        self._sent_anyway += self._forgotten.intersection(SECRET.findall(json.dumps(request.body)))
        if request.schema:
            return Reply(quoting_the_last_line(request), delay=0.005)
        if request.tools and request.messages[-1]["role"] == "user":
            return calling("Oslo", "Quito", delay=0.02)
        repeated = SECRET.findall(request.messages[-1]["content"])
        return Reply(" ".join(["word"] * 10 + repeated + ["word"] * 10), delay=0.02)

    def _work(self):
        while not self._must_stop:
            self._errand(next(self._numbers))

    def _errand(self, number):
        http, user, secret = self._server.http, f"user{number}", f"zorblatt{number}x"
        new = {"key": user, "user": user, "settings": {"profile": "on"}}
        chat = Chat(self._server, answered(lambda: http.post("/api/conversations", json=new))["id"])

        def call(kind, route, **body):
            result = answered(lambda: chat.post(route, **body))
            self.done[kind] += 1
            return result

        call("turns", "/turns", key="secret", content=f"I am allergic to {secret} berries.")
        draft = call("turns", "/turns", key="draft", content="A draft.")["message"]
        call("edits", "/turns", key="edit", content=english(number), replaces=draft["seq"])
        reply = call("turns", "/turns", key="call", content="Weather?", tools=TOOLS)["reply"]
        said = ["", english(number), "Weather?"]
        if reply["tool_calls"]:
            call(
                "tool loops", "/turns", key="results", tool_results=results(reply, "Rain", "Sun"), tools=TOOLS
            )
            said += ["Rain", "Sun"]
        call("folds", "/compact", all=True)
        assert call("reports", "/reports", key="recap", template="recap")["status"] == "complete"
        if number % _BULK_EVERY == _BULK_EVERY - 1:
            bulk = [{"role": "user", "content": text, "key": f"bulk{n}"} for n, text in enumerate(_BULK)]
            call("bulk appends", "/messages", messages=bulk)
            said += _BULK
        answered(lambda: http.post("/api/forget", json={"text": secret, "user": user, "confirm": True}))
        self._forgotten.add(secret)
        self.done["forgets"] += 1
        call("turns", "/turns", key="secret", content=f"I am allergic to {secret} berries.")
        call("turns", "/turns", key="after", content="Which berries am I allergic to?")
        self._expected[chat] = [*said, "Which berries am I allergic to?"]

    def _check(self, chat):
        stored = chat.messages(retired=True)
        said = [each for each in stored if each["role"] != "assistant"]
        assert [each["content"] for each in said if not each["retired"]] == self._expected[chat]
        assert [each["content"] for each in said if each["retired"]] == ["A draft."]
        assert not {each["status"] for each in stored} & {"queued", "streaming"}
        profile = self._server.http.get("/api/profile", params={"user": chat.read()["user"]})
        assert not SECRET.search(
            json.dumps([chat.read("/export"), chat.read("/reports"), succeeded(profile)])
        )
