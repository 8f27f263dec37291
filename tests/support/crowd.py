"""Clients that go on chatting through any fault: they reconnect, resume, and resend under the same key."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from websockets.exceptions import WebSocketException

from tests.support.errands import Errands
from tests.support.server import wait_until
from tests.support.talk import english

OPEN = ("queued", "streaming")


class Member:
    def __init__(self, chat, name):
        self.chat, self.name = chat, name
        self.messages = {}
        self.acknowledged = {}
        self.leave_after = None
        """Set to 0 to make it send no more, and then to the `seq` that it must see before it leaves."""
        self.is_quiet = False
        self.must_stop = False
        self._epoch = 0
        self._last_sent = None

    def run(self):
        while not self._is_done():
            open_seqs = [seq for seq, message in self.messages.items() if message["status"] in OPEN]
            after = min(open_seqs) - 1 if open_seqs else max(self.messages, default=0)
            try:
                with self.chat.socket(ready=False, after=after, epoch=self._epoch) as socket:
                    socket.messages = self.messages
                    self._epoch = socket.until("ready")["epoch"]
                    self._talk(socket)
            except (WebSocketException, OSError):
                time.sleep(random.uniform(0.05, 0.3))

    def _talk(self, socket):
        for seq in list(self.messages):
            socket.until_final(seq)
        while self.leave_after is None or self._pending == self._last_sent:
            key = self._last_sent = self._pending
            content = f"{key}: {english(len(self.acknowledged))}"
            socket.send(key=key, content=content)
            while (frame := socket.receive())["type"] != "message" or frame["message"]["key"] != key:
                if frame["type"] == "error":
                    assert frame["code"] == "unavailable", frame
                    raise ConnectionError
            self.acknowledged[key] = content
            socket.until_final(frame["message"]["seq"] + 1)
        self.is_quiet = True
        while not self._is_done():
            socket.send("ping")
            socket.until("pong")
            time.sleep(0.1)

    @property
    def _pending(self):
        return f"{self.name}-{len(self.acknowledged)}"

    def _is_done(self):
        is_settled = all(message["status"] not in OPEN for message in self.messages.values())
        return self.must_stop or (self.leave_after in self.messages and is_settled)


class Crowd:
    """Two members share each conversation. Leaving the block checks that nothing was lost or doubled."""

    def __init__(self, server, size):
        self.chats = [server.new_chat() for _ in range(size // 2)]
        self.members = [Member(self.chats[n // 2], f"m{n}") for n in range(size)]
        self.statuses = Counter()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self.members))
        self._running = [self._pool.submit(member.run) for member in self.members]
        return self

    def wait_for_progress(self):
        """Until every member has had one more message acknowledged."""
        before = [len(member.acknowledged) for member in self.members]
        self._wait(
            lambda: all(
                len(each.acknowledged) > count for each, count in zip(self.members, before, strict=True)
            )
        )

    def __exit__(self, failure, *_):
        try:
            for member in self.members:
                member.leave_after = 0
            if not failure:
                self._finish()
        finally:
            for member in self.members:
                member.must_stop = True
            self._pool.shutdown(wait=False)

    def _finish(self):
        self._wait(lambda: all(member.is_quiet for member in self.members))
        for member in self.members:
            member.leave_after = member.chat.read()["last_seq"]
        self._wait(lambda: all(each.done() for each in self._running))
        for chat in self.chats:
            stored, members = chat.messages(), [each for each in self.members if each.chat is chat]
            sent = sorted(pair for member in members for pair in member.acknowledged.items())
            assert sorted((each["key"], each["content"]) for each in stored[::2]) == sent
            assert [each["reply_to"] for each in stored[1::2]] == [each["seq"] for each in stored[::2]]
            assert all(
                sorted(each.messages.values(), key=lambda held: held["seq"]) == stored for each in members
            )
            self.statuses.update(each["status"] for each in stored[1::2])
        assert not self.statuses.keys() & set(OPEN)

    def _wait(self, condition):
        def holds():
            for each in self._running:
                if each.done():
                    each.result()
            return condition()

        wait_until(holds, "the crowd")


def crash_run(server, fake, kills, clients, longest_life_seconds, seed=0):
    """Kills a server process at random moments. Returns how the crowd's replies ended, and the errands."""
    chance = random.Random(seed)
    with Errands(server, fake, workers=3) as errands, Crowd(server, clients) as crowd:
        crowd.wait_for_progress()
        for _ in range(kills):
            time.sleep(chance.uniform(0, longest_life_seconds))
            server.kill()
            server.start()
            errands.raise_faults()
        crowd.wait_for_progress()
    assert server.faults() == []
    return crowd.statuses, errands.done
