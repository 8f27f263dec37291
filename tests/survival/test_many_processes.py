"""Three processes on PostgreSQL and Redis, behind nginx."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.support.cluster import Nginx, Redis, server_processes
from tests.support.crowd import Crowd
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.server import Chat, settings_for, wait_until
from tests.support.talk import english, good_summarizer

LEASE_SECONDS = 4


@pytest.fixture(scope="module")
def cluster(need, postgres, tmp_path_factory):
    for program in ("redis-server", "nginx"):
        need(shutil.which(program), program)
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        fake, redis = stack.enter_context(FakeProvider(window=2000)), stack.enter_context(Redis())
        fake.respond_with(good_summarizer, "summarizer")
        options = {
            "summary_model": "openai:summarizer",
            "lease_seconds": LEASE_SECONDS,
            "turns_per_minute": 20,
        }
        settings = settings_for(fake, postgres.new_database(), redis_url=redis.url, **options)
        nodes = stack.enter_context(server_processes(settings, folder, 3))
        front = stack.enter_context(Nginx(nodes, folder))
        yield SimpleNamespace(fake=fake, redis=redis, nodes=nodes, front=front, postgres=postgres)
        assert fake.rejected == []


@pytest.fixture
def chats(cluster):
    """One conversation, as each process serves it."""
    for node in cluster.nodes:
        wait_until(lambda node=node: "threadkeep_redis_up 1" in node.http.get("/metrics").text)
    id = cluster.front.new_chat().id
    return [Chat(node, id) for node in cluster.nodes]


def test_a_socket_on_one_gets_live_deltas_from_another(cluster, chats):
    words = [f"w{n} " for n in range(40)]
    cluster.fake.script(Reply(words, delay=0.06), model="chat")
    with chats[0].socket() as socket:
        chats[1].turn("Count.")
        assert socket.until_final(2)["content"] == "".join(words)
    # From the database alone, they would come about once a second.
    assert sum(frame["type"] == "delta" for frame in socket.frames) > 12


def test_cancel_and_erase_reach_a_reply_on_another(cluster, chats):
    for seq, stop in ((2, lambda: chats[2].post("/cancel")), (4, lambda: chats[2].delete("/messages/3"))):
        cluster.fake.script(held := Reply("One two", hold_after=1), model="chat")
        with chats[0].socket() as sender, chats[1].socket() as watcher:
            sender.send(content="Count.")
            watcher.until_text(seq, "One")
            stop()
            assert held.abandoned.wait(30)
            assert watcher.until_final(seq)["status"] == "cancelled"
            assert watcher.view == chats[1].messages()


def test_one_key_sent_to_all_at_once_makes_one_turn(cluster, chats):
    before = len(cluster.fake.requests)
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda chat: chat.turn("Once.", key="k"), chats))
    assert (replies, len(chats[0].messages()), len(cluster.fake.requests)) == (
        [replies[0]] * 3,
        2,
        before + 1,
    )


def test_a_conversation_never_runs_two_replies_or_two_folds(cluster, chats):
    fake = cluster.fake
    chats[0].append([english(n) for n in range(14)])
    fake.script(folding := Reply("NONE", hold_after=0), model="summarizer")
    fake.script(replying := Reply(hold_after=0), model="chat")
    before = len(fake.requests)
    with ThreadPoolExecutor(6) as pool:
        assert (
            list(pool.map(lambda chat: chat.post("/compact", wait_seconds=1).status_code, chats)) == [202] * 3
        )
        turns = [pool.submit(chat.turn, "Hi.") for chat in chats]
        wait_until(lambda: len(chats[0].messages()) == 20 and replying.reached.is_set())
        # Every process has by then looked at the queue again.
        assert chats[1].post("/compact", wait_seconds=1.5).status_code == 202
        assert [request.model for request in fake.requests[before:]] == ["summarizer", "chat"]
        folding.release()
        replying.release()
        assert [turn.result()["status"] for turn in turns] == ["complete"] * 3


def test_a_process_frozen_past_its_lease_writes_nothing_when_it_wakes(cluster, chats):
    frozen = cluster.nodes[0].process
    cluster.fake.script(held := Reply("One two three", hold_after=1), model="chat")
    with chats[0].socket() as socket:
        socket.send(content="Count.")
        socket.until_text(2, "One")
        frozen.send_signal(signal.SIGSTOP)
        try:
            held.release()
            chats[1].turn("Go on.")
            before = chats[1].messages()
        finally:
            frozen.send_signal(signal.SIGCONT)
        socket.until_final(4)
        assert chats[0].turn("Awake?")["status"] == "complete"
        assert socket.view == chats[1].messages()[:4] == before
    assert (before[1]["status"], before[1]["content"]) == ("interrupted", "One")


def test_without_redis_a_socket_still_reaches_the_right_text(cluster, chats):
    cluster.redis.stop()
    try:
        cluster.fake.script(held := Reply("One two three", hold_after=2), model="chat")
        with chats[0].socket() as sender, chats[1].socket() as watcher:
            sender.send(content="Count.")
            watcher.until_text(2, "One two")
            held.release()
            assert watcher.until_final(2)["content"] == "One two three"
    finally:
        cluster.redis.start()


def test_under_load_nothing_is_lost_whatever_fails(cluster, chats):
    cluster.fake.respond_with(lambda _: Reply("word " * 20, delay=0.04), "chat")
    first, second, _ = cluster.nodes
    with Crowd(cluster.front, 12) as crowd:
        crowd.wait_for_progress()
        first.kill()
        crowd.wait_for_progress()
        first.start()

        second.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(LEASE_SECONDS * 1.5)
        finally:
            second.process.send_signal(signal.SIGCONT)
        crowd.wait_for_progress()

        for service in (cluster.redis, cluster.postgres):
            service.stop()
            service.start()
            crowd.wait_for_progress()
        for node in cluster.nodes:
            node.restart()
        crowd.wait_for_progress()
    assert cluster.front.faults() == []


def test_the_rate_limit_counts_across_processes(cluster, chats):
    """Last, since the first key shuts out the others."""
    cluster.fake.respond_with(lambda _: "Noted.", "chat")
    key = cluster.front.new_key()
    id = cluster.front.new_chat(bearer=key).id
    # Under the limit at each process, and over it in all even if the minute turns meanwhile.
    statuses = [Chat(node, id, key).post("/compact").status_code for _ in range(15) for node in cluster.nodes]
    assert statuses[:20] == [200] * 20
    assert 429 in statuses
