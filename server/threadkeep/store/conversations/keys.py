"""API keys and tickets. Only their hashes are stored; they are random enough to need no salt."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, select

from threadkeep.errors import NotFoundError
from threadkeep.objects import new_id
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations.messages import check_open
from threadkeep.store.conversations.records import lock_conversation
from threadkeep.store.db.database import without_snapshot
from threadkeep.store.db.schema import conversations, keys, tickets

DEFAULT_OWNER = "default"
_KEY_PREFIX = "tk_"
_TICKET_PREFIX = "tt_"


@dataclass(frozen=True)
class Key:
    id: str
    owner: str
    read_only: bool
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class Caller(Actor):
    """Who is asking, and what they may do."""

    read_only: bool = False
    ticket_for: str | None = None
    """The one conversation that a ticket opens."""
    secret_hash: bytes | None = None


def hash_secret(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def create_key(connection: Connection, owner: str, *, read_only: bool = False) -> tuple[Key, str]:
    """Returns the key's record and its secret, which cannot be read again."""
    secret = _KEY_PREFIX + secrets.token_hex(24)
    key = Key(new_id("k", 5), owner, read_only, datetime.now(UTC), None)
    connection.execute(keys.insert(), vars(key) | {"sha256": hash_secret(secret)})
    record_event(connection, Actor(owner), "create_key", None, key=key.id, read_only=read_only)
    return key, secret


def list_keys(connection: Connection) -> list[Key]:
    query = select(*(keys.c[name] for name in Key.__annotations__)).order_by(keys.c.created_at)
    return [Key(*row) for row in connection.execute(query)]


def revoke_key(connection: Connection, id_or_secret: str) -> str:
    """The row stays, so that revoking the last key does not open the server. Returns the key's id."""
    row = connection.execute(
        select(keys).where((keys.c.id == id_or_secret) | (keys.c.sha256 == hash_secret(id_or_secret)))
    ).first()
    if row is None:
        raise NotFoundError("There is no such key. `threadkeep keys list` shows their ids.")
    if row.revoked_at is None:
        connection.execute(keys.update().where(keys.c.id == row.id).values(revoked_at=datetime.now(UTC)))
        record_event(connection, Actor(row.owner), "revoke_key", None, key=row.id)
    return str(row.id)


@without_snapshot
def any_key_was_made(connection: Connection) -> bool:
    return connection.scalar(select(keys.c.id).limit(1)) is not None


def create_ticket(
    connection: Connection, conversation_id: str, actor: Actor, ttl_seconds: int
) -> tuple[str, datetime]:
    check_open(lock_conversation(connection, conversation_id, actor.owner))
    now = datetime.now(UTC)
    connection.execute(
        tickets.delete().where(tickets.c.conversation_id == conversation_id, tickets.c.expires_at < now)
    )
    secret = _TICKET_PREFIX + secrets.token_hex(24)
    expires_at = now + timedelta(seconds=ttl_seconds)
    row = {
        "sha256": hash_secret(secret),
        "conversation_id": conversation_id,
        "key_id": actor.key_id,
        "expires_at": expires_at,
    }
    connection.execute(tickets.insert(), row)
    return secret, expires_at


@without_snapshot
def find_callers(connection: Connection, hashes: Sequence[bytes]) -> dict[bytes, Caller]:
    """The callers whose keys or tickets have these hashes and are valid now."""
    valid_keys = select(keys).where(keys.c.sha256.in_(hashes), keys.c.revoked_at.is_(None))
    found = {
        row.sha256: Caller(row.owner, row.id, row.read_only, None, row.sha256)
        for row in connection.execute(valid_keys)
    }
    if rest := [each for each in hashes if each not in found]:
        valid_tickets = (
            select(tickets, conversations.c.owner)
            .join(conversations, conversations.c.id == tickets.c.conversation_id)
            .outerjoin(keys, keys.c.id == tickets.c.key_id)
            .where(
                tickets.c.sha256.in_(rest),
                tickets.c.expires_at > datetime.now(UTC),
                keys.c.revoked_at.is_(None),
            )
        )
        for row in connection.execute(valid_tickets):
            found[row.sha256] = Caller(row.owner, row.key_id, False, row.conversation_id, row.sha256)
    return found
