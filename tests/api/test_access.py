"""Walks the OpenAPI document and the frames' fields, so that a new route or field cannot skip its check."""

import json
import re

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code, run_command, settings_for, wait_until
from threadkeep.bodies import SendFrame

sqlite_only = pytest.mark.sqlite_only
OPEN_TO_ALL = {("GET", "/healthz"), ("GET", "/frames.json")}
C = "/api/conversations/{id}"
VALID_BODIES = {
    ("PATCH", C): {"title": "Mine now"},
    ("POST", f"{C}/ask"): {"content": "Well?"},
    ("POST", f"{C}/messages"): {"messages": [{"role": "user", "content": "Hi"}]},
    ("PATCH", f"{C}/messages/{{seq}}"): {"pinned": True},
    ("PATCH", f"{C}/documents/{{document_id}}"): {"pinned": True},
    ("POST", f"{C}/summaries"): {"base_version": 0, "add": [{"text": "Planted."}]},
    ("POST", f"{C}/reports"): {"template": "recap"},
    ("POST", f"{C}/rewind"): {"seq": 0},
    ("POST", "/v1/conversations/{id}"): {"metadata": {"whose": "mine"}},
    ("POST", "/v1/conversations/{id}/items"): {"items": [{"role": "user", "content": "Hi"}]},
}


def routes(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    found = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    assert len(found) > 30
    return sorted(found - OPEN_TO_ALL)


def call(server, route, chat, secret):
    method, path = route
    url = re.sub(r"\{\w+\}", "2", path.replace("{id}", chat.id))
    headers = {"Authorization": f"Bearer {secret}"} if secret else {}
    return server.http.request(method, url, json=VALID_BODIES.get(route), headers=headers)


def close_code(chat):
    with chat.socket(ready=False) as socket, pytest.raises(ConnectionClosed) as closed:
        socket.receive()
    return closed.value.rcvd.code


@pytest.fixture
def owned(server):
    chat = server.new_chat(bearer=server.new_key("ana"), user="u1", system="Secret rubric.")
    chat.turn("Hello there.", metadata={"grade": "A"})
    return chat


def test_only_the_page_and_the_docs_are_outside_the_document(server):
    app = server._server.config.app
    served = {route.path for route in app.routes if hasattr(route, "path")}
    unlisted = served - set(server.http.get("/openapi.json").json()["paths"])
    assert unlisted <= {
        "/",
        "/assets",
        "/docs",
        "/docs/oauth2-redirect",
        "/openapi.json",
        "/static-offline-docs",
        f"{C}/ws",
    }


@pytest.mark.parametrize("secret", [None, "tk_wrong"])
def test_with_no_valid_key_every_route_answers_401(server, owned, secret):
    assert {
        route: call(server, route, owned, secret).status_code for route in routes(server)
    } == dict.fromkeys(routes(server), 401)
    assert close_code(Chat(server, owned.id, secret)) == 4401


def test_another_owner_finds_nothing_and_changes_nothing(server, owned):
    before = owned.read(), owned.messages()
    stranger = server.new_key("ben")
    for route in routes(server):
        response = call(server, route, owned, stranger)
        assert "{id}" not in route[1] or response.status_code == 404, route
        assert owned.id not in response.text
    assert close_code(Chat(server, owned.id, stranger)) == 4404
    headers = {"Authorization": f"Bearer {stranger}"}
    for path in (
        "conversations?q=hello",
        "conversations?user=u1",
        f"usage?conversation_id={owned.id}",
        f"events?conversation_id={owned.id}",
    ):
        assert server.http.get(f"/api/{path}", headers=headers).json()["data"] == []
    assert server.http.delete("/api/conversations?user=u1", headers=headers).json() == {"deleted": 0}
    body = {"model": "chat", "messages": [{"role": "user", "content": "Hi"}]}
    named = server.http.post(
        "/v1/chat/completions", json=body, headers=headers | {"X-Conversation-Id": owned.id}
    )
    assert named.headers["x-conversation-id"] != owned.id
    assert (owned.read(), owned.messages()) == before


def test_a_read_only_key_only_reads(server, owned, fake):
    before = owned.read(), owned.messages()
    key = server.new_key("ana", read_only=True)
    for route in routes(server):
        may = route[0] == "GET" or route[1] in (f"{C}/context", "/v1/messages/count_tokens")
        assert (call(server, route, owned, key).status_code != 403) == may, route
    with Chat(server, owned.id, key).socket() as socket:
        for frame in ("send", "cancel"):
            socket.send(frame)
            assert socket.until("error")["code"] == "forbidden"
    assert (owned.read(), owned.messages(), len(fake.requests)) == (*before, 1)


def test_a_ticket_opens_one_socket_and_lists_messages(server, owned):
    owned.append([{"role": "system", "content": "Secret note."}])
    ticket = owned.call("/tickets")["ticket"]
    for route in routes(server):
        assert call(server, route, owned, ticket).status_code == (
            200 if route == ("GET", f"{C}/messages") else 403
        ), route
    visitor = Chat(server, owned.id, ticket)
    with visitor.socket() as socket:
        for field in SendFrame.model_fields.keys() - {"type", "key", "content"}:
            socket.send(key="k", content="Hi", **{field: None})
            assert socket.until("error")["code"] == "forbidden", field
        socket.send(key="k", content="Hi")
        assert socket.until_final(5)["status"] == "complete"
        assert socket.view == visitor.messages()
    assert not re.search("Secret|grade", json.dumps(socket.frames))
    other = server.new_chat(bearer=owned.headers["Authorization"].split()[1])
    assert close_code(Chat(server, other.id, ticket)) == 4404
    assert Chat(server, other.id, ticket).request("GET", "/messages").status_code == 404


@sqlite_only
def test_a_browser_gives_its_ticket_as_a_subprotocol(server, owned):
    offered = ["threadkeep", f"bearer.{owned.call('/tickets')['ticket']}"]
    with connect(f"ws://127.0.0.1:{server.port}{owned.path}/ws", subprotocols=offered, proxy=None) as socket:
        assert socket.subprotocol == "threadkeep"
        assert json.loads(socket.recv())["message"]["content"] == "Hello there."


@sqlite_only
@pytest.mark.parametrize("ending", ["expiry", "closing", "revoking"])
def test_a_ticket_ends_on_its_open_socket(server, owned, ending):
    visitor = Chat(
        server, owned.id, owned.call("/tickets", ttl_seconds=2 if ending == "expiry" else 600)["ticket"]
    )
    with visitor.socket() as socket, pytest.raises(ConnectionClosed) as closed:
        if ending == "closing":
            owned.patch(closed=True)
            assert error_code(owned.post("/turns", content="More")) == "conflict"
        elif ending == "revoking":
            assert server.command("keys", "revoke", owned.headers["Authorization"].split()[1]).returncode == 0
        socket.until("never")
    assert closed.value.rcvd.code == 4401
    assert visitor.request("GET", "/messages").status_code == 401


@sqlite_only
def test_revoking_the_last_key_ends_its_streams_and_opens_nothing(server, fake):
    made = server.command("keys", "create")
    chat = server.new_chat(bearer=made.stdout.strip())
    assert made.stdout.count("\n") == 1
    fake.script(Reply("One two", hold_after=1))
    with chat.socket() as socket, pytest.raises(ConnectionClosed) as closed:
        socket.send(content="Hi")
        server.command("keys", "revoke", re.search(r"k_\w+", server.command("keys", "list").stdout)[0])
        socket.until("never")
    assert closed.value.rcvd.code == 4401
    wait_until(lambda: chat.request("GET").status_code == 401)
    assert server.http.get("/api/conversations").status_code == 401


@sqlite_only
def test_the_first_key_shuts_out_a_socket_that_had_none(server, chat, tmp_path):
    with chat.socket() as socket, pytest.raises(ConnectionClosed) as closed:
        secret = server.new_key()
        socket.until("never")
    assert closed.value.rcvd.code == 4401
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())


