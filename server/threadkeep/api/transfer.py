"""Routes for import and export."""

import asyncio
from collections.abc import AsyncGenerator, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from threadkeep.api.dependencies import CONVERSATION, ConversationId, Reader, Services, Writer
from threadkeep.api.downloads import download
from threadkeep.api.sse import Event, event_stream
from threadkeep.api.uploads import Upload, describe_form, receive_upload
from threadkeep.bodies import Label
from threadkeep.errors import ConflictError
from threadkeep.formats.exporting import ExportFormat, write_export, write_person
from threadkeep.formats.importing import Importer
from threadkeep.formats.reading import MAX_IMPORT_BYTES, FileReader
from threadkeep.frames import ErrorFrame
from threadkeep.objects import Imported
from threadkeep.service.assembly import Service
from threadkeep.store.audit.events import Actor

router = APIRouter(tags=["import and export"])

_FIELDS = {
    "assistant": "In a transcript, a speaker who takes the assistant's part. May be repeated.",
    "encoding": "Of a text file. By default, detected.",
    "timezone": "For times that name no zone. By default, the server's.",
    "date_order": "`dmy`, `mdy` or `ymd`, for a file whose own dates do not settle it.",
    "user": "The `user` of the new conversations.",
    "dry_run": "`true` stores nothing, and answers 200 with a `preview`.",
}
_ZIP = "application/zip"
_FILE_TYPES = {"json": ("application/json", "json"), "markdown": ("text/markdown; charset=utf-8", "md")}
_PROGRESS_SECONDS = 0.25


@router.post(
    "/api/import",
    status_code=201,
    response_model=Imported,
    responses={200: {"model": Imported, "content": {"text/event-stream": {}}}},
    openapi_extra=describe_form(**_FIELDS),
)
async def import_file(
    service: Services, caller: Writer, request: Request, response: Response, dry_run: bool = False
) -> Imported | Response:
    """Calls no model. Importing the same file again adds nothing.

    With `Accept: text/event-stream`, tells its progress, and stops if the connection closes.
    """
    async with AsyncExitStack() as stack:
        upload = await stack.enter_async_context(receive_upload(request, MAX_IMPORT_BYTES, *_FIELDS))
        job = _Import(service, caller, upload, dry_run or upload.flag("dry_run"))
        work = job.run(stack.pop_all())
    if "text/event-stream" in request.headers.get("accept", ""):
        return event_stream(
            request,
            job.events(work),
            lambda each: Event(each.model_dump_json()),
            lambda error: ErrorFrame(code=error.code, message=error.message),
        )
    response.status_code = 200 if job.is_dry_run else 201
    return await work


class _Progress(BaseModel):
    type: Literal["progress"] = "progress"
    done: int = 0
    total: int = 0


class _Done(Imported):
    type: Literal["imported"] = "imported"


class _Import:
    def __init__(self, service: Service, caller: Actor, upload: Upload, is_dry_run: bool) -> None:
        self.is_dry_run = is_dry_run
        self._service, self._owner, self._upload = service, caller.owner, upload
        self._progress = _Progress()
        self._is_wanted = True
        reader = FileReader(
            upload.fields["assistant"],
            upload.field("encoding"),
            upload.field("timezone") or service.settings.timezone,
            upload.field("date_order"),
            self._note,
        )
        self._importer = Importer(service.database, caller, reader, upload.field("user"))

    async def run(self, holding_upload: AsyncExitStack) -> Imported:
        importer, file, name = self._importer, self._upload.file, self._upload.name
        run_job = self._service.database.run_job
        async with holding_upload:
            if self.is_dry_run:
                return await run_job(lambda _: importer.preview(file, name))
            try:
                await run_job(lambda _: list(importer.run(file, name)))
            finally:
                # Also for what came before a fault.
                self._service.recall.index_soon(importer.unindexed)
                users = {each.user for each in importer.outcome.data if each.user}
                await self._service.profiles.catch_up(self._owner, users)
        return importer.outcome

    async def events(self, work: Coroutine[Any, Any, Imported]) -> AsyncGenerator[BaseModel, None]:
        # A task, so that the file stays open until the thread has seen that nobody waits.
        task = asyncio.create_task(work)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            while not task.done():
                yield self._progress
                await asyncio.wait([task], timeout=_PROGRESS_SECONDS)
            yield _Done.model_construct(**vars(task.result()))
        finally:
            self._is_wanted = False

    def _note(self, done: int, total: int) -> None:
        if not self._is_wanted:
            raise ConflictError("The import was stopped.")
        self._progress = _Progress(done=done, total=total)


@router.get(
    f"{CONVERSATION}/export",
    response_class=StreamingResponse,
    responses={200: {"content": {"application/json": {}, "text/markdown": {}}}},
)
async def export_conversation(
    service: Services, caller: Reader, conversation_id: ConversationId, format: ExportFormat = "json"
) -> StreamingResponse:
    """JSON is complete and imports again. Markdown is for reading."""
    media_type, suffix = _FILE_TYPES[format]
    write = partial(write_export, service.database, conversation_id, caller, format)
    return await download(write, media_type, f"{conversation_id}.{suffix}")


@router.get("/api/export", response_class=StreamingResponse, responses={200: {"content": {_ZIP: {}}}})
async def export_user(
    service: Services, caller: Reader, user: Annotated[Label, Query()]
) -> StreamingResponse:
    """A zip of all that is held on a person. It imports again."""
    return await download(partial(write_person, service.database, caller, user), _ZIP, "threadkeep-user.zip")
