"""Serves the web page's files, under a hash of them all, so that a browser need ask for each only once."""

import asyncio
import gzip
import hashlib
import mimetypes
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from threadkeep.api.joining import join_modules

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent.parent / "web"
_ENTRY = "main.js"
_VERSIONED = re.compile(r"([0-9a-f]{16})/(.+)")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; font-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_FOR_GOOD = {"Cache-Control": "max-age=31536000, immutable"}

# Windows may have registered another type, and a browser then refuses the modules.
mimetypes.add_type("text/javascript", ".js")


@dataclass(frozen=True)
class _Build:
    version: str
    html: str
    script: bytes
    zipped_script: bytes


@lru_cache(maxsize=1)
def _build() -> _Build:
    files = sorted(path for path in _FOLDER.rglob("*") if path.is_file())
    sources = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in files}
    script = join_modules(sources, _ENTRY).encode()
    version = hashlib.sha256(b"\0".join([script, *sources.values()])).hexdigest()[:16]
    html = sources["index.html"].decode().replace('"assets/', f'"assets/{version}/')
    return _Build(version, html, script, gzip.compress(script))


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        build = await asyncio.to_thread(_build)
        versioned = _VERSIONED.fullmatch(Path(path).as_posix())
        version, name = versioned.groups() if versioned else (None, path)
        if version and name == _ENTRY:
            response = _script(build, Request(scope))
        else:
            response = await super().get_response(name, scope)
        # During an upgrade another version's files are asked for. Ours must not be kept in their place.
        response.headers.update(_HEADERS | _FOR_GOOD if version == build.version else _HEADERS)
        return response


def _script(build: _Build, request: Request) -> Response:
    headers = {"Content-Type": "text/javascript; charset=utf-8", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(build.zipped_script, headers=headers | {"Content-Encoding": "gzip"})
    return Response(build.script, headers=headers)


@router.get("/")
async def get_page() -> HTMLResponse:
    return HTMLResponse((await asyncio.to_thread(_build)).html, headers=_HEADERS)
