"""Deletes conversations, and finishes any erasure. Needs no server, so the command line uses it too."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from threadkeep import metrics
from threadkeep.logs import log
from threadkeep.store.audit.events import Actor
from threadkeep.store.audit.usage import unname_calls
from threadkeep.store.conversations import staging
from threadkeep.store.conversations.erasure import Erased, erase_if_idle
from threadkeep.store.conversations.records import conversation_ids
from threadkeep.store.db import scrubbing
from threadkeep.store.db.database import Database


@dataclass(frozen=True)
class Selection:
    """The conversations that match all that is given. With them go the profiles that they leave behind."""

    owner: str | None = None
    user: str | None = None
    idle_since: datetime | None = None

    @classmethod
    def idle_for(cls, days: float | None, owner: str | None = None, user: str | None = None) -> Self:
        return cls(owner, user, None if days is None else datetime.now(UTC) - timedelta(days=days))

    def ids(self, database: Database) -> list[str]:
        return database.read_and_wait(conversation_ids, **vars(self))

    def profile_ids(self, database: Database) -> list[str]:
        return database.read_and_wait(conversation_ids, **vars(self), is_profile=True)


def delete_selected(
    database: Database,
    selection: Selection,
    actor: Actor | None = None,
    *,
    announce: Callable[[str, Erased], object] = lambda conversation_id, erased: None,
    track: Callable[[list[str]], Iterable[str]] = iter,
) -> int:
    """Returns how many conversations it deleted. Blocking. Follow it with `finish_erasing`."""

    def delete(ids: Iterable[str], by: Actor | None) -> int:
        deleted = 0
        for id in ids:
            if erased := database.write_and_wait(erase_if_idle, id, by, selection.idle_since):
                announce(id, erased)
                deleted += 1
        return deleted

    user = None if selection.idle_since else selection.user
    if user:
        database.write_and_wait(staging.abandon_for_user, selection.owner, user)
    # First, so that they need not be mended after each conversation. Last, since a turn may begin another.
    delete(selection.profile_ids(database), None)
    deleted = delete(track(selection.ids(database)), actor)
    delete(selection.profile_ids(database), None)
    if user:
        database.write_and_wait(unname_calls, selection.owner, user)
    return deleted


def finish_erasing(database: Database) -> bool:
    """Takes the steps that any erasure has left. False if the scrub stays owed. Blocking."""
    database.forget_text()
    if _finish(database, always_scrub=True):
        return True
    log.warning("scrub_owed", cause="a long read keeps an old copy of erased text in the database's log")
    return False


def finish_owed(database: Database) -> None:
    """For a server's upkeep: what a long read held up, or a process left when it died. Blocking."""
    _finish(database, always_scrub=False)


def _finish(database: Database, *, always_scrub: bool) -> bool:
    owed = database.read_and_wait(scrubbing.newest_owed)
    staging.sweep(database)
    is_done = not (owed or always_scrub) or scrubbing.scrub(database)
    if owed and is_done:
        database.write_and_wait(scrubbing.mark_scrubbed, owed)
    metrics.SCRUB_OWED.set(not is_done)
    return is_done
