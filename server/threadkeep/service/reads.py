"""With `LOG_READS`, records who read a conversation's text."""

from collections.abc import Iterable

from threadkeep.service.resources import Resources
from threadkeep.store.audit.events import Actor
from threadkeep.store.audit.reads import record_reads, unrecorded_reads


async def note_reads(resources: Resources, actor: Actor, conversation_ids: Iterable[str]) -> None:
    """Call it before the text goes out, so that a read that cannot be recorded does not happen."""
    if not resources.settings.log_reads:
        return
    # Nearly all were recorded within the hour, and those need no writer.
    if ids := await resources.database.read(unrecorded_reads, actor, set(conversation_ids)):
        await resources.database.write(record_reads, actor, ids)
