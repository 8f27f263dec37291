import json
import re

import pytest

from tests.support.fake_provider import Reply
from tests.support.server import ServerProcess, error_code, settings_for
from tests.support.talk import english

sqlite_only = pytest.mark.sqlite_only


@sqlite_only
def test_logs_and_metrics_tell_what_happened_but_no_text_or_secret(fake, database_url, tmp_path):
    settings = settings_for(fake, database_url, provider_key="sk-PROVIDER", log_level="debug")
    with ServerProcess(settings, tmp_path / "log") as server:
        key = server.new_key()
        chat = server.new_chat(bearer=key, title="PRIVATE", user="PRIVATE")
        chat.append([english(n) for n in range(30)])
        fake.script(
            Reply(status=500), Reply("PRIVATE reply"), Reply(status=400, error="Bad: PRIVATE sk-PROVIDER")
        )
        chat.turn("PRIVATE question")
        assert "sk-PROVIDER" not in json.dumps(chat.turn("PRIVATE again"))
        chat.call("/compact")
        chat.post("/turns", content=["PRIVATE"])
        traced = server.http.get(
            "/api/conversations?q=PRIVATE", headers=chat.headers | {"X-Request-Id": "trace-1"}
        )
        with chat.socket():
            metrics = server.http.get("/metrics", headers=chat.headers).text
    log = server.log_path.read_text()
    assert not re.search(f"PRIVATE|PROVIDER|{key}", log + metrics)
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert [
        line["status"]
        for line in lines
        if line.get("request_id") == traced.headers["x-request-id"] == "trace-1"
    ] == [200]
    for sample in (
        'turns_total{status="complete"} 1',
        'turns_total{status="failed"} 1',
        "first_token_seconds_count 1",
        'tokens_total{kind="output",purpose="reply"}',
        "folds_total{outcome=",
        'provider_retries_total{purpose="reply"} 1',
        "queue_depth",
        "open_sockets 1",
    ):
        assert f"\nthreadkeep_{sample}" in metrics


def test_a_key_makes_a_conversation_once(server):
    first, second = (
        server.http.post("/api/conversations", json={"key": "k", "title": title}) for title in "ab"
    )
    assert (first.status_code, second.status_code) == (201, 200)
    assert second.json() == first.json()


def test_conversations_are_listed_by_last_activity_in_pages(server):
    chats = [server.new_chat(user="u" if n < 4 else "other") for n in range(5)]
    chats[1].turn("Hello.")
    found, params = [], {"user": "u", "limit": 3}
    while (page := server.http.get("/api/conversations", params=params).json())["has_more"]:
        found += page["data"]
        params["after"] = page["next"]
    assert [each["id"] for each in found + page["data"]] == [chats[n].id for n in (1, 3, 2, 0)]


@sqlite_only
@pytest.mark.parametrize("query", ["user=", "q=", "limit=0", "limit=1001", "after=nonsense"])
def test_a_bad_filter_is_refused(server, query):
    assert error_code(server.http.get(f"/api/conversations?{query}")) == "invalid_request"
    assert error_code(server.http.delete("/api/conversations?user=")) == "invalid_request"


@sqlite_only
def test_the_docs_page_loads_nothing_from_another_host(server):
    page = server.http.get("/docs").text
    assert "://" not in page
    assert all(server.http.get(url).is_success for url in re.findall(r'(?:src|href)="([^"]+)"', page))
