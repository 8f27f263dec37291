"""What an operator sets: allowed models, daily caps, usage, filters, the audit list and the log of reads."""

import io
from datetime import UTC, datetime, timedelta
from zipfile import ZipFile
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import select

from tests.support.fake_provider import Reply
from tests.support.server import Chat, error_code, succeeded, wait_until
from tests.support.talk import english, requests_to
from threadkeep.client import Client
from threadkeep.store.db.schema import calls, conversations, events, summaries

HELLO = [{"role": "user", "content": "Hello."}]


def spending(tokens):
    return Reply(usage={"input": tokens - 1, "output": 1})


def write(server, statement):
    server.service.database.write_and_wait(lambda connection: connection.execute(statement))


def listed(server, route, **params):
    return succeeded(server.http.get(route, params=params))["data"]


def complete(server, headers=None, **fields):
    body = {"model": "chat", "messages": HELLO, **fields}
    return server.http.post("/v1/chat/completions", json=body, headers=headers)


@pytest.mark.sqlite_only
def test_only_listed_models_can_be_chosen_on_any_route(serve, fake):
    server = serve(summary_model=None)
    old = server.new_chat(settings={"model": "costly"})
    old.append([english(n) for n in range(4)])
    server.restart(allowed_models="cheap, openai:other")
    chat, costly = server.new_chat(settings={"model": "other"}), {"model": "costly"}
    refused = [
        server.http.post("/api/conversations", json={"settings": costly}),
        chat.patch(settings=costly),
        complete(server, **costly),
        complete(server, {"X-Passthrough": "1"}, **costly),
        old.post("/turns", content="Hello."),
        old.post("/ask", content="Hello?"),
        old.post("/reports", template="recap"),
    ]
    assert [(each.status_code, error_code(each)) for each in refused] == [(403, "forbidden")] * len(refused)
    assert (len(listed(server, "/api/conversations")), old.read()["last_seq"]) == (2, 4)
    assert [each["id"] for each in listed(server, "/v1/models")] == ["chat", "cheap", "other"]

    # What it holds can still be summarised and erased, and it can go on with another model.
    old.post("/compact", all=True)
    succeeded(old.delete("/messages/1"))
    assert complete(server, {"X-Conversation-Id": old.id}, model="cheap").is_success
    assert chat.turn("Hello.")["status"] == "complete"
    assert requests_to(fake, "chat") and not requests_to(fake, "costly")


