"""The people whom an owner's conversations name as their `user`."""

from sqlalchemy import Connection, func, select

from threadkeep.objects import Page, User
from threadkeep.store.db.paging import page_of, read_time_cursor, time_cursor
from threadkeep.store.db.schema import conversations


def list_users(connection: Connection, owner: str, *, after: str | None, limit: int) -> Page[User]:
    """Last active first. A profile alone is enough to be listed."""
    user, is_chat = conversations.c.user, ~conversations.c.is_profile
    at_last = func.max(conversations.c.updated_at)
    active = func.coalesce(at_last.filter(is_chat), at_last)
    query = (
        select(user, func.count().filter(is_chat).label("conversations"), active.label("last_active_at"))
        .where(conversations.c.owner == owner, conversations.c.importing_until.is_(None), user.is_not(None))
        .group_by(user)
    )
    if after is not None:
        at, name = read_time_cursor(after)
        query = query.having((active < at) | ((active == at) & (user < name)))
    rows = connection.execute(query.order_by(active.desc(), user.desc()).limit(limit + 1)).mappings()
    listed = [User.model_validate(dict(row)) for row in rows]
    return page_of(listed, limit, lambda last: time_cursor(last.last_active_at, last.user))
