"""How a stream of server-sent events ends: by a hang-up, a fault or a stop of the server."""

import json
import signal
import time
from contextlib import contextmanager
from itertools import takewhile

import httpx
import pytest
from websockets.exceptions import ConnectionClosed

from tests.support.fake_provider import Reply
from tests.support.server import ServerProcess, settings_for, wait_until
from threadkeep.api.compat import answering, chat_completions

pytestmark = pytest.mark.sqlite_only


@contextmanager
def streamed(server, model="chat"):
    body = {"model": model, "stream": True, "messages": [{"role": "user", "content": "Count."}]}
    with server.http.stream("POST", "/v1/chat/completions", json=body) as response:
        assert response.headers["cache-control"] == "no-store"
        assert response.headers["x-accel-buffering"] == "no"
        yield filter(None, response.iter_lines())


def text_of(lines):
    chunks = [json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: {")]
    return "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)


def test_a_hang_up_stops_a_call_with_no_memory_and_its_usage_is_kept(server, fake):
    fake.script(held := Reply("One two three", hold_after=1))
    with streamed(server, "chat:plain") as lines:
        assert text_of([next(lines), next(lines)]) == "One"
    assert held.abandoned.wait(30)
    [usage] = wait_until(lambda: server.http.get("/api/usage").json()["data"])
    assert (usage["calls"], usage["output_tokens"]) == (1, 1)


def test_a_silence_is_filled_with_comments(server, fake, monkeypatch):
    monkeypatch.setattr(answering, "PING_SECONDS", 0.01)
    fake.script(held := Reply("One two three", hold_after=1))
    with streamed(server) as lines:
        before = list(takewhile(lambda line: not line.startswith(":"), lines))
        held.release()
        assert text_of([*before, *lines]) == "One two three"


def test_a_fault_breaks_the_connection_so_that_a_cut_reply_does_not_look_whole(server, monkeypatch):
    def closing(*_):
        raise KeyError

    monkeypatch.setattr(chat_completions.ChatWriter, "closing", closing)
    with pytest.raises(httpx.RemoteProtocolError), streamed(server) as lines:
        list(lines)


@pytest.mark.parametrize("is_native", [True, False])
def test_a_stream_whose_caller_is_shut_out_ends_with_an_error(server, chat, fake, is_native):
    fake.script(held := Reply("One two three", hold_after=1))
    accept = {"Accept": "text/event-stream"}
    turn = server.http.stream(
        "POST", f"/api/conversations/{chat.id}/turns", json={"content": "Count.", "key": "k"}, headers=accept
    )
    with turn if is_native else streamed(server) as opened:
        lines = filter(None, opened.iter_lines()) if is_native else opened
        next(line for line in lines if '"One"' in line)
        # The socket is watched after the stream, so its closing shows that both have been checked.
        with chat.socket() as socket, pytest.raises(ConnectionClosed):
            server.new_key()
            socket.until("never")
        held.release()
        told, *rest = (line.removeprefix("data: ") for line in lines)
    error = json.loads(told)
    if is_native:
        assert (error["code"], error["key"], rest) == ("unauthorized", "k", [])
    else:
        assert ("revoked" in error["error"]["message"], rest) == (True, ["[DONE]"])


def test_sigterm_lets_a_stream_finish(fake, database_url, tmp_path):
    fake.script(held := Reply("One two three", hold_after=1))
    with ServerProcess(settings_for(fake, database_url), tmp_path / "log") as server:
        with streamed(server) as lines:
            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: server.http.get("/healthz").status_code == 503)
            time.sleep(0.7)  # sse-starlette looks for a stop twice a second
            held.release()
            assert text_of(lines) == "One two three"
        assert server.process.wait(60) == 0
