"""Routes across conversations: who is known, where something was said, and forgetting it."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import AfterValidator

from threadkeep.api.dependencies import Filter, Limit, Reader, Services, Writer
from threadkeep.bodies import Forget, Label
from threadkeep.objects import Forgotten, Hit, Page, User, storable
from threadkeep.service.reads import note_reads
from threadkeep.store.conversations import users
from threadkeep.store.search.hits import Scope

router = APIRouter(tags=["people"])

# Longer than a `Filter`, since it holds a user's name.
UserCursor = Annotated[Annotated[str, AfterValidator(storable)] | None, Query()]


@router.get("/api/users")
async def list_users(
    service: Services, caller: Reader, after: UserCursor = None, limit: Limit = 100
) -> Page[User]:
    """Each `user` of the owner's conversations, last active first."""
    return await service.database.read(users.list_users, caller.owner, after=after, limit=limit)


@router.get("/api/search")
async def search(
    service: Services,
    caller: Reader,
    q: Annotated[Label, Query()],
    user: Filter = None,
    conversation_id: Filter = None,
    retired: bool = False,
    after: Filter = None,
    limit: Limit = 100,
) -> Page[Hit]:
    """The messages with every word of `q`, best first. Part of a title or a name finds its conversation."""
    scope = Scope(caller.owner, user, conversation_id, retired)
    found = await service.conversations.search(scope, q, after=after, limit=limit)
    await note_reads(service, caller, (hit.conversation_id for hit in found.data))
    return found


@router.post("/api/forget")
async def forget(service: Services, caller: Writer, body: Forget) -> Forgotten:
    """Shows every place that holds a phrase. Only `confirm: true` erases them."""
    found = await service.undoing.forgetter.forget(caller, body)
    await note_reads(service, caller, (hit.conversation_id for hit in found.messages))
    return found
