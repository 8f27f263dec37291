"""A profile's way out and in. It is imported as a hidden row of nobody's, then given to its person."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from threadkeep.context.layout import prompt_sha256
from threadkeep.errors import ConflictError
from threadkeep.objects import Statement, new_id
from threadkeep.store.audit.digests import plan_digest
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.audit.rebuilding import rebuild_prompt
from threadkeep.store.audit.receipts import intact_receipts
from threadkeep.store.conversations.messages import INSERT, find_messages, new_row
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    find_profile,
    get_even_if_importing,
    lock_conversation,
    lock_row,
)
from threadkeep.store.conversations.staging import discard, keep_hidden
from threadkeep.store.db.dialects import insert_unless_present
from threadkeep.store.db.schema import (
    POSITIONS_PER_VERSION,
    conversations,
    corrections,
    events,
    messages,
    receipts,
    sayings,
    statements,
)
from threadkeep.store.profiles.feeding import ensure_profile
from threadkeep.store.summaries.corrections import Correction, in_force, record, statements_by_id
from threadkeep.store.summaries.statement_rows import statement_row
from threadkeep.store.summaries.versions import (
    Coverage,
    NewVersion,
    add_version,
    current_statements,
    statements_in,
)
from threadkeep.store.transfer.archive_rows import FORMAT, FedRow, SayingRow
from threadkeep.text.tokens import load_counter


def read_sayings(connection: Connection, profile: ConversationRecord) -> Iterator[dict[str, Any]]:
    query = select(*sayings.c[tuple(SayingRow.model_fields)]).filter_by(conversation_id=profile.id)
    yield from map(dict, connection.execute(query.order_by(sayings.c.seq)).mappings())


def read_fed(connection: Connection, profile: ConversationRecord) -> Iterator[dict[str, Any]]:
    query = select(*conversations.c[tuple(FedRow.model_fields)]).where(conversations.c.fed_seq > 0)
    yield from map(
        dict, connection.execute(query.filter_by(owner=profile.owner, user=profile.user)).mappings()
    )


def was_imported(connection: Connection, owner: str, user: str, source: str) -> bool:
    """An Event says so, since a profile may have taken in many."""
    profile = find_profile(connection, owner, user)
    if profile is None:
        return False
    imports = select(events.c.details).filter_by(conversation_id=profile.id, action="import")
    return any(details.get("source") == source for details in connection.scalars(imports))


def give_profile(
    connection: Connection,
    staged_id: str,
    actor: Actor,
    user: str,
    source: str,
    said: Sequence[SayingRow],
    fed: Sequence[FedRow],
) -> None:
    """Whole, with every version, if the person has none and all its sources are here. Else it is merged."""
    keep_hidden(connection, staged_id)
    theirs = select(conversations.c.id).filter_by(
        owner=actor.owner, user=user, is_profile=False, importing_until=None
    )
    own_ids = set(connection.scalars(theirs))
    # Ahead of the profile, as an erasure locks them.
    for id in sorted(own_ids & {*(each.source_id for each in said), *(each.id for each in fed)}):
        lock_row(connection, id)
    _advance(connection, [each for each in fed if each.id in own_ids])
    is_live = _sources(connection, [each for each in said if each.source_id in own_ids])

    staged = select(messages.c.seq, messages.c.retired).filter_by(conversation_id=staged_id)
    retired = dict(connection.execute(staged).all())
    is_whole = retired.keys() == is_live.keys() == {each.seq for each in said} and all(
        retired[seq] or is_live[seq] for seq in retired
    )
    if is_whole and find_profile(connection, actor.owner, user) is None:
        shown = (
            conversations.update()
            .filter_by(id=staged_id)
            .values(user=user, importing_until=None, source=None)
        )
        try:
            connection.execute(shown)
        except IntegrityError:
            raise ConflictError("This person's profile was begun just now. Import the file again.") from None
        _add_sayings(connection, profile_id := staged_id, said)
    else:
        profile = lock_conversation(
            connection, profile_id := ensure_profile(connection, actor.owner, user).id
        )
        _Merge(connection, staged_id, profile).run([each for each in said if each.seq in is_live], is_live)
        discard(connection, staged_id)
    record_event(connection, actor, "import", profile_id, format=FORMAT, source=source)


def receipts_of_another_history(connection: Connection, conversation_id: str) -> list[int]:
    """Those that name the person's profile here, but were made where it had other versions."""
    reader = get_even_if_importing(connection, conversation_id)
    if not (reader and (profile := find_profile(connection, reader.owner, reader.user))):
        return []
    hashes = select(receipts.c.seq, receipts.c.sha256).filter_by(conversation_id=conversation_id)
    sent = dict(connection.execute(hashes).all())
    return [
        each.seq
        for each in list(intact_receipts(connection, receipts.c.conversation_id == conversation_id))
        if each.plan.profile and each.plan.profile.id == profile.id
        if prompt_sha256(rebuild_prompt(connection, conversation_id, each.seq, each.plan) or [])
        != sent[each.seq].hex()
    ]


