"""Erasing a conversation or parts of one, with all that was made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from threadkeep.bodies import MAX_SEQ
from threadkeep.context.pictures import ids_in
from threadkeep.context.ranges import runs
from threadkeep.errors import NotFoundError
from threadkeep.objects import Message
from threadkeep.store.audit.events import Actor, record_event
from threadkeep.store.conversations import staging
from threadkeep.store.conversations.fields import FIELDS, OPTIONS, STEPS, SYSTEM, TITLE, Cut, make_cut
from threadkeep.store.conversations.images import (
    no_such_image,
    remove_images,
    remove_unless_in_use,
    take_off_messages,
)
from threadkeep.store.conversations.messages import IS_THE_MESSAGE, digest_of, find_messages, get_message
from threadkeep.store.conversations.records import (
    ConversationRecord,
    change_conversation,
    conversation_ids,
    lock_conversation,
    lock_row,
    revise,
)
from threadkeep.store.conversations.sealed_keys import sealed
from threadkeep.store.conversations.taints import Taint, follow
from threadkeep.store.db.dialects import literals
from threadkeep.store.db.schema import (
    documents,
    images,
    intervals,
    messages,
    reports,
    sayings,
)
from threadkeep.store.db.scrubbing import owe_scrub
from threadkeep.store.profiles.withdrawing import Withdrawn, take_out, withdraw
from threadkeep.store.reports.records import erase_reports
from threadkeep.store.search import indexing
from threadkeep.store.summaries.corrections import delete_unused_statements, texts_of
from threadkeep.store.summaries.erasing import erase_versions, remove_versions
from threadkeep.store.summaries.folds import revoke_fold
from threadkeep.store.summaries.versions import statement_ids_by_version
from threadkeep.store.turns import marks
from threadkeep.store.turns.answers import drop_answers
from threadkeep.store.turns.groups import with_their_beginnings, with_their_groups
from threadkeep.store.turns.replies import cancel_now
from threadkeep.store.turns.systems import lasting_system
from threadkeep.store.turns.vendor_states import drop_states
from threadkeep.text.tokens import TokenCounter


@dataclass
class Parts:
    """What to erase from one conversation."""

    seqs: list[int] = field(default_factory=list)
    statement_ids: list[str] = field(default_factory=list)
    document_ids: list[str] = field(default_factory=list)
    report_ids: list[str] = field(default_factory=list)
    cuts: list[Cut] = field(default_factory=list)
    reasoning: bool = False
    """Every erasure drops the vendors' state. This asks for one that does no more."""

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass
class Erased:
    cancelled: list[tuple[str, int]] = field(default_factory=list)
    """The replies that it ended, in any conversation."""
    needs_folding: bool = False
    fold_fence: int = 0
    """Folds that hold an older fence were revoked."""
    counts: dict[str, int] = field(default_factory=dict)
    """For its Event."""


def erase_message(
    connection: Connection, conversation_id: str, actor: Actor, seq: int, count: TokenCounter
) -> Erased:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    if get_message(connection, conversation_id, seq).status == "erased":
        return Erased()
    lasting = lasting_system(connection, conversation)
    erased = erase_parts(connection, conversation, Parts(seqs=[seq]), count)
    # Only the erased turn may have told which part of the system prompt was its own.
    if lasting != conversation.system and lasting != lasting_system(connection, conversation):
        revise(connection, conversation, lasting, conversation.settings)
    record_event(connection, actor, "erase", conversation_id, seq=seq, **erased.counts)
    return erased


def erase_parts(
    connection: Connection, conversation: ConversationRecord, parts: Parts, count: TokenCounter
) -> Erased:
    """From a locked conversation, with the summary versions and the receipts that drew on them."""
    _begin(connection, conversation)
    if conversation.is_profile:
        withdrawn = take_out(connection, conversation, parts.seqs, set(parts.statement_ids), "erase")
        for each in parts.cuts:
            make_cut(connection, conversation.id, each)
        return Erased(_erase_from_profile(connection, withdrawn), fold_fence=conversation.fold_fence)

    id = conversation.id
    said = messages_to_erase(connection, id, parts.seqs)
    seqs = {message.seq for message in said}
    # Replies are ended first: one that is storing its receipt just now is waited for, and so is seen below.
    cancelled = [(id, each) for each in cancel_now(connection, id, _may_have_read(said, parts))]

    cut = [each for each in parts.cuts if make_cut(connection, id, each)]
    revisions = {each.row for each in cut if each.field == SYSTEM.name}
    turns = {each.row for each in cut if each.field == OPTIONS.name}
    turns |= {each.row for each in parts.cuts if each.field == STEPS.name}
    turns |= _blank_messages(connection, conversation, said)
    remove_unless_in_use(connection, id, ids_in([image for each in said for image in each.images]))
    for document_id in parts.document_ids:
        _remove_document(connection, conversation, document_id)
    erase_reports(connection, id, seqs, parts.document_ids, parts.report_ids)
    change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    if conversation.title_seq in seqs or any(each.field == TITLE.name for each in cut):
        change_conversation(connection, conversation, title=None, title_seq=None)

    was_folding = conversation.is_folding
    revoke_fold(connection, conversation)
    tainted, lost_summary = erase_versions(connection, conversation, said, set(parts.statement_ids), count)
    is_in_any = revisions or parts.statement_ids or parts.document_ids
    own_from = 0 if is_in_any else min(seqs | turns, default=MAX_SEQ)
    taint = Taint(id, seqs, tainted, turns, revisions, set(parts.document_ids), own_from=own_from)
    cancelled += follow(connection, conversation, taint)
    drop_answers(connection, id)
    drop_states(connection, [id])
    for first, last in runs(sorted(seqs)):
        cancelled += _erase_from_profile(connection, withdraw(connection, conversation, first, last, "erase"))
    counts = {"versions_removed": len(tainted), "receipts_erased": taint.receipts_erased}
    return Erased(cancelled, lost_summary or was_folding, conversation.fold_fence, counts)


