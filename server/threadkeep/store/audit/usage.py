"""Every call to a provider, and the totals."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from sqlalchemy import Connection, case, func, select

from threadkeep.objects import Purpose, Usage, UsageTotal
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import calls, conversations

_INSERT = Prepared(calls.insert().inline())


class ProviderCall(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def purpose(self) -> Purpose: ...
    @property
    def usage(self) -> Usage | None: ...
    @property
    def failed(self) -> bool: ...


def record_calls(
    connection: Connection, owner: str, conversation_id: str | None, made: Sequence[ProviderCall]
) -> None:
    common = {"owner": owner, "conversation_id": conversation_id, "at": datetime.now(UTC)}
    rows = [
        common
        | {"model": call.model, "purpose": call.purpose, "failed": call.failed}
        | (call.usage or Usage()).model_dump(exclude={"estimated"})
        for call in made
    ]
    _INSERT.run(connection, *rows)


def usage_totals(
    connection: Connection, owner: str, conversation_id: str | None, user: str | None, since: datetime | None
) -> list[UsageTotal]:
    """A deleted conversation's calls still count for its owner, but no longer name its user."""
    query = select(
        calls.c.model,
        calls.c.purpose,
        func.count().label("calls"),
        func.sum(case((calls.c.failed, 1), else_=0)).label("failed_calls"),
        *(func.sum(calls.c[name]).label(name) for name in ("input_tokens", "cached_tokens", "output_tokens")),
    ).where(calls.c.owner == owner)
    if conversation_id is not None:
        query = query.where(calls.c.conversation_id == conversation_id)
    if user is not None:
        theirs = select(conversations.c.id).where(
            conversations.c.owner == owner, conversations.c.user == user
        )
        query = query.where(calls.c.conversation_id.in_(theirs))
    if since is not None:
        query = query.where(calls.c.at >= since)
    grouping = (calls.c.model, calls.c.purpose)
    rows = connection.execute(query.group_by(*grouping).order_by(*grouping)).mappings()
    return [UsageTotal.model_validate(dict(row)) for row in rows]
