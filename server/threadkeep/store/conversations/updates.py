"""Changing a conversation's own fields."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection

from threadkeep.bodies import MAX_TITLE_CHARS
from threadkeep.context.budget import Budget
from threadkeep.errors import ConflictError
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.usage import name_calls
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    get_conversation,
    lock_conversation,
    revise,
)
from threadkeep.store.db.schema import tickets
from threadkeep.store.profiles.withdrawing import offer_again, withdraw
from threadkeep.store.turns.history import check_pins


def update_conversation(
    connection: Connection,
    conversation_id: str,
    actor: Actor,
    changes: Mapping[str, Any],
    budget: Budget,
    offered_title: str | None = None,
) -> ConversationRecord:
    """`changes` holds fields of `ConversationChanges`. `budget` is for the new settings."""
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    if changes.get("user", conversation.user) != conversation.user and conversation.user:
        raise ConflictError("This conversation has a `user` already, which cannot be changed.")
    if offered_title and not changes.get("title"):
        changes = {
            **changes,
            "title": offered_title if "title" in changes else _retitled(conversation, offered_title),
        }
    was_isolated = conversation.isolated
    system = changes.get("system", conversation.system)
    settings = changes.get("settings", conversation.settings)
    if conversation.overrides.group:
        # A caller that replaces the settings may not know that others have spoken here.
        settings = {"group": True, **(settings or {})}
    if revise(connection, conversation, system, settings):
        check_pins(connection, conversation, budget)
    if conversation.isolated and not was_isolated:
        withdraw(connection, conversation, 1, conversation.last_seq, "rewind")
        offer_again(connection, conversation, 0)
    columns = {name: changes[name] for name in ("title", "user", "metadata", "closed") if name in changes}
    if columns.get("title", conversation.title) != conversation.title:
        columns["title_seq"] = None
    if columns.get("user", conversation.user) != conversation.user:
        name_calls(connection, actor.owner, conversation_id, columns["user"])
    if columns:
        change_conversation(connection, conversation, **columns)
    if conversation.closed:
        connection.execute(tickets.delete().where(tickets.c.conversation_id == conversation_id))
    if changes:
        record_event(connection, actor, "update", conversation_id, fields=sorted(changes))
    return get_conversation(connection, conversation_id)


def _retitled(conversation: ConversationRecord, offered: str) -> str:
    """A template's title takes the place only of one that was made from a message."""
    old = conversation.title
    if not old or conversation.title_seq is not None:
        return offered
    # An import's title may be no more than a file's name, by which no one would look for it.
    is_bare_import = conversation.source is not None and conversation.system is None
    return f"{offered} · {old}"[:MAX_TITLE_CHARS] if is_bare_import and offered not in old else old
