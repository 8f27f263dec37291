"""Passes what people say of themselves to their profiles, in the background. It calls no model."""

import asyncio
from contextlib import suppress

from threadkeep.errors import NotFoundError
from threadkeep.memory.profile.picking import pick_sayings
from threadkeep.service.tasks import Tasks
from threadkeep.settings import Settings
from threadkeep.store.conversations.records import ConversationRecord
from threadkeep.store.db.database import Database
from threadkeep.store.profiles import feeding
from threadkeep.store.profiles.reads import Known, read_known

# A new message is fed in milliseconds. Only an archive takes longer, and nothing waits for that.
BRIEF_SECONDS = 1.0


class Feeder:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._default = settings.profile
        self._tasks = Tasks()
        self._running: dict[asyncio.Task[None], ConversationRecord] = {}

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def is_on(self, conversation: ConversationRecord) -> bool:
        switch = (conversation.settings or {}).get("profile", self._default)
        return switch == "on" and conversation.user is not None and not conversation.isolated

    def notice(self, conversation: ConversationRecord) -> None:
        """The conversation has new messages, or may have begun to feed the profile."""
        if self.is_on(conversation):
            task = self._tasks.spawn(self._feed_the_news(conversation.id))
            self._running[task] = conversation
            task.add_done_callback(self._running.pop)

    async def known_to(self, reader: ConversationRecord) -> Known | None:
        if not self.is_on(reader):
            return None
        await self.settle(reader.owner, reader.user, reader.id)
        return await self._database.read(read_known, reader)

    async def settle(self, owner: str, user: str | None, except_id: str | None = None) -> None:
        """Lets what the person has just said arrive."""
        if running := [
            task
            for task, source in self._running.items()
            if (source.owner, source.user) == (owner, user) and source.id != except_id
        ]:
            await asyncio.wait(running, timeout=BRIEF_SECONDS)

    async def catch_up(self, owner: str, user: str) -> None:
        """Reads what was imported, said before the profile was turned on, or cut short by a crash."""
        for conversation_id in await self._database.read(
            feeding.conversations_behind, owner, user, self._default
        ):
            await self._feed(conversation_id)

    async def _feed_the_news(self, conversation_id: str) -> None:
        """Other conversations' turns wait for this, so more than a page is left to a task of its own."""
        if not await self._feed(conversation_id, unless_long=True):
            self._tasks.spawn(self._feed(conversation_id))

    async def _feed(self, conversation_id: str, *, unless_long: bool = False) -> bool:
        """Whether nothing is left."""
        with suppress(NotFoundError):
            while True:
                unfed = await self._database.read(feeding.read_unfed, conversation_id)
                source = unfed.conversation
                if not self.is_on(source) or source.fed_seq >= source.last_seq:
                    break
                if unless_long and unfed.through_seq < source.last_seq:
                    return False
                picked = await asyncio.to_thread(
                    pick_sayings, unfed.messages, source.system, source.role_play_seq, unfed.around
                )
                await self._database.write(feeding.store_sayings, unfed, *picked)
        return True
