"""Changing a conversation's own fields."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from threadkeep.context.budget import Budget
from threadkeep.errors import ConflictError
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    get_conversation,
    lock_conversation,
    revise,
)
from threadkeep.store.db.schema import tickets
from threadkeep.store.profiles.withdrawing import offer_again, withdraw
from threadkeep.store.turns.history import pinned_messages


def update_conversation(
    connection: Connection, conversation_id: str, actor: Actor, changes: Mapping[str, Any], budget: Budget
) -> ConversationRecord:
    """`changes` holds fields of `ConversationChanges`. `budget` is for the new settings."""
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    if changes.get("user", conversation.user) != conversation.user and conversation.user:
        raise ConflictError("This conversation has a `user` already, which cannot be changed.")
    was_isolated = conversation.isolated
    system = changes.get("system", conversation.system)
    if revise(connection, conversation, system, changes.get("settings", conversation.settings)):
        budget.check_standing(system, pinned_messages(connection, conversation_id))
    if conversation.isolated and not was_isolated:
        withdraw(connection, conversation, 1, conversation.last_seq, "rewind")
        offer_again(connection, conversation, 0)
    columns = {name: changes[name] for name in ("title", "user", "metadata", "closed") if name in changes}
    if columns.get("title", conversation.title) != conversation.title:
        columns["title_seq"] = None
    if columns:
        change_conversation(connection, conversation, **columns)
    if conversation.closed:
        connection.execute(tickets.delete().where(tickets.c.conversation_id == conversation_id))
    if changes:
        record_event(connection, actor, "update", conversation_id, fields=sorted(changes))
    return get_conversation(connection, conversation_id)
