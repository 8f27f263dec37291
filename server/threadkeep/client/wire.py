"""What both clients know about HTTP: how to connect, send a call and read an error."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import httpx
from pydantic_core import to_jsonable_python

from threadkeep.errors import InvalidRequestError, ThreadkeepError, UnavailableError, error_from
from threadkeep.objects import Error

DEFAULT_URL = "http://127.0.0.1:8000"
T = TypeVar("T")


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request, and how to read its answer. Fields that are None are not sent."""

    method: str
    path: str
    read: Callable[[bytes], T]
    fields: Mapping[str, Any] = field(default_factory=dict)
    file: Path | bytes | None = None
    sends_nulls: bool = False

    @contextmanager
    def arguments(self) -> Iterator[dict[str, Any]]:
        given = {name: value for name, value in self.fields.items() if value is not None or self.sends_nulls}
        with ExitStack() as stack:
            content: dict[str, Any]
            if self.file is not None:
                file = (
                    self.file if isinstance(self.file, bytes) else stack.enter_context(self.file.open("rb"))
                )
                content = {"data": given, "files": {"file": file}}
            elif self.method in ("GET", "DELETE"):
                content = {"params": given}
            else:
                # Escaped to ASCII, because half a surrogate pair cannot be written in UTF-8.
                body = json.dumps(given, default=to_jsonable_python)
                content = {"content": body, "headers": {"Content-Type": "application/json"}}
            yield {"method": self.method, "url": self.path, **content}

    def answer(self, response: httpx.Response) -> T:
        if not response.is_success:
            raise error_in(response)
        return self.read(response.content)


def conversation_path(conversation_id: str, route: str = "") -> str:
    return f"/api/conversations/{segment(conversation_id)}{route}"


def segment(text: str) -> str:
    """An id as one step of a path. Dots are escaped too, or `..` would climb out of it."""
    return quote(text, safe="").replace(".", "%2E") or "%20"


def connection_options(url: str, key: str | None, timeout: float) -> dict[str, Any]:
    headers = {"Authorization": f"Bearer {key.strip()}"} if key else {}
    # The server drops an idle connection after 5 seconds.
    limits = httpx.Limits(max_connections=None, keepalive_expiry=3)
    try:
        host = httpx.URL(url).host
    except httpx.InvalidURL:
        raise InvalidRequestError("The server's URL is not valid. Write it as http://HOST:PORT.") from None
    return {
        # A proxy from the environment cannot reach this machine's own server.
        "trust_env": host not in ("localhost", "127.0.0.1", "::1"),
        "base_url": url,
        "headers": headers,
        "limits": limits,
        "timeout": httpx.Timeout(timeout, connect=10),
    }


def error_in(response: httpx.Response) -> ThreadkeepError:
    try:
        return error_from(Error.model_validate(response.json()["error"]))
    except (ValueError, KeyError, TypeError):
        kind = UnavailableError if response.is_server_error else ThreadkeepError
        return kind(f"HTTP {response.status_code} came from something that is not threadkeep. Check the URL.")


@contextmanager
def reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise UnavailableError(
            f"No answer from {url.copy_with(userinfo=b'')} ({type(error).__name__}). "
            "Check the URL, and that `threadkeep serve` is running."
        ) from error
