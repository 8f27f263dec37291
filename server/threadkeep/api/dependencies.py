"""What routes ask for: the service, a caller with enough rights, and checked parameters."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from fastapi.security import HTTPBearer
from pydantic import AfterValidator
from starlette.requests import HTTPConnection

from threadkeep.api.gate import Gate
from threadkeep.api.parameters import refuse_misspelt_filters
from threadkeep.bodies import MAX_SEQ, Label, Moment
from threadkeep.errors import ForbiddenError, UnavailableError, no_such_conversation
from threadkeep.objects import storable
from threadkeep.service.assembly import Service
from threadkeep.service.reads import note_reads
from threadkeep.store.conversations.keys import Caller

CONVERSATION = "/api/conversations/{id}"
_POSTS_THAT_READ = ("/context", "/ask", "/fork", "/compact", "/reports")

# Only describes the header in the OpenAPI document. The gate reads it.
_BEARER = HTTPBearer(auto_error=False, description="Needed once a key has been made.")


async def service_of(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


def gate_of(connection: HTTPConnection) -> Gate:
    gate: Gate = connection.app.state.gate
    return gate


def check_may_write(caller: Caller) -> None:
    if caller.read_only:
        raise ForbiddenError("This key is read-only: it changes nothing and calls no model.")


async def check_may_call_a_model(connection: HTTPConnection, caller: Caller) -> None:
    check_may_write(caller)
    await gate_of(connection).count_turn(caller)


def check_ticket_opens(caller: Caller, conversation_id: str) -> None:
    if caller.ticket_for not in (None, conversation_id):
        raise no_such_conversation()


async def _anyone(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Caller:
    """Every data route comes through here, so none can forget these two steps."""
    caller: Caller = request.state.caller
    refuse_misspelt_filters(request)
    is_a_read = request.method == "GET" or request.scope["path"].endswith(_POSTS_THAT_READ)
    if is_a_read and (id := request.path_params.get("id")) and caller.ticket_for in (None, id):
        try:
            await note_reads(await service_of(request), caller, [storable(id)])
        except UnavailableError:
            # An export must work on a full disk, and then leaves a log line of its own.
            if not request.scope["route"].path.endswith("/export"):
                raise
    return caller


async def _reader(caller: Annotated[Caller, Depends(_anyone)]) -> Caller:
    if caller.ticket_for:
        raise ForbiddenError("A ticket only opens its conversation's socket and lists its messages.")
    return caller


async def _writer(caller: Annotated[Caller, Depends(_reader)]) -> Caller:
    check_may_write(caller)
    return caller


async def _model_user(request: Request, caller: Annotated[Caller, Depends(_reader)]) -> Caller:
    await check_may_call_a_model(request, caller)
    return caller


Services = Annotated[Service, Depends(service_of)]
ReaderOrTicket = Annotated[Caller, Depends(_anyone)]
Reader = Annotated[Caller, Depends(_reader)]
Writer = Annotated[Caller, Depends(_writer)]
ModelUser = Annotated[Caller, Depends(_model_user)]
"""A writer whose request counts towards the rate limit."""

PathId = Annotated[str, AfterValidator(storable)]
ConversationId = Annotated[PathId, Path(alias="id")]
PathSeq = Annotated[int, Path(ge=0, le=MAX_SEQ)]
Filter = Annotated[Label | None, Query()]
When = Annotated[Moment | None, Query()]
SeqCursor = Annotated[int | None, Query(ge=0, le=MAX_SEQ)]
Limit = Annotated[int, Query(ge=1, le=1000)]
