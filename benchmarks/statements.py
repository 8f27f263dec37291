"""CPU time of a turn's kinds of statement on SQLite: `Prepared` beside SQLAlchemy's `Connection.execute`."""

import time
from contextlib import closing
from datetime import UTC, datetime

from sqlalchemy import bindparam, select, update

from benchmarks.harness import empty_database, generated_texts, spread
from threadkeep.objects import Message
from threadkeep.store.conversations.messages import INSERT, new_row
from threadkeep.store.conversations.records import create_conversation
from threadkeep.store.db.migrate import open_database
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import messages

ROUNDS, CALLS = 15, 500
ONE = (messages.c.conversation_id == bindparam("id"), messages.c.seq == bindparam("at"))
CASES = {
    "Read a message": (select(messages).where(*ONE), {}),
    "Save a reply's text": (update(messages).where(*ONE), {"content": "So far."}),
}


def microseconds(call):
    started = time.process_time()
    for _ in range(CALLS):
        call()
    return (time.process_time() - started) / CALLS * 1e6


def compare(connection, statement, values):
    prepared = Prepared(statement)

    def public():
        result = connection.execute(statement, values)
        return result.all() if result.returns_rows else []

    def ours():
        return prepared.rows(connection, **values)

    assert ours() == public()
    rounds = [(microseconds(ours), microseconds(public)) for _ in range(ROUNDS)]
    return (
        f"{spread([a for a, _ in rounds])} µs; execute takes {spread([b / a for a, b in rounds])} times that"
    )


def main():
    with empty_database() as url, closing(open_database(url)) as database:
        id = database.write_and_wait(create_conversation, "default")[0].id
        with database.transaction(write=True) as connection:
            for seq, text in enumerate(generated_texts(100), 1):
                said = Message(
                    seq=seq, role="user", content=text, status="complete", created_at=datetime.now(UTC)
                )
                INSERT.run(connection, new_row(id, said))
            for name, (statement, values) in CASES.items():
                print(f"{name:<20} {compare(connection, statement, {'id': id, 'at': 50, **values})}")


if __name__ == "__main__":
    main()
