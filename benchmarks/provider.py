"""A fake provider that plays the other side of a real conversation, and keeps figures on what it is sent."""

import asyncio
import json
import os
import re
from collections import Counter

from tests.support.fake_provider import FakeProvider, Reply, Request

_SPOKEN = re.compile(r"(?:user|assistant|Human|AI)\W{1,4}([^\n.!?。！？<]{20,120})")
_MEM0_SAID = re.compile(r"## New Messages\s+user: ([^\n]{1,120})")
_NOTES_PER_FOLD = 4


class PlayingProvider(FakeProvider):
    """Answers each turn with `next_reply`. It refuses nothing, so that a peer's overflow can be counted."""

    def __init__(self, budget, summarizer_seconds=0):
        super().__init__(record=False)
        self.budget, self.summarizer_seconds = budget, summarizer_seconds
        self.next_reply = "Noted."
        self.tally = Counter()
        self._last_prompt = ""
        self.respond_with(lambda _: self.next_reply)
        self.respond_with(self._summarize, "summarizer")

    def route(self, http, body):
        if http.path != "/v1/chat/completions":
            self.tally.update(embedder_calls=http.path == "/v1/embeddings")
            return super().route(http, body)
        messages = [{"role": each["role"], "content": _text(each["content"])} for each in body["messages"]]
        return Request(body["model"], messages, body, None, body.get("stream", False))

    def check(self, request):
        if request.model == "summarizer":
            self.tally.update(summarizer_calls=1, summarizer_tokens=request.tokens)
            return
        prompt = "".join(each["role"] + each["content"] for each in request.messages)
        repeated = len(os.path.commonprefix([prompt, self._last_prompt]))  # noqa: RUF071  (not paths)
        self.tally.update(prompts=1, over=request.tokens > self.budget, sent=len(prompt), repeated=repeated)
        self._last_prompt = prompt

    async def _summarize(self, request):
        await asyncio.sleep(self.summarizer_seconds)
        asked = request.messages[-1]["content"]
        if asked_of_mem0 := _MEM0_SAID.search(asked):
            return Reply(json.dumps({"memory": [{"text": asked_of_mem0[1], "attributed_to": "user"}]}))
        if "<notes>" in asked and "<messages>" not in asked:
            notes = re.findall(r"^(S\d+) \w+: (.*)", asked, re.MULTILINE)
            return Reply("\n".join(f"fact: {text} [{label}]" for label, text in notes[len(notes) // 2 :]))
        said = _SPOKEN.findall(asked) or re.findall(r"[^\n.!?。！？<>]{20,120}", asked)
        step = max(1, len(said) // _NOTES_PER_FOLD)
        answer = "\n".join(f"add fact: {text}." for text in said[::step][:_NOTES_PER_FOLD]) or "NONE"
        self.tally.update(summarizer_tokens=self.count(answer))
        return Reply(answer)


def _text(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
