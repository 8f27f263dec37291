"""What the HTTP adapters share: sending, deadlines, and reading a stream to its end."""

import asyncio
import base64
import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Any, ClassVar

import aiohttp
from pydantic_core import from_json, to_json
from yarl import URL

from threadkeep.bodies import Effort
from threadkeep.errors import ProviderError
from threadkeep.objects import MAX_MESSAGE_BYTES, PromptMessage
from threadkeep.providers.base import (
    NO_WISHES,
    ChatRequest,
    FinishReason,
    PromptFilteredError,
    Provider,
    ProviderEvent,
    Reasoning,
    Text,
    TransientProviderError,
)
from threadkeep.providers.endpoints import Endpoint
from threadkeep.providers.failures import Failure, ParameterRefusedError, ResendError, explain
from threadkeep.providers.framing import Lines, ServerSentEvents
from threadkeep.providers.reading import Json, Reading
from threadkeep.providers.reply_text import ReplyText
from threadkeep.providers.thinking import HARDLY, NEAREST, TAKES_NO_LEVEL
from threadkeep.providers.transport import NETWORK_FAULTS, chunks_of, open_session
from threadkeep.providers.wishes import not_taken
from threadkeep.settings import Settings

SILENCES_PER_CALL = 30
"""A whole call may last this many times the longest silence."""
USAGE_WAIT_SECONDS = 2
"""After its finish reason a reply is whole, and only the usage is still to come."""
LEAST_THINKING_ALLOWED = 32_000
"""In tokens. Some servers do not count thinking against the output limit, so a lower one is not held to."""
_CHARS_PER_TOKEN = 4