@sqlite_only
@pytest.mark.parametrize(
    "headers", [{"Host": "evil.example"}, {"Origin": "http://evil.example"}, {"Origin": "null"}]
)
def test_with_no_keys_a_foreign_page_is_refused(server, chat, headers):
    for route in routes(server):
        response = server.http.request(route[0], route[1].replace("{id}", chat.id), headers=headers)
        assert response.status_code == 403, route
    if "Origin" in headers:
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://127.0.0.1:{server.port}{chat.path}/ws", origin=headers["Origin"], proxy=None)


@sqlite_only
def test_an_allowed_origin_gets_cors_headers_and_no_other_does(serve):
    server = serve(allowed_origins="https://app.example")
    for origin, allowed in (("https://app.example", "https://app.example"), ("https://evil.example", None)):
        response = server.http.get("/api/conversations", headers={"Origin": origin})
        assert (response.is_success, response.headers.get("access-control-allow-origin")) == (
            bool(allowed),
            allowed,
        )


@sqlite_only
def test_the_rate_limit_is_by_key_and_a_tenth_for_a_ticket(serve):
    server = serve(turns_per_minute=10)
    chat = server.new_chat(bearer=server.new_key())
    with Chat(server, chat.id, chat.call("/tickets")["ticket"]).socket() as socket:
        # Enough to pass the limit even if the minute turns meanwhile.
        for n in range(3):
            socket.send(key=str(n), content="Hi")
        assert socket.until("error")["code"] == "rate_limited"
    statuses = [chat.post("/turns", content="Hi").status_code for _ in range(21)]
    assert statuses[:10] == [200] * 10
    assert 429 in statuses
    assert server.new_chat(bearer=server.new_key()).turn("Hi")["status"] == "complete"


@sqlite_only
def test_a_public_address_needs_a_key(fake, database_url):
    refused = run_command(settings_for(fake, database_url), "serve", "--host", "0.0.0.0", "--port", "0")
    assert refused.returncode == 1
    assert "threadkeep keys create" in refused.stderr