def messages_to_erase(connection: Connection, conversation_id: str, seqs: list[int]) -> list[Message]:
    wanted = with_their_groups(
        connection, conversation_id, with_their_beginnings(connection, conversation_id, seqs)
    )
    return find_messages(
        connection, conversation_id, messages.c.seq.in_(wanted), messages.c.status != "erased"
    )


def turns_with_extras(conversation_id: str, seqs: Sequence[int]) -> ColumnElement[bool]:
    """True of the replies that lose their turn's instructions and passages. `seqs` ascend."""
    return _of_turns(conversation_id, seqs) & messages.c.extras.is_not(None)


def _of_turns(conversation_id: str, seqs: Sequence[int]) -> ColumnElement[bool]:
    return and_(
        messages.c.conversation_id == conversation_id,
        messages.c.seq >= seqs[0],
        messages.c.seq.in_(seqs) | messages.c.reply_to.in_(seqs),
    )


def erase_document(connection: Connection, conversation_id: str, actor: Actor, document_id: str) -> Erased:
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    if not _remove_document(connection, conversation, document_id):
        raise NotFoundError("This conversation has no such document.")
    _begin(connection, conversation)
    erase_reports(connection, conversation_id, document_ids=[document_id])
    cancelled = follow(
        connection, conversation, Taint(conversation_id, document_ids={document_id}, own_from=0)
    )
    drop_answers(connection, conversation_id)
    record_event(connection, actor, "delete_document", conversation_id, document_id=document_id)
    return Erased(cancelled)


def erase_image(connection: Connection, conversation_id: str, actor: Actor, image_id: str) -> Erased:
    """The summary stays, since a fold saw only its marker."""
    conversation = lock_conversation(connection, conversation_id, actor.owner)
    cancelled = []
    if seqs := take_off_messages(connection, conversation_id, image_id):
        is_reading = (messages.c.status == "streaming") & (messages.c.seq > seqs[0])
        cancelled = [(conversation_id, seq) for seq in cancel_now(connection, conversation_id, is_reading)]
        change_conversation(connection, conversation, epoch=conversation.epoch + 1)
    if not remove_images(connection, conversation_id, images.c.id == image_id):
        raise no_such_image()
    _begin(connection, conversation)
    cancelled += follow(connection, conversation, Taint(conversation_id, image_ids={image_id}, own_from=0))
    drop_answers(connection, conversation_id)
    record_event(connection, actor, "delete_image", conversation_id, image_id=image_id)
    return Erased(cancelled)


def erase_conversation(connection: Connection, conversation_id: str, actor: Actor | None) -> Erased:
    """With no actor, the operator asked for it from the command line."""
    conversation = lock_conversation(connection, conversation_id, actor.owner if actor else None)
    cancelled = [(conversation_id, seq) for seq in cancel_now(connection, conversation_id)]
    withdrawn = withdraw(connection, conversation, 1, conversation.last_seq, "erase")
    cancelled += _erase_from_profile(connection, withdrawn)
    _begin(connection, conversation)
    # A report that is running reads on for as long as it has its row.
    connection.execute(reports.delete().filter_by(conversation_id=conversation_id))
    staging.discard(connection, conversation_id)
    cancelled += follow(connection, conversation, Taint(conversation_id, is_whole=True))
    drop_answers(connection, conversation_id)
    record_event(
        connection,
        actor or Actor(conversation.owner),
        "delete",
        conversation_id,
        messages=conversation.last_seq,
    )
    return Erased(cancelled)


