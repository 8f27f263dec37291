"""Every call to a provider, the totals, and a user's daily cap."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, Row, Text, bindparam, case, func, select

from threadkeep.errors import RateLimitedError
from threadkeep.objects import ErrorDetail, Purpose, Usage, UsageGroup, UsageGrouping, UsageTotal
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import calls, conversations

_OF_A_USER = (calls.c.owner == bindparam("whose"), calls.c.user == bindparam("named"))
_INSERT = Prepared(
    calls.insert()
    .values(
        # Read now, so that a call that ends after its user was deleted does not bring the name back.
        user=func.coalesce(
            bindparam("named", type_=Text),
            select(conversations.c.user).filter_by(id=bindparam("within")).scalar_subquery(),
            select(calls.c.user)
            .filter_by(owner=bindparam("whose"), conversation_id=bindparam("within"))
            .limit(1)
            .scalar_subquery(),
        )
    )
    .inline()
)
_SPENT = Prepared(
    select(func.sum(calls.c.input_tokens + calls.c.output_tokens).label("tokens")).where(
        *_OF_A_USER, calls.c.at >= bindparam("since")
    )
)
_SUMS = (
    func.count().label("calls"),
    func.sum(case((calls.c.failed, 1), else_=0)).label("failed_calls"),
    *(func.sum(calls.c[name]).label(name) for name in ("input_tokens", "cached_tokens", "output_tokens")),
)


class ProviderCall(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def purpose(self) -> Purpose: ...
    @property
    def usage(self) -> Usage | None: ...
    @property
    def failed(self) -> bool: ...


@dataclass(frozen=True)
class UsageFilter:
    owner: str | None
    """With none, every owner's."""
    conversation_id: str | None = None
    user: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        named = {"owner": self.owner, "conversation_id": self.conversation_id, "user": self.user}
        return [
            *(calls.c[name] == value for name, value in named.items() if value is not None),
            *([calls.c.at >= self.since] if self.since else []),
            *([calls.c.at < self.until] if self.until else []),
        ]


def record_calls(
    connection: Connection,
    owner: str,
    conversation_id: str | None,
    made: Sequence[ProviderCall],
    user: str | None = None,
) -> None:
    """`user` is for a call that has no conversation."""
    common = {"owner": owner, "conversation_id": conversation_id, "at": datetime.now(UTC)}
    common |= {"whose": owner, "within": conversation_id, "named": user}
    rows = [
        common
        | {"model": call.model, "purpose": call.purpose, "failed": call.failed}
        | (call.usage or Usage()).model_dump(exclude={"estimated"})
        for call in made
    ]
    _INSERT.run(connection, *rows)


def name_calls(connection: Connection, owner: str, conversation_id: str, user: str | None) -> None:
    """For a conversation that is given its `user` late."""
    theirs = calls.update().filter_by(owner=owner, conversation_id=conversation_id)
    connection.execute(theirs.values(user=user))


def unname_calls(connection: Connection, owner: str | None, user: str) -> None:
    connection.execute(calls.update().where(*UsageFilter(owner, user=user).conditions()).values(user=None))


def check_daily_cap(connection: Connection, owner: str, user: str | None, cap: int | None) -> None:
    """Calls count once they have ended, so those that are running may still pass the cap."""
    if cap is None or user is None:
        return
    now = datetime.now(zone := ZoneInfo(connection.info["default_zone"]))
    today, tomorrow = (datetime.combine(now.date() + timedelta(days), time(), zone) for days in (0, 1))
    if (_SPENT.first(connection, whose=owner, named=user, since=today).tokens or 0) >= cap:
        error = RateLimitedError(
            f"This user has spent the day's {cap:,} tokens. Send again from {tomorrow.isoformat()}."
        )
        wait = math.ceil(tomorrow.timestamp() - now.timestamp())
        error.detail = ErrorDetail(reason="daily_cap", retry_after_seconds=wait)
        raise error


def usage_totals(connection: Connection, wanted: UsageFilter) -> list[UsageTotal]:
    rows = _summed(connection, wanted, calls.c.model, calls.c.purpose)
    return [UsageTotal.model_validate(row._asdict()) for row in rows]


def usage_groups(
    connection: Connection, wanted: UsageFilter, by: Sequence[UsageGrouping]
) -> list[UsageGroup]:
    """SQLite knows no time zones, so the database sums by the minute, and days are made of those here."""
    zone, by = ZoneInfo(connection.info["default_zone"]), list(dict.fromkeys(by))
    is_sqlite = connection.dialect.name == "sqlite"
    minute = func.substr(calls.c.at, 1, 16) if is_sqlite else func.to_char(calls.c.at, "YYYY-MM-DD HH24:MI")
    columns = {"user": calls.c.user, "model": calls.c.model, "day": minute.label("day")}
    groups: dict[tuple[str | None, ...], Counter[str]] = defaultdict(Counter)
    for row in _summed(connection, wanted, *(columns[name] for name in by)):
        sums = row._asdict()
        if "day" in sums:
            sums["day"] = datetime.fromisoformat(f"{sums['day']}Z").astimezone(zone).date().isoformat()
        groups[tuple(map(sums.pop, by))].update(sums)
    return [
        UsageGroup.model_validate(dict(zip(by, names, strict=True)) | groups[names])
        for names in sorted(groups, key=lambda names: [name or "" for name in names])
    ]


def _summed(connection: Connection, wanted: UsageFilter, *by: ColumnElement[Any]) -> Sequence[Row[Any]]:
    query = select(*by, *_SUMS).where(*wanted.conditions())
    return connection.execute(query.group_by(*by).order_by(*by)).all()