_UNEXPECTED_JSON = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class RemoteProvider(Provider):
    framing: ClassVar[type[Lines]] = ServerSentEvents
    finish_reasons: ClassVar[dict[str, FinishReason]]
    vendor_needs_key: ClassVar[bool] = True
    spellings: ClassVar[dict[str, str]]
    """The vendor's name for each field of `Sampling` that it has."""
    max_stops: ClassVar[int | None] = None

    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self._endpoint = endpoint
        self._settings = settings
        self._url = URL(endpoint.url)
        self._session = open_session(self._url)
        self._quirks: frozenset[tuple[str, str]] = frozenset()

    @abstractmethod
    def _chat(self, request: ChatRequest) -> tuple[str, Json]:
        """The path and the body of a streamed call."""

    @abstractmethod
    def _read(self, event: Json, reading: Reading) -> Iterator[str | Reasoning]:
        """Yield what one event adds to the reply, and note its calls, finish reason and usage.

        A piece of a call yields an empty string, as a sign of life.
        """

    @abstractmethod
    def _ways_to_think(self, request: ChatRequest, levels: Sequence[Effort]) -> list[Json]:
        """Each is the fields that ask for one of these levels, the best first."""

    def _ways_left(self, request: ChatRequest) -> list[Json]:
        """Those that the model has not refused. The first is sent. The last stays, to fail by its name."""
        if not (effort := request.effort):
            return [{}]
        ways = self._ways_to_think(request, NEAREST[effort])
        *better, last = [*ways, {}] if effort in HARDLY else ways
        return [*(way for way in better if _refusal(request, way) not in self._quirks), last]

    def _headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self._endpoint.key}"} if self._endpoint.key else {}

    def _explain(self, failure: Failure, request: ChatRequest | None) -> ProviderError:
        return explain(failure, request, self._endpoint)

    def _quirk_shown(self, failure: Failure, body: Json) -> str | None:
        """The name of a known way in which this model differs, if that is why it refused `body`."""
        return None

    def _wishes(self, request: ChatRequest) -> Json:
        """What this model takes of `request.sampling`. `Model` itself applies any stop that is left out."""
        if request.sampling == NO_WISHES:
            return {}
        given = request.sampling.given
        # Some vendors refuse a blank one.
        given["stop"] = [stop for stop in request.sampling.stop if stop.strip()][: self.max_stops] or None
        return {
            spelling: given[name]
            for name, spelling in self.spellings.items()
            if given.get(name) is not None and (request.model, f"no_{name}") not in self._quirks
        }

    async def stream(self, request: ChatRequest) -> AsyncGenerator[ProviderEvent, None]:
        reading, reply, length = Reading(request.may_call), ReplyText(request.model), 0
        # Where a call is required, text waits for it, so that a reply without one can be tried again.
        must_call, held = request.must_call, ""
        unshown_left = 2 * _CHARS_PER_TOKEN * max(request.max_output_tokens, LEAST_THINKING_ALLOWED)
        with self._our_errors():
            async with _filter_noted_in(reading), aclosing(self._arrivals(request, reading)) as arrivals:
                async for pieces in arrivals:
                    text, has_thought = "", False
                    for piece in pieces:
                        if isinstance(piece, Reasoning):
                            has_thought = True
                            unshown_left -= max(piece.length, _CHARS_PER_TOKEN)
                        elif shown := reply.feed(piece):
                            text += shown
                        else:
                            has_thought |= reply.is_thinking
                            unshown_left -= max(len(piece), _CHARS_PER_TOKEN)
                        if length + len(text) > MAX_MESSAGE_BYTES:
                            break
                    if has_thought:
                        yield Reasoning()
                    if must_call:
                        held += text
                    elif text:
                        yield Text(text)
                    # Only a server that ignores the output limit gets this far.
                    length += len(text)
                    if (
                        length > MAX_MESSAGE_BYTES
                        or unshown_left < 0
                        or (reading.kept_length and reading.is_endless)
                    ):
                        reading.reason = "truncated"
                        break
            if reading.reason is None and reading.is_done and (length or reading.drafts):
                reading.reason = reading.reason_untold(request)
            if reading.reason is None:
                raise TransientProviderError(
                    "The provider's stream ended before the reply did. "
                    f"If this keeps happening, check {self._endpoint.url_setting}.",
                    reason="bad_answer",
                )
            text = held + reply.finish()
            finished = reading.finished(request, has_text=bool(length or text))
            if text:
                yield Text(text)
            yield finished

    async def aclose(self) -> None:
        await self._session.close()

    async def _arrivals(
        self, request: ChatRequest, reading: Reading
    ) -> AsyncGenerator[list[str | Reasoning], None]:
        """Pieces that arrive together go on together, so a busy server sends fewer and longer deltas."""
        clock, silence = asyncio.get_running_loop().time, self._settings.provider_timeout_seconds
        call_deadline = clock() + SILENCES_PER_CALL * silence
        frames = self.framing()
        async with self._send(*self._chat(request), request) as response:
            chunks, deadline = chunks_of(response), clock() + silence
            while True:
                try:
                    async with asyncio.timeout_at(deadline):
                        chunk = await anext(chunks, None)
                except NETWORK_FAULTS:
                    if reading.reason or reading.is_done:
                        return
                    raise
                pieces: list[str | Reasoning] = []
                try:
                    for payload in frames.finish() if chunk is None else frames.feed(chunk):
                        pieces += self._read(self._parse(payload, request), reading)
                finally:
                    # Even what came just before an error is part of the reply.
                    if pieces:
                        yield pieces
                reading.is_done = frames.is_done
                if chunk is None:
                    return
                # A stream that never pauses would never meet the timeout above.
                if clock() > call_deadline and not reading.reason:
                    raise TimeoutError
                # Keep-alives do not count, or they could hold a dead call open.
                if pieces:
                    deadline = min(clock() + silence, call_deadline)
                if reading.reason or reading.is_done:
                    deadline = min(deadline, clock() + USAGE_WAIT_SECONDS)

    async def _fetch(self, path: str, body: Json | None = None) -> Any:
        """One call that is not streamed: a POST, or without a body a GET. Use it under `_our_errors`."""
        async with (
            asyncio.timeout(self._settings.provider_timeout_seconds),
            self._send(path, body) as response,
        ):
            return self._parse(await response.read(), None)

    @asynccontextmanager
    async def _send(
        self, path: str, body: Json | None, request: ChatRequest | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if self.vendor_needs_key and self._endpoint.is_the_vendors_own and not self._endpoint.key:
            raise ProviderError(
                f"The provider needs a key. Set {self._endpoint.key_setting}.", reason="bad_key"
            )
        seconds, allowed_for = self._settings.provider_timeout_seconds, self._quirks
        ways = self._ways_left(request) if request else []
        async with asyncio.timeout(seconds):
            response = await self._request(path, body)
        # Leaving with the body unread hangs up, so that the model stops generating.
        async with response:
            if 200 <= response.status < 300:
                yield response
                return
            async with asyncio.timeout(seconds):
                failure = Failure.of_response(response.status, response.headers, await response.read())
        if request and body and failure.is_bad_request:
            shown = {f"no_{name}" for name in not_taken(request.sampling.given, failure.text)}
            quirks = {
                (request.model, quirk) for quirk in shown or [self._quirk_shown(failure, body)] if quirk
            }
            if not quirks <= allowed_for:
                self._quirks |= quirks
                raise ResendError("The model needs the request in another form.")
        error = self._explain(failure, request)
        if (
            request
            and ways[1:]
            and isinstance(error, ParameterRefusedError)
            and error.parameter == "thinking"
        ):
            refused = ways[:-1] if failure.says(*TAKES_NO_LEVEL) else ways[:1]
            self._quirks |= {_refusal(request, way) for way in refused}
            raise ResendError("The model needs another level of thinking.")
        raise error

    async def _request(self, path: str, body: Json | None) -> aiohttp.ClientResponse:
        """A query or a password in the base URL, as gateways use, goes with every call."""
        url, headers = _joined(self._url, path), self._headers()
        if self._url.user or self._url.password:
            login = base64.b64encode(f"{self._url.user or ''}:{self._url.password or ''}".encode()).decode()
            headers["authorization"] = f"Basic {login}"
        # A redirect could carry the key elsewhere.
        if body is None:
            return await self._session.get(url, headers=headers, allow_redirects=False)
        headers["content-type"] = "application/json"
        return await self._session.post(url, headers=headers, data=to_json(body), allow_redirects=False)

    def _parse(self, payload: bytes, request: ChatRequest | None) -> Any:
        try:
            event = from_json(payload, cache_strings="keys")
        except ValueError:  # the quick parser refuses broken UTF-8 and half a surrogate pair
            event = json.loads(payload.decode(errors="replace"))
        if isinstance(event, list):
            event = event[0]
        if error := event.get("error"):
            raise self._explain(Failure.of_error(error), request)
        return event

    def _finish_reason(self, name: str) -> FinishReason:
        if name not in self.finish_reasons:
            raise TransientProviderError("The provider gave up on the reply. Try again later.")
        return self.finish_reasons[name]

    @contextmanager
    def _our_errors(self) -> Iterator[None]:
        """The causes are dropped, since they can hold the URL or a piece of the reply."""
        try:
            yield
        except TimeoutError:
            raise TransientProviderError(
                "The provider took too long. If the model is just slow, "
                "raise THREADKEEP_PROVIDER_TIMEOUT_SECONDS.",
                reason="timeout",
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            cause = "Its certificate is not trusted: set SSL_CERT_FILE, or check"
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                cause = "Check that it is running, and check"
            raise TransientProviderError(
                f"Cannot reach the provider. {cause} {self._endpoint.url_setting}.", reason="unreachable"
            ) from None
        except NETWORK_FAULTS:
            raise TransientProviderError(
                "The connection to the provider broke. Try again.", reason="unreachable"
            ) from None
        except _UNEXPECTED_JSON:
            raise TransientProviderError(
                f"The provider's answer is not in the {self._endpoint.provider} format. "
                f"If this keeps happening, check {self._endpoint.url_setting}.",
                reason="bad_answer",
            ) from None


@asynccontextmanager
async def _filter_noted_in(reading: Reading) -> AsyncIterator[None]:
    """Some vendors report as an error what others give as a finish reason."""
    try:
        yield
    except PromptFilteredError:
        reading.reason = "filtered"


def _refusal(request: ChatRequest, way: Json) -> tuple[str, str]:
    """The quirk of refusing this way to think. Some models refuse one only beside tools."""
    return request.model, f"no {way} {'with' if request.tools else 'without'} tools"


@lru_cache(maxsize=64)
def _joined(base: URL, target: str) -> URL:
    return URL(f"{base.origin()}{base.raw_path.rstrip('/')}{target}").extend_query(base.query)


def split_system(messages: Sequence[PromptMessage]) -> tuple[str, Sequence[PromptMessage]]:
    """For the APIs that take the system text apart from the turns."""
    if messages[0]["role"] == "system":
        return messages[0]["content"], messages[1:]
    return "", messages


def is_listed(name: str, told: Any) -> bool | None:
    """None if the provider gave no list."""
    return name in told if isinstance(told, list) and told else None


def without_none(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
