"""Marks a reply that was asked for by a resent history, so that the client's next one finds it."""

import asyncio
from dataclasses import replace
from itertools import groupby

from threadkeep.bodies import NewMessage
from threadkeep.context import marking
from threadkeep.context.matching import ENOUGH
from threadkeep.objects import Message
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.database import Database
from threadkeep.store.turns import marks
from threadkeep.store.turns.submission import Resent

_MOST_JOINED = 500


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


async def with_pieces_joined(database: Database, owner: str, resent: Resent) -> Resent:
    """A client may keep a continued reply as several messages. They are one if the whole has a mark."""
    groups = [(is_prose, list(group)) for is_prose, group in groupby(resent.history, _is_prose)]
    in_pieces = [n for n, (is_prose, group) in enumerate(groups) if is_prose and len(group) > 1]
    wholes = {n: "".join(each.content for each in groups[n][1]) for n in in_pieces[-_MOST_JOINED:]}
    if not wholes:
        return resent
    wanted = {n: marking.reply_mark(owner, resent.user, text) for n, text in wholes.items()}
    known = await database.read(marks.replies_stored, list(wanted.values()))
    history: list[NewMessage] = []
    for n, (_, group) in enumerate(groups):
        history += [group[0].model_copy(update={"content": wholes[n]})] if wanted.get(n) in known else group
    return replace(resent, history=history)


def _is_prose(message: NewMessage) -> bool:
    return message.role == "assistant" and not message.tool_calls
