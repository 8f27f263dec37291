"""What a vendor wants back with a reply's calls. It may hold the model's thoughts, so it is soon dropped."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, select

from threadkeep.store.db.schema import vendor_states

State = dict[str, Any]


def keep_state(connection: Connection, conversation_id: str, seq: int, state: State) -> None:
    connection.execute(vendor_states.insert().values(conversation_id=conversation_id, seq=seq, state=state))


def states_after(connection: Connection, conversation_id: str, seq: int) -> dict[int, State]:
    query = select(*vendor_states.c["seq", "state"]).filter_by(conversation_id=conversation_id)
    return {row.seq: row.state for row in connection.execute(query.where(vendor_states.c.seq > seq))}


def drop_states(connection: Connection, conversation_ids: Collection[str]) -> None:
    connection.execute(vendor_states.delete().where(vendor_states.c.conversation_id.in_(conversation_ids)))
