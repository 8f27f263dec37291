"""What erasing a message would take, found by the erasure's own tracing. It writes nothing."""

from sqlalchemy import Connection, select

from threadkeep.context.ranges import runs
from threadkeep.objects import ErasurePreview
from threadkeep.store.conversations import erasure
from threadkeep.store.conversations.messages import get_message
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.conversations.taints import Taint, tainted_receipts
from threadkeep.store.db.schema import messages
from threadkeep.store.profiles.withdrawing import would_be_erased
from threadkeep.store.reports.records import reports_that_read
from threadkeep.store.summaries.erasing import tainted_versions
from threadkeep.store.summaries.versions import current_statements


def preview_erasure(connection: Connection, id: str, owner: str, seq: int) -> ErasurePreview:
    conversation = get_conversation(connection, id, owner)
    if get_message(connection, id, seq).status == "erased":
        return ErasurePreview()
    listed = [message.seq for message in erasure.messages_to_erase(connection, id, [seq])]
    seqs = set(listed)
    versions = tainted_versions(connection, id, seqs, set())
    turns = set(connection.scalars(select(messages.c.seq).where(erasure.turns_with_extras(id, listed))))
    receipts = tainted_receipts(connection, Taint(id, seqs, versions, turns, own_from=listed[0]))
    held = current_statements(connection, conversation)
    return ErasurePreview(
        messages=listed,
        summary_versions=len(versions),
        refolds=conversation.summary_version in versions,
        statements=[each for each in held if not seqs.isdisjoint(each.sources)],
        profile_statements=len(would_be_erased(connection, conversation, runs(listed))),
        receipts=len(receipts),
        reports=len(reports_that_read(connection, id, seqs)),
        title=conversation.title_seq in seqs,
    )
