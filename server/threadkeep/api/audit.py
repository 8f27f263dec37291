"""Routes for auditing."""

from functools import partial

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from threadkeep.api.dependencies import CONVERSATION, ConversationId, Reader, Services
from threadkeep.api.downloads import download
from threadkeep.formats.audit import write_report

router = APIRouter(tags=["audit"])


@router.get(
    f"{CONVERSATION}/audit", response_class=StreamingResponse, responses={200: {"content": {"text/html": {}}}}
)
async def get_audit_report(
    service: Services, caller: Reader, conversation_id: ConversationId
) -> StreamingResponse:
    """One HTML file, with no script: the summary's history beside its sources, and the result of `verify`."""
    write = partial(write_report, service.database, conversation_id, caller.owner)
    return await download(write, "text/html", f"{conversation_id}-audit.html")
