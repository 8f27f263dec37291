"""Keeps people's edits apart from the versions. An import of a version 1 export uses `derive` too."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_Json = sa.JSON(none_as_null=True)
_EDITED = """
SELECT conversation_id FROM summaries WHERE reason IN ('edit', 'erase')
UNION SELECT conversation_id FROM statements WHERE locked
"""
_VERSIONS = "SELECT version, reason, read_seq, stale FROM summaries WHERE conversation_id = :id ORDER BY 1"
_INTERVALS = """
SELECT statement_id, added_in, removed_in, why, locked, sources, replaces
FROM intervals JOIN statements ON statements.conversation_id = :id AND statements.id = statement_id
WHERE intervals.conversation_id = :id AND added_in <> coalesce(removed_in, 0)
"""
_RETIRED = "SELECT first_seq, last_seq FROM retirements WHERE conversation_id = :id"
_INSERT = """
INSERT INTO corrections
    (conversation_id, statement_id, action, made_in, ended_in, by_restore, successor_id, through_seq)
VALUES (:id, :statement_id, :action, :made_in, :ended_in, :by_restore, :successor_id, :through_seq)
"""

Key = tuple[str, str]
"""A statement's id, and an action."""


class _Replay:
    """Goes through a conversation's versions, and notes what people must have done to get each."""

    def __init__(self, spans: list[sa.Row[Any]], retired: list[sa.Row[Any]]) -> None:
        self.rows: list[dict[str, Any]] = []
        self._in_force: dict[Key, dict[str, Any]] = {}
        self._statements = {span.statement_id: span for span in spans}
        self._retired = retired
        self._opened: dict[int, set[str]] = defaultdict(set)
        self._closed: dict[int, dict[str, str]] = defaultdict(dict)
        for span in spans:
            self._opened[span.added_in].add(span.statement_id)
            self._closed[span.removed_in][span.statement_id] = span.why
        self._held: frozenset[str] = frozenset()
        self._struck_with: dict[int, dict[Key, dict[str, Any]]] = {hash(self._held): {}}

    def step(self, version: sa.Row[Any], previous: sa.Row[Any] | None) -> None:
        opened, closed = self._opened[version.version], self._closed[version.version]
        self._held = self._held.difference(closed) | opened
        gone = sorted(id for id in closed if id not in self._held)
        successors = {
            old: id
            for id in sorted(opened)
            if self._statements[id].locked
            for old in self._statements[id].replaces or ()
        }
        if version.reason == "restore":
            self._restore(version)
        for id in gone:
            # A rewind only suspends an edit whose source it retires.
            if version.reason in ("edit", "restore") or not self._is_retired(id):
                self._end((id, "added"), version)
            # An erasure took the edit's version with it, and left the removal in its own.
            was_edited = (
                version.reason == "erase" and closed[id] == "edited" and previous and not previous.stale
            )
            if version.reason == "edit" or (was_edited and not self._is_retired(id)):
                action = "replaced" if id in successors else "removed"
                self._make((id, action), version, successors.get(id))
        for id in sorted(opened):
            if self._statements[id].locked:
                self._make((id, "added"), version, None)
        # Where an erasure took the old statement too, the correction shows what its sources gave.
        for old, id in successors.items():
            if old not in self._statements:
                self._make((id, "replaced"), version, None)
        self._struck_with[hash(self._held)] = {
            key: row for key, row in self._in_force.items() if key[1] != "added"
        }

    def _restore(self, version: sa.Row[Any]) -> None:
        """The restored version is the newest one with the same statements."""
        then = self._struck_with.get(hash(self._held))
        for key in [key for key in self._in_force if key[1] != "added"]:
            if key not in then if then is not None else key[0] in self._held:
                self._end(key, version)
        for key, row in (then or {}).items():
            self._make(key, version, row["successor_id"])

    def _make(self, key: Key, version: sa.Row[Any], successor_id: str | None) -> None:
        if key not in self._in_force:
            self._in_force[key] = {
                "statement_id": key[0],
                "action": key[1],
                "made_in": version.version,
                "ended_in": None,
                "by_restore": False,
                "successor_id": successor_id,
                "through_seq": max([version.read_seq, *(self._statements[key[0]].sources or ())]),
            }
            self.rows.append(self._in_force[key])

    def _end(self, key: Key, version: sa.Row[Any]) -> None:
        if row := self._in_force.pop(key, None):
            row.update(ended_in=version.version, by_restore=version.reason == "restore")

    def _is_retired(self, id: str) -> bool:
        sources = self._statements[id].sources or ()
        return any(first <= seq <= last for seq in sources for first, last in self._retired)


def derive(connection: sa.Connection, conversation_id: str) -> None:
    def rows(sql: str, **types: Any) -> list[sa.Row[Any]]:
        return list(connection.execute(sa.text(sql).columns(**types), {"id": conversation_id}))

    replay = _Replay(rows(_INTERVALS, sources=_Json, replaces=_Json), rows(_RETIRED))
    versions = rows(_VERSIONS)
    for version, previous in zip(versions, [None, *versions], strict=False):
        replay.step(version, previous)
    if replay.rows:
        connection.execute(sa.text(_INSERT), [row | {"id": conversation_id} for row in replay.rows])


def upgrade() -> None:
    op.create_table(
        "corrections",
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("statement_id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("made_in", sa.Integer(), nullable=False),
        sa.Column("ended_in", sa.Integer()),
        sa.Column("by_restore", sa.Boolean(), nullable=False),
        sa.Column("successor_id", sa.Text()),
        sa.Column("through_seq", sa.Integer(), nullable=False),
        sa.Column("spared", _Json),
        sa.PrimaryKeyConstraint(
            "conversation_id", "statement_id", "action", "made_in", name="pk_corrections"
        ),
        sa.ForeignKeyConstraint(
            ["conversation_id", "statement_id"],
            ["statements.conversation_id", "statements.id"],
            name="fk_corrections_conversation_id",
            ondelete="CASCADE",
        ),
    )
    connection = op.get_bind()
    for conversation_id in connection.scalars(sa.text(_EDITED)).all():
        derive(connection, conversation_id)
