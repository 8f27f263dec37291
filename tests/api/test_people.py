import csv
import io
from zipfile import ZipFile

import pytest

from tests.support.server import Chat, ServerThread, error_code, settings_for, succeeded
from threadkeep.client import Client

sqlite_only = pytest.mark.sqlite_only


def search(server, q, **params):
    return succeeded(server.http.get("/api/search", params={"q": q, **params}))["data"]


def found(server, q, **params):
    return [(hit["conversation_id"], hit["seq"]) for hit in search(server, q, **params)]


def test_search_gives_the_best_message_first_with_an_excerpt(server):
    chat, bens = server.new_chat(user="ana", title="Notes"), server.new_chat(user="ben", title="Other")
    long = f"{'Nothing to see here. ' * 200}We paint the Harbour lights blue. {'More of it. ' * 200}"
    chat.append([long, "The harbour lights.", "Lights out at the harbour.", "The harbour alone."])
    bens.turn("Harbour light, ben here.")

    hits = search(server, "harbour LIGHTS", user="ana")
    assert [hit["seq"] for hit in hits] == [2, 1, 3]
    assert hits[0] | {"created_at": None} == {
        "conversation_id": chat.id,
        "title": "Notes",
        "seq": 2,
        "role": "assistant",
        "excerpt": "The harbour lights.",
        "created_at": None,
        "retired": False,
    }
    assert "the Harbour lights blue" in hits[1]["excerpt"]
    assert len(hits[1]["excerpt"]) < 210
    assert found(server, "harbour lights", conversation_id=bens.id) == [(bens.id, 1)]
    assert found(server, "nothing more") == [(chat.id, 1)]

    chat.call("/rewind", seq=2)
    chat.delete("/messages/1")
    assert found(server, "harbour lights", user="ana") == [(chat.id, 2)]
    with_retired = search(server, "harbour lights", user="ana", retired=True)
    assert [(hit["seq"], hit["retired"]) for hit in with_retired] == [(2, False), (3, True)]


def test_part_of_a_title_or_a_name_finds_its_conversation(server):
    titled, empty = server.new_chat(title="ÉTUDE du Château"), server.new_chat(title="100% 臺灣旅行")
    titled.append(["Bonjour."])
    spoken, said, owned = (
        server.new_chat(title="A"),
        server.new_chat(title="B"),
        server.new_chat(user="mbeki"),
    )
    spoken.append(["Hi.", {"role": "user", "name": "Anna Kowalska", "content": "Hello."}])
    said.append(["Hi.", "Ask Przybylski, or 陳大文."])
    named = {"étud": (titled.id, 1), "台湾": (empty.id, 0), "%": (empty.id, 0), "kowal": (spoken.id, 2)}
    for q, place in (named | {"mbek": (owned.id, 0)}).items():
        assert found(server, q) == [place]
        assert [
            each["id"] for each in server.http.get("/api/conversations", params={"q": q}).json()["data"]
        ] == [place[0]]
    for q in ("przyb", "陈", "大文"):
        assert found(server, q) == [(said.id, 2)]
    assert found(server, "_") == found(server, "\u200b") == []


def test_pages_of_hits_and_of_users_miss_and_repeat_nothing(server):
    names = ["ana", "b.c", "李" * 256]
    for name in [*names, "ana", None]:
        server.new_chat(user=name).append(["A heron.", "A grey heron, far off.", "A heron."])
    with Client(server.url) as client:
        for read, size in ((lambda **paging: client.search("heron", **paging), 15), (client.users, 3)):
            pages = [read(limit=1)]
            while pages[-1].has_more:
                pages.append(read(limit=2, after=pages[-1].next))
            assert [each for page in pages for each in page.data] == read().data
            assert len(read().data) == size
        users = [(each.user, each.conversations) for each in client.users().data]
    assert users == [("ana", 2), (names[2], 1), ("b.c", 1)]
    for path in ("search", "search?q=%20", "search?q=a&after=x", "users?after=x", "export", "export?user="):
        assert error_code(server.http.get(f"/api/{path}")) == "invalid_request"


@sqlite_only
def test_another_owner_finds_no_user_hit_or_export(server):
    chat = server.new_chat(bearer=server.new_key("shop"), user="ana")
    chat.append(["A heron."])
    server.http.headers["Authorization"] = f"Bearer {server.new_key('rival')}"
    for path in ("users", "search?q=heron", "search?q=her&user=ana&retired=true"):
        assert server.http.get(f"/api/{path}").json()["data"] == []
    for path in ("export?user=ana", f"search?q=heron&conversation_id={chat.id}"):
        assert error_code(server.http.get(f"/api/{path}")) == "not_found"


@sqlite_only
def test_a_header_names_the_user_on_v1(server):
    for header, user in (("陳".encode(), "ignored"), (b"ana", None), (b"", "ben")):
        body = {"model": "chat", "user": user, "messages": [{"role": "user", "content": "Hi"}]}
        succeeded(server.http.post("/v1/chat/completions", json=body, headers={"X-User-Id": header}))
    assert [each["user"] for each in server.http.get("/api/users").json()["data"]] == ["ben", "ana", "陳"]
    assert "陳" in server.command("users").stdout
    assert server.command("search", "hi", "--user", "ana").stdout.count("Hi") == 1


def test_a_persons_zip_holds_all_of_theirs_and_imports_again(serve, fake, tmp_path):
    server = serve(recall="user")
    first, second = server.new_chat(user="ana"), server.new_chat(user="ana")
    server.new_chat(user="ben").append(["Ben's own."])
    first.turn("My locker is number 4417.")
    first.upload("cv.txt", b"Ten years at sea.")
    assert second.receipt(second.turn("Which locker is mine?")["seq"])["recalled"]
    with Client(server.url) as client:
        packed = client.export_user("ana")
    with ZipFile(io.BytesIO(packed)) as archive:
        assert len(archive.namelist()) == 4
        assert not any(b"Ben's" in archive.read(name) for name in archive.namelist())
        calls = list(csv.DictReader(io.StringIO(archive.read("usage.csv").decode())))
    assert [call["conversation_id"] for call in calls] == [first.id, second.id]

    with ServerThread(settings_for(fake, f"sqlite:///{tmp_path / 'other.db'}")) as other:
        assert [each.id for each in other.imported(packed)] == [first.id, second.id]
        for each in (first, second):
            assert Chat(other, each.id).read("/export") == each.read("/export")
        assert Chat(other, second.id).receipt(2) == second.receipt(2)
        assert other.imported(packed) == []
        assert other.faults() == []
