"""Routes for import and export."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from threadkeep.api.dependencies import CONVERSATION, ConversationId, Reader, Services, Writer
from threadkeep.api.downloads import download
from threadkeep.api.uploads import describe_form, receive_upload
from threadkeep.bodies import Label
from threadkeep.formats.exporting import ExportFormat, write_export, write_person
from threadkeep.formats.importing import Importer
from threadkeep.formats.reading import MAX_IMPORT_BYTES, FileReader
from threadkeep.objects import Imported

router = APIRouter(tags=["import and export"])

_FIELDS = {
    "assistant": "In a transcript, a speaker who takes the assistant's part. May be repeated.",
    "encoding": "Of a text file. By default, detected.",
    "user": "The `user` of the new conversations.",
}
_ZIP = "application/zip"
_FILE_TYPES = {"json": ("application/json", "json"), "markdown": ("text/markdown; charset=utf-8", "md")}


@router.post("/api/import", status_code=201, openapi_extra=describe_form(**_FIELDS))
async def import_file(service: Services, caller: Writer, request: Request) -> Imported:
    """Calls no model. Importing the same file again adds nothing."""
    async with receive_upload(request, MAX_IMPORT_BYTES, *_FIELDS) as upload:
        reader = FileReader(upload.fields["assistant"], upload.field("encoding"))
        importer = Importer(service.database, caller, reader, upload.field("user"))
        made = await asyncio.to_thread(lambda: list(importer.run(upload.file, upload.name)))
    await service.profiles.catch_up(caller.owner, {each.user for each in made if each.user})
    return Imported(
        data=made, existing=importer.existing, profiles=importer.profiles, skipped=+reader.skipped
    )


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
