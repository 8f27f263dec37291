"""Answers with a file that takes a while to write."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from fastapi.responses import StreamingResponse

from threadkeep.memory.documents.files import MEGABYTE

Write = Callable[[IO[bytes]], object]


async def download(write: Write, media_type: str, name: str) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    try:
        # Written out first, so that a slow reader holds no transaction open.
        file = await asyncio.to_thread(_spooled, write)
    except OSError:  # The disk is full.
        return StreamingResponse(_as_it_is_written(write), media_type=media_type, headers=headers)
    headers["Content-Length"] = str(file.tell())
    return StreamingResponse(_chunks(file), media_type=media_type, headers=headers)


def _spooled(write: Write) -> IO[bytes]:
    with ExitStack() as on_failure:
        file = on_failure.enter_context(SpooledTemporaryFile(8 * MEGABYTE))
        write(file)
        file.flush()
        on_failure.pop_all()
    return file


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(MEGABYTE):
            yield chunk


def _as_it_is_written(write: Write) -> Iterator[bytes]:
    """Through a pipe. Closing it ends the writer, and a writer that fails breaks the response off."""
    reading, writing = os.pipe()

    def pour() -> None:
        with os.fdopen(writing, "wb") as pipe:
            write(pipe)

    writer = ThreadPoolExecutor(1)
    poured = writer.submit(pour)
    writer.shutdown(wait=False)
    with os.fdopen(reading, "rb") as pipe:
        while chunk := pipe.read(MEGABYTE):
            yield chunk
    poured.result()
