"""A turn's work does not grow with the history."""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from sqlalchemy import event, text

from tests.support.talk import english
from threadkeep.service.tasks import Tasks
from threadkeep.store.db.prepared import Prepared

_FILL = """
    WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
    INSERT INTO messages (conversation_id, seq, role, status, pinned, retired, created_at, fence,
                          cancel_requested, content)
    SELECT id, n, 'user', 'complete', false, false, created_at, 0, false, 'An old line.'
    FROM numbers, conversations WHERE id = :id
"""
_ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


def chat_with(server, stored):
    """The old messages are written straight to the table and count as summarised."""
    chat = server.new_chat(title="Old")
    values = {"id": chat.id, "count": stored - 20}
    with server.service.database.transaction(write=True) as connection:
        connection.execute(text(_FILL), values)
        connection.execute(
            text("UPDATE conversations SET last_seq = :count, summary_through_seq = :count WHERE id = :id"),
            values,
        )
        connection.execute(text("ANALYZE"))
    chat.append([english(n, padding=0) for n in range(20)])
    return chat


@contextmanager
def work_of(database):
    """Counts the statements of every transaction, and SQLite's steps or PostgreSQL's rows read."""
    work = {"statements": 0, "effort": 0}
    local = threading.local()

    def rows_read(connection):
        return int(connection.connection.driver_connection.execute(_ROWS_READ).fetchone()[0])

    def step():
        local.effort += 1

    run = database._run

    def counting(write, operation, args, kwargs):
        def counted(connection):
            local.statements = local.effort = 0
            if database.is_sqlite:
                connection.connection.driver_connection.set_progress_handler(step, 1)
            else:
                local.effort = -rows_read(connection)
            result = operation(connection, *args, **kwargs)
            if database.is_sqlite:
                connection.connection.driver_connection.set_progress_handler(None, 1)
            else:
                local.effort += rows_read(connection)
            work["statements"] += local.statements
            work["effort"] += local.effort
            return result

        return run(write, counted, (), {})

    def count_statement(*_):
        local.statements = getattr(local, "statements", 0) + 1

    def count_prepared(*arguments, execute=Prepared._execute):
        count_statement()
        return execute(*arguments)

    event.listen(database.engine, "before_cursor_execute", count_statement)
    with patch.object(database, "_run", counting), patch.object(Prepared, "_execute", count_prepared):
        yield work
    event.remove(database.engine, "before_cursor_execute", count_statement)


def test_a_turn_and_a_reopening_cost_the_same_at_any_length(serve, monkeypatch):
    # Work on a timer would be counted whenever it happened to fall inside a turn.
    monkeypatch.setattr(Tasks, "repeat", lambda *_: None)
    server = serve(recall="off")
    costs = []
    for chat in (chat_with(server, 100_000), chat_with(server, 100)):
        with work_of(server.service.database) as opening, chat.socket() as socket:
            chat.read()
            chat.read("/resume")
            opening = dict(opening)
        with chat.socket() as socket, work_of(server.service.database) as turn:
            socket.send(content="How many parcels went to Oslo?")
            assert socket.until_final(socket.frames[-1]["last_seq"] + 2)["status"] == "complete"
        costs.append((opening, turn))
    for long, short in zip(*costs, strict=True):
        assert long["statements"] == short["statements"] > 0
        assert long["effort"] == pytest.approx(short["effort"], rel=0.25)
        assert long["effort"] > 0
