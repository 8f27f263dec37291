"""Routes for reports."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response

from threadkeep.api.dependencies import (
    CONVERSATION,
    ConversationId,
    Filter,
    Limit,
    ModelUser,
    PathId,
    Reader,
    Services,
    Writer,
)
from threadkeep.bodies import NewReport
from threadkeep.formats.report import ReportFormat, report_file
from threadkeep.objects import Page, Report, ReportTemplate
from threadkeep.store.reports import records

router = APIRouter(tags=["reports"])

_REPORTS = f"{CONVERSATION}/reports"
_FILE_TYPES = {"markdown": ("text/markdown", "md"), "html": ("text/html", "html")}


@router.get("/api/report-templates")
async def list_report_templates(service: Services, _: Reader) -> Page[ReportTemplate]:
    """The built-in ones, and those in the `reports` folder of `TEMPLATES_DIR`."""
    return Page(data=service.reporter.templates.list())


@router.post(_REPORTS, status_code=201, responses={202: {"model": Report, "description": "Still running"}})
async def create_report(
    service: Services, caller: ModelUser, conversation_id: ConversationId, body: NewReport, response: Response
) -> Report:
    """Reads everything, and checks each quote. The `key` of a failed report tries it again."""
    report_id = await service.reporter.begin(conversation_id, caller, body)
    report = await service.reporter.wait(conversation_id, report_id, body.wait_seconds)
    response.status_code = 202 if report.status == "running" else 201
    return report


@router.get(_REPORTS)
async def list_reports(
    service: Services,
    caller: Reader,
    conversation_id: ConversationId,
    after: Filter = None,
    limit: Limit = 100,
) -> Page[Report]:
    """Oldest first."""
    return await service.database.read(records.list_reports, conversation_id, caller.owner, after, limit)


@router.get(
    f"{_REPORTS}/{{report_id}}",
    response_model=Report,
    responses={200: {"content": {"text/markdown": {}, "text/html": {}}}},
)
async def get_report(
    service: Services,
    caller: Reader,
    conversation_id: ConversationId,
    report_id: PathId,
    format: Literal["json", ReportFormat] = "json",
) -> Report | Response:
    """`markdown` and `html` give a file to hand on."""
    if format == "json":
        return await service.database.read(records.get_report, conversation_id, caller.owner, report_id)
    text = await asyncio.to_thread(
        report_file, service.database, conversation_id, caller.owner, report_id, format
    )
    media_type, suffix = _FILE_TYPES[format]
    headers = {"Content-Disposition": f'attachment; filename="{report_id}.{suffix}"'}
    return Response(text, media_type=media_type, headers=headers)


@router.delete(f"{_REPORTS}/{{report_id}}", status_code=204)
async def delete_report(
    service: Services, caller: Writer, conversation_id: ConversationId, report_id: PathId
) -> None:
    """Stops it, if it is running."""
    await service.undoing.delete_report(conversation_id, caller, report_id)
