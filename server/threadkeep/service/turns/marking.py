"""Marks a reply that was asked for by a resent history, so that the client's next one finds it."""

import asyncio

from threadkeep.context import marking
from threadkeep.context.matching import ENOUGH
from threadkeep.objects import Message
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.database import Database
from threadkeep.store.turns import marks
from threadkeep.store.turns.submission import Resent


async def mark_reply(
    database: Database, conversation: ConversationRecord, reply: Message, resent: Resent
) -> None:
    said, whose = resent.said_with(reply.content, reply.tool_calls), (conversation.owner, conversation.user)
    # A named conversation is not offered to strangers who merely open it the same way.
    is_findable = conversation.user or not resent.name or len(said) >= ENOUGH or reply.tool_calls
    if not (is_findable and (reply.content or reply.tool_calls)):
        return
    chained = (
        await asyncio.to_thread(marking.marks, *whose, said)
        if resent.is_long
        else marking.marks(*whose, said)
    )
    # A client that gave the beginning may keep only the rest.
    texts = () if reply.tool_calls else {reply.content, reply.content.removeprefix(resent.begun)}
    alone = {marking.reply_mark(*whose, text) for text in texts}
    await database.write(marks.mark_reply, conversation.id, reply.seq, chained.get(len(said) - 1), alone)