def leave_behind(connection: Connection, conversation_id: str, seqs: Sequence[int]) -> None:
    """Makes these receipts name a profile that is not here, so that none is rebuilt from the wrong one."""
    own = {"conversation_id": conversation_id}
    for row in connection.execute(select(receipts).filter_by(**own).where(receipts.c.seq.in_(seqs))).all():
        plan = row.plan | {"profile": row.plan["profile"] | {"id": new_id("c")}}
        change = receipts.update().filter_by(**own, seq=row.seq)
        connection.execute(change.values(plan=plan, digest=plan_digest(row.seq, plan, row.sha256)))


def _advance(connection: Connection, fed: Sequence[FedRow]) -> None:
    """What the profile has had already is not offered again, where it might undo a correction."""
    for each in fed:
        conversation = lock_conversation(connection, each.id)
        if (
            seq := min(each.fed_seq, conversation.last_seq)
        ) > conversation.fed_seq and not conversation.isolated:
            change_conversation(connection, conversation, fed_seq=seq, role_play_seq=each.role_play_seq)


def _sources(connection: Connection, said: Sequence[SayingRow]) -> dict[int, bool]:
    """By a saying's `seq`, whether its source may feed a profile. Erased and missing ones are left out."""
    found: dict[tuple[str, int], bool] = {}
    for id in {each.source_id for each in said}:
        isolated = connection.scalar(select(conversations.c.isolated).filter_by(id=id))
        spoken = select(messages.c.seq, messages.c.retired).filter_by(conversation_id=id, role="user")
        for seq, retired in connection.execute(spoken.where(messages.c.status != "erased")):
            found[id, seq] = not (retired or isolated)
    places = {each.seq: (each.source_id, each.source_seq) for each in said}
    return {seq: found[place] for seq, place in places.items() if place in found}


def _add_sayings(connection: Connection, profile_id: str, said: Sequence[SayingRow]) -> None:
    if said:
        connection.execute(sayings.insert(), [vars(each) | {"conversation_id": profile_id} for each in said])