def erase_unless_added_to(connection: Connection, conversation_id: str, actor: Actor, last_seq: int) -> bool:
    """Someone else may have found the conversation, and been told that their message is stored."""
    if lock_conversation(connection, conversation_id, actor.owner).last_seq != last_seq:
        return False
    erase_conversation(connection, conversation_id, actor)
    return True


def erase_if_idle(
    connection: Connection, conversation_id: str, actor: Actor | None, idle_since: datetime | None
) -> Erased | None:
    """None if it is gone, or its user has come back, since it was picked for deletion."""
    lock_row(connection, conversation_id)
    if conversation_ids(connection, id=conversation_id, idle_since=idle_since, is_profile=None):
        return erase_conversation(connection, conversation_id, actor)
    return None


def _begin(connection: Connection, conversation: ConversationRecord) -> None:
    owe_scrub(connection)
    staging.abandon_copies(connection, conversation)


def _erase_from_profile(connection: Connection, withdrawn: Withdrawn | None) -> list[tuple[str, int]]:
    """Returns the replies that it ended."""
    if withdrawn is None:
        return []
    profile_id, seqs = withdrawn.profile.id, set(withdrawn.seqs)
    said = texts_of(connection, profile_id, seqs)
    for table in (messages, sayings):
        connection.execute(
            table.delete().where(table.c.conversation_id == profile_id, table.c.seq.in_(literals(seqs)))
        )
    tainted = {
        row.version
        for row, held in statement_ids_by_version(connection, profile_id)
        if not held.isdisjoint(withdrawn.statement_ids)
    }
    if gone := [{"gone": id} for id in withdrawn.statement_ids]:
        # One that a single fold both wrote and dropped is in no version.
        its_own = {"conversation_id": profile_id, "statement_id": bindparam("gone")}
        connection.execute(intervals.delete().filter_by(**its_own), gone)
        remove_versions(connection, profile_id, tainted)
    delete_unused_statements(connection, profile_id, "\n".join(said.values()))
    ended = follow(connection, withdrawn.profile, Taint(profile_id, seqs, tainted))
    drop_answers(connection, profile_id)
    return ended


def _may_have_read(said: Sequence[Message], parts: Parts) -> ColumnElement[bool]:
    """True of the open replies that must end."""
    seqs = [message.seq for message in said]
    is_in_any_prompt = (
        parts.statement_ids or parts.reasoning or any(each.field == SYSTEM.name for each in parts.cuts)
    )
    first_live = (
        0 if is_in_any_prompt else min((each.seq for each in said if not each.retired), default=MAX_SEQ)
    )
    with_cuts = [each.row for each in parts.cuts if FIELDS[each.field].column.table is messages]
    is_reading = (messages.c.status == "streaming") & (
        (messages.c.seq > first_live) | messages.c.seq.in_(with_cuts)
    )
    # Without its schema, a queued reply would be `complete` and not valid.
    ended = seqs + [each.row for each in parts.cuts if OPTIONS.loses_schema(each)]
    return messages.c.seq.in_(ended) | messages.c.reply_to.in_(seqs) | is_reading


def _blank_messages(
    connection: Connection, conversation: ConversationRecord, said: Sequence[Message]
) -> set[int]:
    """Returns the replies that lost their turn's instructions and passages."""
    if not said:
        return set()
    seqs = [message.seq for message in said]
    had_extras = connection.scalars(
        messages.update()
        .where(turns_with_extras(conversation.id, seqs))
        .values(extras=None)
        .returning(messages.c.seq)
    ).all()
    indexing.forget_messages(connection, conversation, runs(seqs))
    for seq in seqs:
        marks.forget_marks_of(connection, conversation, seq)
    keys = dict(
        connection.execute(
            select(messages.c.seq, messages.c.key).where(_of_turns(conversation.id, seqs))
        ).all()
    )
    blank = {"content": "", "name": None, "status": "erased", "pinned": False, "error": None}
    cleared = {
        "conversation": conversation.id,
        "metadata": None,
        "tokens": None,
        "tokenizer": None,
        "images": None,
    }
    blank |= {"tool_calls": None, "tool_call_id": None, "is_error": False}
    connection.execute(
        messages.update().where(IS_THE_MESSAGE),
        [
            blank
            | cleared
            | {"key": (key := keys[each.seq]) and sealed(key)}
            | {"at": each.seq, "digest": digest_of(each.model_copy(update=blank | {"images": []}))}
            for each in said
        ],
    )
    return set(had_extras)


def _remove_document(connection: Connection, conversation: ConversationRecord, document_id: str) -> bool:
    """Its passages are left to `follow`."""
    indexing.forget_document(connection, conversation, document_id)
    this_one = documents.delete().filter_by(conversation_id=conversation.id, id=document_id)
    return connection.execute(this_one).rowcount > 0
