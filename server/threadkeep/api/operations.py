"""Routes for operators: the event log, usage, metrics and health."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from threadkeep.api.dependencies import Filter, Limit, Reader, Services
from threadkeep.api.frame_schemas import frame_schemas
from threadkeep.bodies import Moment
from threadkeep.errors import UnavailableError
from threadkeep.objects import Event, Page, UsageTotal
from threadkeep.store.audit import events, usage
from threadkeep.store.conversations import keys

router = APIRouter(tags=["operations"])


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
    since: Annotated[Moment | None, Query()] = None,
) -> Page[UsageTotal]:
    """Calls and tokens by model and purpose, failed calls included."""
    return Page(
        data=await service.database.read(usage.usage_totals, caller.owner, conversation_id, user, since)
    )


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
    """200 while turns can be served."""
    if service.runner.is_stopping:
        raise UnavailableError("The server is stopping.")
    await service.database.read(keys.any_key_was_made)
    return {"status": "ok"}
