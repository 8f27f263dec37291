"""Answers with a file that takes a while to write."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi.responses import StreamingResponse

from threadkeep.memory.documents.files import MEGABYTE


async def download(write: Callable[[IO[bytes]], object], media_type: str, name: str) -> StreamingResponse:
    # Written out first, so that a slow reader holds no transaction open.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(SpooledTemporaryFile(8 * MEGABYTE))
        await asyncio.to_thread(write, file)
        on_failure.pop_all()
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), media_type=media_type, headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(MEGABYTE):
            yield chunk
