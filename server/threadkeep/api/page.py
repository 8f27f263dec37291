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
_STYLES = "styles/all.css"
_STYLE_LINK = re.compile(r' *<link rel="stylesheet" href="assets/(styles/[\w-]+\.css)" />\r?\n')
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


class _Joined:
    def __init__(self, content: bytes, media_type: str) -> None:
        self._content, self._zipped, self._media_type = content, gzip.compress(content), media_type

    def response(self, request: Request) -> Response:
        headers = {"Vary": "Accept-Encoding"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(self._zipped, 200, headers | {"Content-Encoding": "gzip"}, self._media_type)
        return Response(self._content, 200, headers, self._media_type)


@dataclass(frozen=True)
class _Build:
    version: str
    html: str
    joined: dict[str, _Joined]


@lru_cache(maxsize=1)
def _build() -> _Build:
    files = sorted(path for path in _FOLDER.rglob("*") if path.is_file())
    sources = {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in files}
    script = join_modules(sources, _ENTRY).encode()
    version = hashlib.sha256(b"\0".join([script, *sources.values()])).hexdigest()[:16]
    html = sources["index.html"].decode()
    first, *others = sheets = _STYLE_LINK.findall(html)
    html = _STYLE_LINK.sub(lambda link: "" if link[1] in others else link[0].replace(first, _STYLES), html)
    joined = {
        _ENTRY: _Joined(script, "text/javascript"),
        _STYLES: _Joined(b"\n".join(sources[sheet] for sheet in sheets), "text/css"),
    }
    return _Build(version, html.replace('"assets/', f'"assets/{version}/'), joined)


class Assets(StaticFiles):
    def __init__(self) -> None:
        super().__init__(directory=_FOLDER)

    async def get_response(self, path: str, scope: Scope) -> Response:
        build = await asyncio.to_thread(_build)
        versioned = _VERSIONED.fullmatch(Path(path).as_posix())
        version, name = versioned.groups() if versioned else (None, path)
        if version and name in build.joined:
            response = build.joined[name].response(Request(scope))
        else:
            response = await super().get_response(name, scope)
        # During an upgrade another version's files are asked for. Ours must not be kept in their place.
        response.headers.update(_HEADERS | _FOR_GOOD if version == build.version else _HEADERS)
        return response


@router.get("/")
async def get_page() -> HTMLResponse:
    return HTMLResponse((await asyncio.to_thread(_build)).html, headers=_HEADERS)