class _Merge:
    """Adds an imported profile's words and edits to the one that is here, as one new version.

    The words behind its statements are folded again, so that the later of two facts holds, whichever
    profile had it. Only the statements that share a source with an edit are copied.
    """

    def __init__(self, connection: Connection, staged_id: str, profile: ConversationRecord) -> None:
        self._connection = connection
        self._staged_id = staged_id
        self._profile = profile
        self._seqs: dict[int, int] = {}
        """From the staged profile's to this one's."""
        self._live: set[int] = set()

    def run(self, said: Sequence[SayingRow], is_live: Mapping[int, bool]) -> None:
        connection, profile = self._connection, self._profile
        staged = get_even_if_importing(connection, self._staged_id)
        assert staged
        edits = in_force(connection, staged.id)
        edited = {seq for each in edits for seq in each.statement.sources}
        noted = [
            each for each in statements_in(connection, staged.id, staged.summary_version) if not each.locked
        ]
        to_fold = {seq for each in noted if edited.isdisjoint(each.sources) for seq in each.sources}
        self._copy_words(said, is_live, to_fold)

        stored = set(connection.scalars(select(statements.c.id).filter_by(conversation_id=profile.id)))
        copied = [
            self._renumbered(each)
            for each in noted
            if each.id not in stored
            and edited.intersection(each.sources)
            and self._live.issuperset(each.sources)
        ]
        held = current_statements(connection, profile)
        if self._copy_edits(edits) or copied:
            version = NewVersion("restore", [*held, *copied], Coverage(profile.last_seq, profile.last_seq))
            add_version(connection, profile, version, load_counter("estimate"))

    def _copy_words(self, said: Sequence[SayingRow], is_live: Mapping[int, bool], to_fold: set[int]) -> None:
        connection, profile = self._connection, self._profile
        here = {each.seq: each.content for each in find_messages(connection, profile.id)}
        known = {
            (row.source_id, row.source_seq, here[row.seq]): row.seq
            for row in connection.execute(select(sayings).filter_by(conversation_id=profile.id))
        }
        words = {each.seq: each for each in find_messages(connection, self._staged_id)}
        rows, added = [], list[SayingRow]()
        for saying in sorted((each for each in said if each.seq in words), key=lambda each: each.seq):
            message = words[saying.seq]
            if not (retired := message.retired or not is_live[saying.seq]):
                self._live.add(saying.seq)
            if (seq := known.get((saying.source_id, saying.source_seq, message.content))) is None:
                seq = profile.last_seq + len(added) + 1
                rows.append(
                    new_row(profile.id, message.model_copy(update={"seq": seq})) | {"retired": retired}
                )
                unread = not retired and (saying.unread or saying.seq in to_fold)
                added.append(saying.model_copy(update={"seq": seq, "unread": unread}))
            self._seqs[saying.seq] = seq
        if added:
            INSERT.run(connection, *rows)
            _add_sayings(connection, profile.id, added)
            change_conversation(connection, profile, last_seq=added[-1].seq)

    def _copy_edits(self, edits: Sequence[Correction]) -> bool:
        """Those that were made here too are left as they are here, even if undone. True if any was new."""
        connection, profile = self._connection, self._profile
        made_here = select(corrections.c.statement_id, corrections.c.action).filter_by(
            conversation_id=profile.id
        )
        known = set(map(tuple, connection.execute(made_here)))
        new = [each for each in edits if each.key not in known and self._has_sources(each.statement)]
        if not new:
            return False
        ids = filter(None, (each.successor_id for each in new))
        successors = filter(self._has_sources, statements_by_id(connection, self._staged_id, ids).values())
        version = profile.summary_version + 1
        connection.execute(
            insert_unless_present(statements, connection.dialect.name),
            [
                statement_row(self._renumbered(each), place) | {"conversation_id": profile.id}
                for place, each in enumerate(
                    [*(each.statement for each in new), *successors], version * POSITIONS_PER_VERSION
                )
            ],
        )
        made = [
            replace(
                each,
                through_seq=max(
                    (seq for old, seq in self._seqs.items() if old <= each.through_seq), default=0
                ),
                spared=[self._seqs[seq] for seq in each.spared if seq in self._seqs],
            )
            for each in new
        ]
        ended = [Correction("added", each.statement) for each in new if each.action != "added"]
        record(connection, profile.id, version, made, ended)
        return True

    def _has_sources(self, statement: Statement) -> bool:
        return all(seq in self._seqs for seq in statement.sources)

    def _renumbered(self, statement: Statement) -> Statement:
        return statement.model_copy(
            update={"sources": tuple(sorted(self._seqs[seq] for seq in statement.sources))}
        )
