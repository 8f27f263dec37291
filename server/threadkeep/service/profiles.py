"""Reading, correcting and folding people's profiles."""

import asyncio
from collections.abc import Iterable

from threadkeep.bodies import MAX_SEQ
from threadkeep.objects import Profile
from threadkeep.service.feeder import BRIEF_SECONDS
from threadkeep.service.folds.folder import MAX_FOLDS_UNASKED, Folder
from threadkeep.service.resources import Resources
from threadkeep.service.tasks import Tasks
from threadkeep.settings import EXTRACTIVE
from threadkeep.store.conversations.records import ConversationRecord, find_profile
from threadkeep.store.profiles import reads


class Profiles:
    def __init__(self, resources: Resources, folder: Folder) -> None:
        self._resources = resources
        self._database = resources.database
        self._feeder = resources.feeder
        self._folder = folder
        self._tasks = Tasks()
        self._catching_up: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def read(self, owner: str, user: str, version: int | None = None) -> Profile:
        await self._feeder.settle(owner, user)
        return await self._database.read(
            reads.get_profile, owner, user, version, self._resources.settings.profile
        )

    async def refresh(self, owner: str, user: str, wait_seconds: float) -> bool:
        """Reads all that is unread. False if it is still working. Raises a fold's error."""

        async def work() -> None:
            await self._feeder.catch_up(owner, user)
            if profile := await self._database.read(find_profile, owner, user):
                await self._folder.compact(profile.id, None, everything=False)

        task = self._tasks.spawn(work())
        await asyncio.wait([task], timeout=wait_seconds)
        if task.done():
            task.result()
        return task.done()

    async def catch_up(self, owner: str, users: Iterable[str]) -> None:
        """Waits briefly. The rest of a large archive is fed in the background."""
        if started := [self._start_catching_up(owner, user) for user in users]:
            await asyncio.wait(started, timeout=BRIEF_SECONDS)

    def fold_soon(self, conversation: ConversationRecord) -> None:
        """At the start of a sitting, or with one of the conversation's own folds."""

        async def work(owner: str, user: str) -> None:
            await self._feeder.settle(owner, user)
            await asyncio.wait([self._start_catching_up(owner, user)])
            if profile := await self._database.read(find_profile, owner, user):
                await self._fold(profile, MAX_SEQ)

        if conversation.user and self._feeder.is_on(conversation):
            self._tasks.spawn(work(conversation.owner, conversation.user))

    async def mend(self, conversation: ConversationRecord) -> None:
        """After a withdrawal: stops a fold that had read the words, and brings back what they replaced."""
        owner, user = conversation.owner, conversation.user
        if user and (profile := await self._database.read(find_profile, owner, user)):
            self._folder.abandon(profile.id, profile.fold_fence)
            if folding := await self._fold(profile, profile.summary_through_seq):
                await asyncio.wait([folding], timeout=BRIEF_SECONDS)

    def _start_catching_up(self, owner: str, user: str) -> asyncio.Task[None]:
        if (task := self._catching_up.get((owner, user))) is None:
            task = self._catching_up[owner, user] = self._tasks.spawn(self._feeder.catch_up(owner, user))
            task.add_done_callback(lambda _: self._catching_up.pop((owner, user)))
        return task

    async def _fold(self, profile: ConversationRecord, if_unread_through: int) -> asyncio.Task[bool] | None:
        if not await self._database.read(reads.has_unread, profile.id, if_unread_through):
            return None
        # One call to a model at a time, so that an archive runs up no bill unasked.
        is_free = self._resources.settings.summarizer == EXTRACTIVE
        return await self._folder.begin(profile.id, MAX_FOLDS_UNASKED if is_free else 1)
