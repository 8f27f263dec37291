"""Receives a file under a limit of its route's own."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import IO, Any, TypeVar

from fastapi import Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.datastructures import UploadFile

from threadkeep.api.errors import validation_error
from threadkeep.api.middleware import measured
from threadkeep.errors import InvalidRequestError, TooLargeError, UnavailableError
from threadkeep.memory.documents.files import MEGABYTE, base_name
from threadkeep.objects import storable

_FORM_OVERHEAD_BYTES = 64 * 1024
_MAX_FIELD_BYTES = 256
_ADVICE = "Split it."

Shape = TypeVar("Shape", bound=BaseModel)


@dataclass(frozen=True)
class Upload:
    file: IO[bytes]
    name: str
    fields: dict[str, list[str]]

    def field(self, name: str) -> str | None:
        return next(iter(self.fields[name]), None)

    def flag(self, name: str) -> bool:
        try:
            return TypeAdapter(bool).validate_python(self.field(name) or False)
        except ValidationError:
            raise InvalidRequestError(f"`{name}` must be true or false.") from None


def describe_form(**fields: str) -> dict[str, Any]:
    """For the OpenAPI document. FastAPI would read a declared form before the caller's rights are checked."""
    properties = {name: {"type": "string", "description": text} for name, text in fields.items()}
    properties["file"] = {"type": "string", "format": "binary"}
    schema = {"type": "object", "required": ["file"], "properties": properties}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


def is_json(request: Request) -> bool:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"


def _limited(request: Request, max_bytes: int, advice: str = _ADVICE) -> Request:
    def check(size: int) -> None:
        if size > max_bytes + _FORM_OVERHEAD_BYTES:
            raise TooLargeError(f"The file is over the limit of {max_bytes // MEGABYTE:,} MB. {advice}")

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, measured(request.receive, check))


async def receive_json(request: Request, max_bytes: int, shape: type[Shape]) -> Shape:
    body = await _limited(request, max_bytes).body()
    try:
        return await asyncio.to_thread(lambda: shape.model_validate(json.loads(body)))
    except ValidationError as error:
        raise validation_error(error.errors()) from None
    except (ValueError, RecursionError):
        raise InvalidRequestError("The body is not valid JSON.") from None


@asynccontextmanager
async def receive_upload(
    request: Request, max_bytes: int, *field_names: str, advice: str = _ADVICE
) -> AsyncIterator[Upload]:
    try:
        form = await _limited(request, max_bytes, advice).form(
            max_files=1, max_fields=20, max_part_size=_MAX_FIELD_BYTES
        )
    except ValueError:
        raise InvalidRequestError("The body is not valid multipart form data.") from None
    except OSError:
        raise UnavailableError("The server has no room for the file now. Try again later.") from None
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise InvalidRequestError("Send the file as multipart form data, in a field named `file`.")
        fields = {
            name: [
                storable(each.strip())
                for each in form.getlist(name)
                if isinstance(each, str) and each.strip()
            ]
            for name in field_names
        }
        yield Upload(file.file, base_name(file.filename), fields)
    finally:
        await form.close()
