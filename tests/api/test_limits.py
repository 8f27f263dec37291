"""Each limit is tried on a real process whose memory is capped, so that reading too much would kill it."""

import io
import json
import resource
import socket
import zipfile

import psutil
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.fake_provider import FakeProvider, Reply
from tests.support.server import ServerProcess, error_code, settings_for, wait_until

MB = 2**20
HEADROOM = 400 * MB


@pytest.fixture(scope="module")
def fake():
    with FakeProvider(window=2000) as provider:
        yield provider


@pytest.fixture(scope="module")
def capped(fake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    with ServerProcess(settings_for(fake, f"sqlite:///{folder}/db"), folder / "log") as server:
        server.new_chat().turn("Warm up.")
        cap = psutil.Process(server.process.pid).memory_info().data + HEADROOM
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (cap, cap))
        yield server
        assert "MemoryError" not in server.log_path.read_text()


@pytest.fixture
def chat(capped):
    made = capped.new_chat()
    yield made
    assert made.turn("Still there?")["status"] == "complete"


def status_after_headers(server, path, length):
    """The answer must come with none of the body sent."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as raw:
        headers = f"Host: localhost\r\nContent-Type: multipart/form-data\r\nContent-Length: {length}"
        raw.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        return int(raw.recv(100).split()[1])


def test_a_message_over_a_megabyte(chat):
    assert error_code(chat.post("/turns", content="語" * (MB // 3 + 1))) == "too_large"
    assert (
        error_code(chat.post("/messages", messages=[{"role": "user", "content": "x" * (MB + 1)}]))
        == "too_large"
    )
    with chat.socket() as opened:
        opened.send(key="big", content="x" * (MB + 1))
        assert opened.until("error", key="big")["code"] == "too_large"
    assert chat.messages() == []


def test_metadata_over_sixteen_kilobytes(chat):
    assert error_code(chat.post("/turns", content="Hi", metadata={"a": "x" * 16384})) == "too_large"


def test_more_than_a_thousand_messages_at_once(chat):
    assert (
        error_code(chat.post("/messages", messages=[{"role": "user", "content": "x"}] * 1001))
        == "invalid_request"
    )


@pytest.mark.parametrize(
    ("route", "length"),
    [
        ("{C}/turns", 17 * MB),
        ("{C}/documents", 51 * MB),
        ("/api/import", 2049 * MB),
        ("{C}/images", 21 * MB),
        ("/v1/chat/completions", 65 * MB),
    ],
)
def test_a_declared_size_is_refused_before_the_body(capped, chat, route, length):
    assert status_after_headers(capped, route.format(C=chat.path), length) == 413


def test_an_undeclared_body_is_refused_at_the_limit(capped, chat):
    chunks = (b" " * MB for _ in range(600))
    response = capped.http.post(
        chat.path + "/turns", content=chunks, headers={"Content-Type": "application/json"}
    )
    assert error_code(response) == "too_large"


def test_a_frame_over_the_limit_closes_the_socket(chat):
    with chat.socket() as opened, pytest.raises(ConnectionClosed) as closed:
        opened.send(content="x" * 17 * MB)
        opened.receive()
    assert closed.value.rcvd is None or closed.value.rcvd.code == 1009


def test_a_document_of_too_many_pages(chat):
    assert error_code(chat.upload("long.txt", "page\f" * 2001 + "end")) == "too_large"


@pytest.mark.parametrize("name", ["conversations.json", "word/document.xml"])
def test_a_zip_that_unpacks_past_the_limit(capped, chat, name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, " " * MB)
        archive.getinfo(name).file_size = 3000 * MB
    response = (
        capped.import_file(packed.getvalue()) if "json" in name else chat.upload("a.docx", packed.getvalue())
    )
    assert error_code(response) == "too_large"


def test_more_than_thirty_two_queued_turns(chat, fake):
    fake.script(held := Reply(hold_after=0))
    with chat.socket() as opened:
        for n in range(34):
            opened.send(key=str(n), content=f"Message {n}")
        refusal = opened.until("error")
        held.release()
        assert (refusal["code"], refusal["key"]) == ("rate_limited", "33")
        opened.until_final(66)


def test_a_system_prompt_and_pins_over_half_the_budget(capped, chat):
    long = "word " * 900
    assert error_code(capped.http.post("/api/conversations", json={"system": long})) == "context_overflow"
    assert error_code(chat.patch(system=long)) == "context_overflow"
    assert (
        error_code(chat.post("/messages", messages=[{"role": "system", "content": long}]))
        == "context_overflow"
    )
    chat.append([long])
    assert error_code(chat.patch("/messages/1", pinned=True)) == "context_overflow"


def test_a_reader_that_stalls_is_closed_and_slows_nobody(capped, fake):
    chat = capped.new_chat(settings={"max_recent_messages": 1, "recall": "off"})
    raw = socket.socket()
    raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    raw.connect(("127.0.0.1", capped.port))
    with (
        connect(f"ws://localhost{chat.path}/ws", sock=raw, max_size=None, max_queue=1) as stalled,
        chat.socket() as lively,
    ):
        for turn in range(1, 13):
            fake.script(Reply(["word " * 4000] * 25, usage=None))
            lively.send(content="Go on.")
            lively.until_final(2 * turn)
        with pytest.raises(ConnectionClosed) as closed:
            while json.loads(stalled.recv(60)):
                pass
        assert closed.value.rcvd.code == 1013
        assert lively.view == chat.messages()
    wait_until(lambda: not chat.read()["summary"]["pending"])
