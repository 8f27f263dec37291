"""Routes for what is known about a person."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from threadkeep.api.dependencies import ModelUser, Reader, SeqCursor, Services, Writer
from threadkeep.bodies import Label, ProfileEdit, Refresh
from threadkeep.objects import Profile
from threadkeep.service.reads import note_reads

router = APIRouter(prefix="/api/profile", tags=["people"])
User = Annotated[Label, Query()]


@router.get("")
async def get_profile(service: Services, caller: Reader, user: User, version: SeqCursor = None) -> Profile:
    """The latest version, unless one is named. Version 0 if nothing is known yet."""
    return await _shown(service, caller, await service.profiles.read(caller.owner, user, version))


@router.post("", status_code=201)
async def edit_profile(service: Services, caller: Writer, user: User, body: ProfileEdit) -> Profile:
    """As an edit of a summary. What a person writes is locked."""
    return await service.conversations.edit_profile(user, caller, body)


@router.post("/refresh", responses={202: {"model": Profile, "description": "Still working"}})
async def refresh_profile(
    service: Services, caller: ModelUser, user: User, response: Response, body: Refresh | None = None
) -> Profile:
    """Reads all that is unread, in every conversation that feeds it."""
    await service.check_may_spend(caller.owner, user)
    is_done = await service.profiles.refresh(caller.owner, user, (body or Refresh()).wait_seconds)
    response.status_code = 200 if is_done else 202
    return await _shown(service, caller, await service.profiles.read(caller.owner, user))


async def _shown(service: Services, caller: Reader, profile: Profile) -> Profile:
    sources = (source.conversation_id for each in profile.statements for source in each.sources)
    await note_reads(service, caller, sources)
    return profile
