import inspect
import subprocess
import sys

import pytest

from tests.support.fake_provider import Reply
from tests.support.proxy import CuttingProxy
from tests.support.server import ServerProcess, settings_for
from tests.support.talk import english
from threadkeep.client import (
    AsyncClient,
    Client,
    ConflictError,
    ContextOverflowError,
    NotFoundError,
    UnauthorizedError,
    UnavailableError,
)

pytestmark = pytest.mark.sqlite_only
TEXT = "Un 😀 deux\u2028trois 四 five"


def test_every_method_reaches_its_route(server, tmp_path):
    (tmp_path / "cv.txt").write_text("Certified welder.")
    with Client(server.url, server.new_key()) as client:
        id = client.create_conversation(title="a", user="ana", system="Be brief.").id
        assert client.update_conversation(id, system=None).system is client.conversation(id).system is None
        assert client.send(id, "Hello \ud83d", key="k").content == "Noted."
        assert client.receipt(id, 2).messages[0]["content"].endswith("\n\nHello \ufffd")
        assert len(client.append(id, [{"role": "user", "content": english(n)} for n in range(30)])) == 30
        assert client.compact(id) == client.summary(id) == client.summaries(id).data[-1]
        assert client.edit_summary(id, client.summary(id).version, add=[{"text": "A note."}]).reason == "edit"
        assert client.pin(id, 1).pinned
        document = client.add_document(id, tmp_path / "cv.txt")
        pasted = client.paste_document(id, "Notes", "Works nights.")
        assert [client.pin_document(id, pasted.id, each).pinned for each in (True, None)] == [True, None]
        assert client.documents(id) == [document, pasted]
        assert client.ask(id, "A welder?").receipt.sha256 == client.context(id, "A welder?").sha256
        client.delete_document(id, document.id)
        client.erase(id, 3)
        client.cancel(id)
        assert client.rewind(id, 2).epoch == 3
        assert client.resume(id).messages == client.messages(id).data
        client.delete_conversation(client.fork(id).id)
        assert client.create_ticket(id).ticket.startswith("tt_")
        (tmp_path / "chat.json").write_text(client.export(id), encoding="utf-8")
        assert client.import_file(tmp_path / "chat.json").data[0].title == "a"
        assert "erase" in {event.action for event in client.events(id).data}
        assert {total.purpose for total in client.usage(id)} == {"reply", "ask"}
        assert len(client.conversations(user="ana").data) == client.delete_user("ana") == 2


def test_compacting_all_gives_a_short_chat_a_summary(server, chat):
    chat.append([english(0), "Noted."])
    with Client(server.url) as client:
        assert (client.compact(chat.id).version, client.compact(chat.id, all=True).through_seq) == (0, 2)


def test_both_clients_offer_the_same_methods():
    def public(kind):
        return {name for name, _ in inspect.getmembers(kind) if not name.startswith("_")}

    assert public(Client) ^ public(AsyncClient) == {"close", "aclose"}


def test_errors_mirror_the_apis_codes(server, chat):
    with Client(server.url) as client:
        client.send(chat.id, "One", key="k")
        for error, attempt in (
            (ConflictError, lambda: client.send(chat.id, "Two", key="k")),
            (ContextOverflowError, lambda: client.send(chat.id, "word " * 3000)),
            (NotFoundError, lambda: client.conversation("..")),
            (UnauthorizedError, lambda: server.new_key() and client.conversations()),
        ):
            with pytest.raises(error):
                attempt()
    server.stop()
    with (
        Client(server.url, reconnect_seconds=0.1) as client,
        pytest.raises(UnavailableError, match="threadkeep serve"),
    ):
        client.send(chat.id, "Anyone?")


def test_a_reply_is_finished_across_dropped_connections(server, chat, fake):
    fake.script(Reply(TEXT, delay=0.05))
    with CuttingProxy(server.port) as proxy, Client(proxy.url) as client:
        stream, pieces = client.stream(chat.id, "Count."), []
        for piece in stream:
            pieces.append(piece)
            proxy.cut()
    assert ("".join(pieces), stream.reply.status, chat.texts()) == (TEXT, "complete", ["Count.", TEXT])
    assert proxy.connections > 1


async def test_the_async_client_does_the_same(server, fake):
    fake.script(Reply(TEXT, delay=0.05, reasoning="Hm."))
    with CuttingProxy(server.port) as proxy:
        async with AsyncClient(proxy.url) as client:
            id, pieces = (await client.create_conversation()).id, []
            async for piece in client.stream(id, "Count."):
                pieces.append(piece)
                proxy.cut()
            assert "".join(pieces) == TEXT
            assert (await client.send(id)).seq == 3
    assert proxy.connections > 1


def test_an_edit_is_stored_once_across_dropped_connections_and_undone(server, chat, fake):
    chat.append(["One", "Two", "Three", "Four"])
    fake.script(Reply(TEXT, delay=0.05))
    with CuttingProxy(server.port) as proxy, Client(proxy.url) as client:
        for _ in client.stream(chat.id, "Edited", replaces=3, epoch=0):
            proxy.cut()
    assert (chat.texts(), proxy.connections > 1) == (["One", "Two", "Edited", TEXT], True)
    with Client(server.url) as client:
        for stale in (lambda: client.send(chat.id, replaces=6, epoch=0), lambda: client.unrewind(chat.id, 0)):
            with pytest.raises(ConflictError):
                stale()
        assert client.unrewind(chat.id, 1).epoch == 2
    assert chat.texts() == ["One", "Two", "Three", "Four"]


async def test_the_async_client_regenerates_and_undoes(server, chat):
    chat.append(["One", "Two"])
    async with AsyncClient(server.url) as client:
        await client.send(chat.id, replaces=2)
        assert chat.texts() == ["One", "Noted."]
        await client.unrewind(chat.id)
    assert chat.texts() == ["One", "Two"]


def test_a_killed_server_gives_an_interrupted_reply(fake, database_url, tmp_path):
    fake.script(Reply("One two three", hold_after=1))
    with (
        ServerProcess(settings_for(fake, database_url, lease_seconds=1), tmp_path / "log") as server,
        Client(server.url) as client,
    ):
        stream, pieces = client.stream(client.create_conversation().id, "Count."), []
        for piece in stream:
            pieces.append(piece)
            server.kill()
            server.start()
    assert (pieces, stream.reply.status, stream.reply.content) == (["One"], "interrupted", "One")


def test_importing_the_client_loads_none_of_the_server():
    code = "import sys, threadkeep.client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {
        "fastapi",
        "sqlalchemy",
        "tiktoken",
        "uvicorn",
        "threadkeep.settings",
        "threadkeep.context",
    }