def test_a_users_cap_holds_across_servers_and_deletions_until_midnight(serve, fake):
    zone = ZoneInfo("Asia/Kathmandu")
    server, other = (serve(user_tokens_per_day=100, timezone=zone.key) for _ in range(2))
    fake.script(spending(60), spending(40))
    first, chat = server.new_chat(user="ana"), Chat(other, server.new_chat(user="ana").id)
    first.turn("Hello.")
    succeeded(first.delete())
    chat.turn("Hello.", key="k")

    refused = [
        chat.post("/turns", content="More."),
        chat.post("/ask", content="More?"),
        chat.post("/compact"),
        chat.post("/reports", template="recap"),
        server.http.post("/api/profile/refresh?user=ana"),
        complete(server, user="ana"),
        complete(server, {"X-Passthrough": "1", "X-User-Id": "ana"}),
    ]
    midnight = datetime.now(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    left = (midnight + timedelta(1) - datetime.now(zone)).total_seconds()
    for each in refused:
        assert (each.status_code, error_code(each)) == (429, "rate_limited")
        assert left <= int(each.headers["retry-after"]) < left + 600
    with chat.socket() as socket:
        socket.send(content="More.")
        assert socket.until("error")["code"] == "rate_limited"
    assert (len(listed(server, "/api/conversations")), chat.read()["last_seq"]) == (1, 2)
    assert (chat.turn("Hello.", key="k")["seq"], len(fake.requests)) == (2, 2)

    assert {server.new_chat(user=user).turn("Hello.")["status"] for user in ("ben", None)} == {"complete"}
    write(server, calls.update().values(at=midnight - timedelta(seconds=1)))
    assert chat.turn("More.")["status"] == "complete"


def test_usage_outlives_a_conversation_and_loses_a_deleted_users_name(serve, fake):
    server = serve(timezone="Asia/Kathmandu")
    fake.script(*map(spending, (10, 20, 300, 400)))
    chat = server.new_chat()
    chat.turn("Hello.")
    chat.patch(user="ana")
    write(server, calls.update().values(at=datetime(2026, 3, 1, 18, 15, tzinfo=UTC)))
    complete(server, {"X-Passthrough": "1"}, user="ana", model="other")
    server.new_chat(user="ben").turn("Hello.")
    server.new_chat().turn("Hello.")
    succeeded(chat.delete())

    def totals(*by, **filters):
        return {
            tuple(getattr(each, name) for name in by): each.input_tokens + each.output_tokens
            for each in client.usage_by(*by, **filters)
        }

    with Client(server.url) as client:
        assert totals("user") == {(None,): 400, ("ana",): 30, ("ben",): 300}
        assert totals("user", "model", user="ana") == {
            ("ana", "openai:chat"): 10,
            ("ana", "openai:other"): 20,
        }
        assert totals("day", until=datetime(2026, 4, 1, tzinfo=UTC)) == {("2026-03-02",): 10}
        assert sum(each.calls for each in client.usage(user="ana")) == 2
        assert len(ZipFile(io.BytesIO(client.export_user("ana"))).read("usage.csv").splitlines()) == 3
        shown = server.command("usage", "--by", "user,day", "--since", "2026-03-02", "--until", "2026-03-03")
        assert shown.stdout.splitlines()[1].split() == ["ana", "2026-03-02", "1", "0", "9", "0", "1"]

        client.delete_user("ana")
        assert server.command("purge", "--user", "ben", "--yes").returncode == 0
        assert totals("user") == {(None,): 730}
    with Client(server.url, server.new_key("stranger")) as client:
        assert totals("model") == {}


def test_retention_goes_by_the_newest_message_and_takes_profiles_that_are_left_behind(serve):
    server, long_ago = serve(), datetime.now(UTC) - timedelta(days=31)
    old = {"role": "user", "content": "I live in Tromsø.", "created_at": long_ago.isoformat()}
    stale, revived, empty, new, left = (server.new_chat(user=user) for user in ("a", "b", "c", "c", "d"))
    stale.append([old])
    revived.append([old, "I am back."])
    left.append([old])
    for user in "abd":
        succeeded(
            server.http.post(
                f"/api/profile?user={user}", json={"base_version": 0, "add": [{"text": "Keeps bees."}]}
            )
        )
    left.delete("")
    write(server, conversations.update().where(conversations.c.id != new.id).values(created_at=long_ago))
    profiles_of_b_and_d = select(conversations.c.id).where(conversations.c.user.in_(["b", "d"]))
    write(
        server,
        summaries.update()
        .where(summaries.c.conversation_id.in_(profiles_of_b_and_d))
        .values(created_at=long_ago),
    )

    def remembered(user):
        return "Keeps bees." in server.http.get(f"/api/profile?user={user}").text

    server.restart(retention_days=30)
    wait_until(lambda: {each["id"] for each in listed(server, "/api/conversations")} == {revived.id, new.id})
    assert [remembered(user) for user in "abd"] == [True, True, False]
    deleted = {
        each["conversation_id"] for each in listed(server, "/api/events") if each["action"] == "delete"
    }
    assert {stale.id, empty.id} <= deleted


def test_filters_narrow_the_list_and_a_misspelt_one_is_refused(server):
    odd = 'a"b.c'
    one = server.new_chat(user="ana", metadata={"team": "red", "round": 2, "final": True, odd: "面試"})
    two = server.new_chat(metadata={"team": "blue", "round": "2", "nested": {"team": "red"}})
    server.new_chat()
    two.patch(closed=True)
    then = datetime(2026, 1, 1, tzinfo=UTC)
    write(server, conversations.update().filter_by(id=one.id).values(updated_at=then))

    with Client(server.url) as client:
        for filters, expected in [
            ({"metadata": {"team": "red"}}, [one]),
            ({"metadata": {"round": 2}}, [two, one]),
            ({"metadata": {"round": 2, "final": True, odd: "面試"}}, [one]),
            ({"metadata": {"team": "Red"}}, []),
            ({"closed": True}, [two]),
            ({"since": then, "until": then + timedelta(1), "closed": False}, [one]),
            ({"until": then}, []),
        ]:
            assert [each.id for each in client.conversations(**filters).data] == [
                each.id for each in expected
            ]
    assert len(listed(server, "/api/conversations", since="2026-01-02")) == 2

    for name in ("usr", "User", "user_id", "userId", "query", "clsoed", "metadata", "meta.team", "sinse"):
        assert f"`{name}`" in server.http.get(f"/api/conversations?{name}=x").json()["error"]["message"]
    assert server.http.get("/api/events?user=ana").status_code == 422
    assert server.http.delete("/api/conversations?user=ana&conversation_id=x").status_code == 422
    busters = dict.fromkeys(("_", "t", "ts", "v", "cb", "nocache", "timestamp", "rand", "_dc", "time"), "1")
    assert len(listed(server, "/api/conversations", **busters)) == 3


def test_the_audit_list_counts_what_needs_a_look(serve, fake):
    server = serve(summary_model="openai:summarizer", max_attempts=1)
    doubtful, failing, clean = (server.new_chat(user=user) for user in ("ana", "ana", "ben"))
    for chat in (doubtful, failing, clean):
        chat.append(["I live in Porto.", "Its bridge was built by Eiffel in 1877.", english(1), "Noted."])
    fake.script(Reply("add fact: The user owns 3 yachts in Monaco. [1]"), Reply(status=500))
    doubtful.call(
        "/summaries", base_version=doubtful.call("/compact", all=True)["version"], add=[{"text": "Tall."}]
    )
    failing.post("/compact", all=True)
    summary = doubtful.summary()
    unsupported = [each for each in summary["statements"] if not (each["supported"] or each["locked"])]
    assert (len(unsupported), bool(summary["missed"])) == (1, True)

    with Client(server.url) as client:
        first = client.audit_entries(limit=2)
        entries = first.data + client.audit_entries(after=first.next).data
        assert [(e.conversation_id, e.unsupported, e.missed, e.failed_folds, e.edits) for e in entries] == [
            (clean.id, 0, 0, 0, 0),
            (failing.id, 0, 0, 1, 0),
            (doubtful.id, 1, len(summary["missed"]), 0, 1),
        ]
        assert client.audit_entries(flagged=True).data == client.audit_entries(user="ana").data == entries[1:]
        assert client.audit_entries(since=datetime.now(UTC)).data == []
    lines = server.command("audit", "--all", "--flagged").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ID", failing.id, doubtful.id]
    with Client(server.url, server.new_key("stranger")) as client:
        assert client.audit_entries().data == []


def test_a_read_is_an_event_once_an_hour_for_each_key(serve):
    server, other, silent = serve(log_reads=True), serve(log_reads=True), serve()
    key, second, strangers = server.new_key(), server.new_key(read_only=True), server.new_key("stranger")
    chat = server.new_chat(bearer=key)
    chat.turn("I keep bees.")

    def reads():
        logged = server.http.get("/api/events", headers=chat.headers).json()["data"]
        return [(each["conversation_id"], each["key_id"]) for each in logged if each["action"] == "read"]

    def open_socket():
        with chat.socket():
            pass

    Chat(silent, chat.id, key).messages()
    assert Chat(server, chat.id, strangers).request("GET", "/messages").status_code == 404
    assert reads() == []
    for each in (chat, Chat(other, chat.id, key), Chat(other, chat.id, second)):
        each.messages()
    assert len(set(reads())) == len(reads()) == 2

    for count, read in enumerate(
        [
            open_socket,
            chat.summary,
            lambda: chat.prompt_for("Bees?"),
            lambda: server.http.get("/api/search?q=bees", headers=chat.headers),
        ],
        3,
    ):
        write(server, events.update().values(at=datetime.now(UTC) - timedelta(minutes=61)))
        read()
        assert len(reads()) == count
