"""Transactions, prepared statements, and what a process remembers between turns."""

from contextlib import closing
from datetime import UTC, datetime

import pytest
from sqlalchemy import bindparam, select, text
from sqlalchemy.exc import IntegrityError

from threadkeep.bodies import NewMessage, NewTurn
from threadkeep.context.budget import Budget
from threadkeep.objects import ConversationSettings, Message
from threadkeep.store.audit.events import Actor
from threadkeep.store.conversations.messages import INSERT, append_messages, new_row
from threadkeep.store.conversations.records import create_conversation, get_conversation
from threadkeep.store.db.migrate import open_database
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import messages
from threadkeep.store.turns.admission import Terms, accept_turn
from threadkeep.store.turns.history import recollect
from threadkeep.store.turns.replies import cancel_now
from threadkeep.store.turns.submission import Submission

NOW = datetime(2026, 3, 1, 12, 30, 5, 250, tzinfo=UTC)


@pytest.fixture
def id(database):
    return database.write_and_wait(create_conversation, "default")[0].id


def row(id, seq, content="Hello", **fields):
    return new_row(
        id, Message(seq=seq, role="user", content=content, status="complete", created_at=NOW, **fields)
    )


def test_a_prepared_statement_writes_and_reads_what_an_ordinary_one_does(database, id):
    query = select(messages).where(messages.c.conversation_id == bindparam("id")).order_by(messages.c.seq)
    fields = {"content": "100% 小白 ? :seq %s", "metadata": {"a": ["中", 1.5, None]}, "pinned": True}
    with database.transaction(write=True) as connection:
        assert INSERT.run(connection, row(id, 1, **fields), row(id, 2)) == 2
        connection.execute(messages.insert(), [row(id, 3, **fields), row(id, 4)])
        prepared = Prepared(query).rows(connection, id=id)
        assert prepared == connection.execute(query, {"id": id}).all()
    same = [each._replace(seq=0, digest=None) for each in prepared]
    assert same[:2] == same[2:]
    assert (same[0].created_at, same[0].metadata, same[1].retired) == (NOW, fields["metadata"], False)


def test_a_prepared_statement_fails_as_an_ordinary_one_does(database, id):
    with pytest.raises(IntegrityError):
        database.write_and_wait(INSERT.run, row(id, 1), row(id, 1))
    assert database.write_and_wait(Prepared(select(messages)).rows) == []


async def test_connections_that_postgresql_ended_are_replaced_unnoticed(postgres):
    with closing(open_database(postgres.new_database(), pool_size=2)) as database:
        conversation, _ = await database.write(create_conversation, "default")
        await database.read(get_conversation, conversation.id)
        others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        with database.transaction(write=False) as connection:
            assert (
                connection.scalars(text(f"SELECT pg_terminate_backend(pid, 9000) {others}")).all()
                == [True] * 2
            )
        assert (await database.read(get_conversation, conversation.id)).id == conversation.id
        assert (await database.write(create_conversation, "default"))[1]


def past_of_a_turn(database, id, content, budget):
    """What its prompt would be built from, checked against a writer's read, which remembers nothing."""
    submission = Submission.of(Actor("default"), id, NewTurn(content=content))
    terms = Terms(ConversationSettings(), budget, "", budget.count(content), 9, None)
    seq = database.write_and_wait(accept_turn, submission, terms).turn.reply.seq
    with database.transaction(write=False) as connection:
        past = recollect(connection, id, seq, budget.count, budget.tokens)
    assert past == database.write_and_wait(recollect, id, seq, budget.count, budget.tokens)
    database.write_and_wait(cancel_now, id)
    return past


def test_a_turn_that_was_undone_is_in_no_later_prompt(database, id):
    budget = Budget(1000)
    past_of_a_turn(database, id, "One", budget)
    with pytest.raises(InterruptedError), database.transaction(write=True) as connection:
        append_messages(connection, id, None, [NewMessage(role="user", content="Undone")], [None], budget)
        assert recollect(connection, id, 4, budget.count, budget.tokens).messages[-1].content == "Undone"
        raise InterruptedError
    past = past_of_a_turn(database, id, "Two", budget)
    assert [message.content for message in past.messages] == ["One", "", "Two"]


def test_turns_read_the_same_as_history_outgrows_the_budget_and_a_page_of_rows(database, id):
    pasts = [past_of_a_turn(database, id, f"Line {n}", Budget(700)) for n in range(120)]
    assert [message.seq for message in pasts[80].messages] == list(range(1, 162))
    assert (pasts[80].has_older, pasts[-1].has_older) == (False, True)
