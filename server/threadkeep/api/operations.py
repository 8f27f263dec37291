"""Routes for operators: access, the event log, usage, metrics and health."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from threadkeep.api.dependencies import Filter, Limit, Reader, Services, When, Writer
from threadkeep.api.frame_schemas import frame_schemas
from threadkeep.errors import UnavailableError
from threadkeep.objects import (
    Access,
    AuditEntry,
    Event,
    ModelCheck,
    Page,
    UsageGroup,
    UsageGrouping,
    UsageTotal,
)
from threadkeep.store.audit import events, usage
from threadkeep.store.audit.overview import audit_entries
from threadkeep.store.conversations.listing import Listing

router = APIRouter(tags=["operations"])


@router.get("/api/access")
async def get_access(caller: Reader) -> Access:
    """Whose key this is, and whether it may write."""
    return Access(owner=caller.owner, key_id=caller.key_id, read_only=caller.read_only)


@router.post("/api/model/check")
async def check_model(service: Services, caller: Writer) -> ModelCheck:
    """Whether the provider takes the server's key and model. A reply is tried only if in doubt."""
    return await service.model_checker.check(caller.owner)


@router.get("/api/events")
async def list_events(
    service: Services,
    caller: Reader,
    conversation_id: Filter = None,
    after: Annotated[int, Query(ge=0, le=2**62)] = 0,
    limit: Limit = 100,
) -> Page[Event]:
    """Who did what and when, oldest first. Events hold no conversation text, and outlive the conversation."""
    return await service.database.read(events.list_events, caller.owner, conversation_id, after, limit)


@router.get("/api/usage")
async def get_usage(
    service: Services,
    caller: Reader,
    conversation_id: Filter = None,
    user: Filter = None,
    since: When = None,
    until: When = None,
    group_by: Annotated[list[UsageGrouping] | None, Query()] = None,
) -> Page[UsageTotal] | Page[UsageGroup]:
    """Calls and tokens, failed calls included: by model and purpose, or by each `group_by` that is given."""
    wanted = usage.UsageFilter(caller.owner, conversation_id, user, since, until)
    if group_by:
        return Page[UsageGroup](data=await service.database.read(usage.usage_groups, wanted, group_by))
    return Page[UsageTotal](data=await service.database.read(usage.usage_totals, wanted))


@router.get("/api/audit")
async def list_audit_entries(
    service: Services,
    caller: Reader,
    user: Filter = None,
    since: When = None,
    flagged: bool = False,
    after: Filter = None,
    limit: Limit = 100,
) -> Page[AuditEntry]:
    """What may be wrong with each summary, last active first. `flagged` leaves out those with nothing."""
    wanted = Listing(caller.owner, user, since=since)
    return await service.database.read(audit_entries, wanted, flagged=flagged, after=after, limit=limit)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(_: Reader) -> Response:
    """This process's Prometheus metrics. Any key may read them."""
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/frames.json")
async def get_frame_schemas() -> dict[str, Any]:
    """The socket's frames as JSON Schema. `$defs` holds `ClientFrame` and `ServerFrame`."""
    return frame_schemas()


@router.get("/healthz")
async def get_health(service: Services) -> dict[str, str]:
    """200 while turns can be served, which takes a database that can be written to."""
    if service.runner.is_stopping:
        raise UnavailableError("The server is stopping.")
    await service.health.check()
    return {"status": "ok"}
