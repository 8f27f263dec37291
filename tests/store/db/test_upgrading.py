"""Migration 0005 on a released database: its values, and a long run that is killed."""

import json
import os
import signal
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import text

from tests.released.fixtures import restore
from tests.support.forking import ForkedCommand
from tests.support.server import Chat, environment_for, wait_until
from threadkeep.store.db.database import Database

COPIES = 100
STATEMENTS_IN_A_COPY = 600
STATEMENTS = COPIES * STATEMENTS_IN_A_COPY


@pytest.fixture
def record(database_url):
    return restore("273d32f", database_url)


def expected_times(export):
    """By the rule, from the rows that the release exported."""
    said = {each["seq"]: each["created_at"] for each in export["messages"]}
    made = {each["version"]: each["created_at"] for each in export["summaries"]}
    times = {}
    for each in export["statements"]:
        if each["sources"] and not each["locked"]:
            times[each["id"]] = max(said[seq] for seq in each["sources"])
        else:
            times[each["id"]] = made[min(version for version in made if version >= each["position"] // 10**6)]
    return times


def times_in(chat):
    return {each["id"]: each["said_at"] for each in chat.read("/export")["statements"]}


def test_old_statements_get_the_same_times_by_migration_and_by_import(record, serve):
    server, key = serve(), record["keys"]["ana"]
    server.http.headers["Authorization"] = f"Bearer {key}"
    for id in record["chats"].values():
        export = record["answers"][f"/api/conversations/{id}/export"]
        [copy] = server.imported(json.dumps(export))
        assert times_in(Chat(server, id)) == times_in(copy) == expected_times(export)

    everyday, undone = (Chat(server, record["chats"][name]) for name in ("everyday", "undone"))
    said_at = {each["text"]: each["said_at"] for each in everyday.read("/export")["statements"]}
    assert said_at["我參加過機器人足球賽，負責視覺辨識，拿到全國第二名。"] == "2024-03-03T09:30:00Z"
    assert said_at["Archimedes hibernates."] == said_at["Never call before noon."] > "2026"
    # The version that added this one went with an erasure.
    [edited] = [each for each in undone.summary()["statements"] if each["locked"]]
    versions = undone.read("/summaries")["data"]
    assert [each["reason"] for each in versions if each["created_at"] == edited["said_at"]] == ["erase"]


@contextmanager
def writing(database_url):
    with closing(Database(database_url)) as database, database.transaction(write=True) as connection:
        yield lambda sql, **values: connection.execute(text(sql), values)


def enlarge(database_url, source):
    """Adds conversations whose statements cite, in turn, two messages that are out of order, and none."""
    numbers = (
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count) SELECT"
    )
    with writing(database_url) as run:
        run(
            "INSERT INTO conversations (id, owner, revision, closed, family, created_at, updated_at, "
            "last_seq, epoch, summary_version, summary_through_seq, fold_fence, fold_failures, "
            f"fold_bad_answers) {numbers} 'c_many' || n, 'many', 1, false, id, created_at, updated_at, "
            "0, 0, 0, 0, 0, 0, 0 FROM numbers, conversations WHERE id = :source",
            count=COPIES,
            source=source,
        )
        for table, which in (("messages", "seq <= 2"), ("summaries", "version = 1")):
            columns = ", ".join(f'it."{name}"' for name in list(run(f"SELECT * FROM {table}").keys())[1:])
            run(
                f"INSERT INTO {table} SELECT copy.id, {columns} FROM {table} AS it, conversations AS copy "
                f"WHERE copy.owner = 'many' AND it.conversation_id = :source AND it.{which}",
                source=source,
            )
        for kind, sources in (("fact", "'[1,2]'"), ("goal", "NULL")):
            run(
                "INSERT INTO statements (conversation_id, id, position, kind, supported, locked, sources, "
                f"digest, text) {numbers} copy.id, '{kind}' || n, 1000000, '{kind}', false, false, "
                f"{sources}, :digest, 'Many' FROM numbers, conversations AS copy WHERE copy.owner = 'many'",
                count=STATEMENTS_IN_A_COPY // 2,
                digest=b"",
            )


def test_a_long_migration_shows_progress_and_goes_on_after_a_kill(record, database_url, tmp_path):
    source = record["chats"]["everyday"]
    enlarge(database_url, source)

    def start(name):
        log = tmp_path / name
        log.touch()
        environment = environment_for({"database_url": database_url})
        return ForkedCommand(["keys", "list"], environment, os.devnull, os.devnull, log), log

    def progress(log):
        return [json.loads(line) for line in log.read_text().splitlines()]

    def ask(sql):
        with writing(database_url) as run:
            return run(sql).all()

    first = [start(f"first{n}") for n in range(2)]
    wait_until(lambda: any(log.read_text() for _, log in first), "the first batch")
    for process, _ in first:
        process.send_signal(signal.SIGKILL)
    assert [process.wait(60) for process, _ in first] == [-signal.SIGKILL] * 2
    assert ask("SELECT version_num FROM alembic_version") == [("0004",)]
    [(left,)] = ask("SELECT count(*) FROM statements WHERE said_at IS NULL")
    assert 0 < left < STATEMENTS

    second = [start(f"second{n}") for n in range(3)]
    assert [process.wait(120) for process, _ in second] == [0] * 3, [log.read_text() for _, log in second]
    lines = [line for line in max((progress(log) for _, log in second), key=len) if line["to"] == "0005"]
    assert [(each["event"], each["batch"], each["batches"]) for each in lines] == [
        ("migrating", number, left // 2000) for number in range(1, left // 2000 + 1)
    ]
    [(said,)] = ask(f"SELECT created_at FROM messages WHERE conversation_id = '{source}' AND seq = 1")
    [(made,)] = ask(f"SELECT created_at FROM summaries WHERE conversation_id = '{source}' AND version = 1")
    assert ask(
        "SELECT kind, said_at, count(*) FROM statements WHERE text = 'Many' GROUP BY 1, 2 ORDER BY 1"
    ) == [
        ("fact", said, STATEMENTS // 2),
        ("goal", made, STATEMENTS // 2),
    ]
    assert ask("SELECT id FROM statements WHERE said_at IS NULL") == []
