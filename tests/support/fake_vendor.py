"""What the fake providers share: scripted replies, and the checks that a strict model server makes."""

import asyncio
import concurrent.futures
import inspect
import json
import re
import threading
import traceback
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass, field

from tests.support.fake_http import HttpServer
from tests.support.fake_tools import Call, decoded, media_type_of
from threadkeep.text.tokens import load_counter


class Signal(threading.Event):
    """`signal.wait(seconds)` in a thread, or `await signal` on an event loop."""

    def __await__(self):
        if not (yield from asyncio.to_thread(self.wait, 30).__await__()):
            raise TimeoutError("the fake provider never got this far")


@dataclass
class Reply:
    """How to answer one request. Counts are of chunks; a string is sent a word to a chunk."""

    text: str | list[str] | None = None
    """By default "Noted.", or nothing in a reply that makes calls."""
    delay: float = 0
    """Seconds before each chunk."""
    hold_after: int | None = None
    """Sets `reached` after this many chunks, and goes on at `release()`."""
    break_after: int | None = None
    """Drops the connection after this many chunks or, given `error`, sends that in the stream."""
    status: int = 200
    error: dict | str | bytes | None = None
    """A message to put in the vendor's error shape, or the whole body."""
    headers: dict = field(default_factory=dict)
    finish_reason: str | None = "stop"
    """`stop`, `length`, `content_filter`, or a vendor's own word. None ends the stream without one.

    So does "", but with OpenAI's `[DONE]`.
    """
    usage: bool | dict | None = True
    """True for real counts, None for no usage, or any of `input`, `cached` and `output` to override."""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    """They follow the text, each in several chunks where the vendor does that."""
    raw: list[bytes] | None = None
    """The chunks of the stream exactly as they go on the wire."""
    reached: Signal = field(default_factory=Signal)
    abandoned: Signal = field(default_factory=Signal)
    """Set if the caller hung up before the end."""
    _released: concurrent.futures.Future = field(default_factory=concurrent.futures.Future, repr=False)

    def __post_init__(self):
        if self.text is None:
            self.text = "" if self.calls else "Noted."

    @property
    def chunks(self):
        return re.findall(r"\s*\S+|\s+", self.text) if isinstance(self.text, str) else list(self.text)

    def release(self):
        if not self._released.done():
            self._released.set_result(None)


@dataclass
class Request:
    model: str
    messages: list[dict]
    """As `PromptMessage`s, whatever the vendor, but each of `images` is its bytes or an http(s) URL."""
    body: dict
    output_limit: int | None
    stream: bool
    schema: dict | None = None
    """The JSON schema that the answer is to follow."""
    headers: dict = field(default_factory=dict)
    tokens: int = 0
    tools: list[dict] = field(default_factory=list)
    """Each with `name`, `description` and `parameters`."""
    tool_choice: str | dict | None = None
    """`auto`, `none`, `required` or `{"name": ...}`."""

    @property
    def images(self):
        return [image for message in self.messages for image in message.get("images", ())]

    @property
    def texts(self):
        """Each message's text, without the date lines, which depend on when the test runs."""
        return [re.sub(r"\(Today is [\w, -]+\.\)\n\n", "", each["content"]) for each in self.messages]


class Rejection(Exception):
    def __init__(self, why, status=400, body=None):
        super().__init__(why)
        self.status, self.body = status, body


def require(condition, why):
    if not condition:
        raise Rejection(why)


def require_level(level, taken, why):
    """Models that are not in a fake's table take any level."""
    require(level is None or taken is None or level in taken, why)


def only_fields(value, *known):
    unknown = sorted(set(value) - set(known))
    require(not unknown, f"unknown fields: {', '.join(unknown)}")


def image_bytes(data, media_type, allowed):
    """From base64. `media_type` is what the request says that it is."""
    image = decoded(data)
    require(media_type in allowed, f"Unsupported image media type: {media_type}")
    require(media_type_of(image) == media_type, f"Image does not match the provided media type {media_type}")
    return image


def check_order(messages):
    """User and assistant take turns, and all the results of a message's calls come straight after it."""
    last, waiting = None, []
    for message in messages:
        role = message["role"]
        require(role != "system", "a second or late system message")
        if role == "tool":
            require(message["tool_call_id"] in waiting, "a result without its call")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, "a call without its result")
            require(role != last and (last or role == "user"), "roles not alternating")
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            require(len(set(waiting)) == len(waiting), "two calls with one id")
        require(role == "assistant" or "tool_calls" not in message, "only the assistant makes calls")
        require(role == "user" or "images" not in message, "only the user sends pictures")
        last = role
    require(not waiting, "a call without its result")
    require(last in ("user", "tool"), "roles not alternating")


def _held(schema):
    listed = [each for name in ("anyOf", "oneOf", "allOf", "prefixItems") for each in schema.get(name, ())]
    single = [schema[name] for name in ("items", "additionalProperties") if name in schema]
    return [each for each in listed + single if isinstance(each, dict)]


def subschemas(schema):
    yield schema
    for part in [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *_held(schema)]:
        if isinstance(part, dict):
            yield from subschemas(part)


def refers_to_itself(root, *, only_required=False):
    def loops(part, path):
        if ref := part.get("$ref"):
            target = root if ref == "#" else root["$defs"][ref.removeprefix("#/$defs/")]
            return ref in path or loops(target, {*path, ref})
        properties = part.get("properties", {})
        names = part.get("required", ()) if only_required else properties
        return any(
            loops(each, path) for each in [*(properties.get(name, {}) for name in names), *_held(part)]
        )

    return loops(root, {"#"})


def check_enforceable(part):
    """What the vendors that compile a schema all refuse."""
    require("$ref" not in part or len(part) == 1, "$ref cannot have keywords beside it")
    require(not re.search(r"\(\?<?[=!]", part.get("pattern", "")), "lookarounds are not supported")


def sse(data, event=None):
    name = f"event: {event}\n" if event else ""
    text = f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n"
    return text.encode(errors="backslashreplace")  # half a surrogate pair goes as its JSON escape


def embedding_of(text, dimensions=64):
    """A bag of words, so that texts with words in common are near each other."""
    vector = [0.0] * dimensions
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % dimensions] += 1
    length = sum(value * value for value in vector) ** 0.5
    return [value / length for value in vector]


class FakeVendor(HttpServer):
    """A subclass speaks one vendor's dialect.

    It gives `route`, `error_body`, `overflow_body`, a stream's `opening`, `delta` and `closing`,
    `no_schemas` (its words for refusing any schema) and `check_schema` (called for a request that has one),
    `call_chunks`, and its words for refusing any tool or image: `no_tools` and `no_images`.
    """

    content_type = "text/event-stream"
    key_header, key_format = "authorization", "Bearer {}"
    finish_reasons = None
    calls_reason = None
    """The finish reason of a reply that makes calls, if it has its own."""
    tool_name = r"[a-zA-Z0-9_-]{1,64}"
    image_tokens = 85
    max_output = 8192
    """The output limit that the vendor tells, along with the window."""

    def __init__(
        self,
        window=8000,
        tokenizer="o200k_base",
        *,
        tell_window=False,
        key=None,
        port=0,
        record=True,
        schemas=True,
        tools=True,
        vision=True,
    ):
        """`window` is one number, or a dict by model name. With `key`, any other key is refused.

        Without `schemas`, it refuses every request that has a JSON schema. So too `tools` and `vision`.
        """
        super().__init__(port)
        self.schemas, self.tools, self.vision = schemas, tools, vision
        self.window, self.tell_window, self.key = window, tell_window, key
        self.count = load_counter(tokenizer)
        self.requests = [] if record else deque(maxlen=0)
        """Every chat request, the rejected ones included."""
        self.http_requests = [] if record else deque(maxlen=0)
        self.embedded = [] if record else deque(maxlen=0)
        self.rejected = []
        self._scripts = defaultdict(deque)
        self._responders = {None: lambda request: Reply()}

    @property
    def base_url(self):
        return self.origin

    def script(self, *replies, model=None):
        """Queue one-off answers, for one model or for any."""
        self._scripts[model].extend(replies)

    def respond_with(self, responder, model=None):
        """Set the standing answer: `responder(request)` gives a Reply or a string, and may be async."""
        self._responders[model] = responder

    def window_of(self, model):
        return self.window[model] if isinstance(self.window, dict) else self.window

    def window_for(self, request):
        return self.window_of(request.model)

    async def handle(self, http, connection):
        self.http_requests.append(http)
        try:
            if self.key and http.headers.get(self.key_header) != self.key_format.format(self.key):
                raise self.bad_key(http.headers.get(self.key_header))
            answer = self.route(http, json.loads(http.content) if http.content else None)
            if isinstance(answer, Request):
                answer.headers = http.headers
                await self._chat(answer, connection)
            elif answer is None:
                connection.respond(404, self.error_body(404, "no such route"))
            else:
                connection.respond(200, answer)
        except Rejection as rejection:
            self.rejected.append(str(rejection))
            connection.respond(
                rejection.status, rejection.body or self.error_body(rejection.status, str(rejection))
            )
        except Exception:
            self.rejected.append(traceback.format_exc())
            connection.respond(400, self.error_body(400, "malformed request"))

    def bad_key(self, given):
        return Rejection(f"Incorrect API key provided: {given}", 401)

    def embed(self, model, texts):
        """The vectors, unless an error is scripted for this very model."""
        require(texts and all(texts), "empty input")
        if self._scripts[model]:
            reply = self._scripts[model].popleft()
            raise Rejection("scripted", reply.status, self._error_of(reply))
        self.embedded.extend(texts)
        return [embedding_of(text) for text in texts]

    def check(self, request):
        messages = request.messages
        check_order(messages[1:] if messages and messages[0]["role"] == "system" else messages)
        for message in messages:
            has_more = message.keys() & {"tool_calls", "tool_call_id", "images"}
            require(message["content"].strip() or has_more, "blank content")
        require(self.vision or not request.images, self.no_images)
        self._check_tools(request)
        if request.schema is not None:
            require(self.schemas, self.no_schemas)
            self.check_schema(request)
        window = self.window_for(request)
        if request.tokens + (request.output_limit or 1) > window:
            why = f"over the window: {request.tokens} + {request.output_limit} > {window}"
            raise Rejection(why, body=self.overflow_body(request, window))

    def _check_tools(self, request):
        require(self.tools or not request.tools, self.no_tools)
        names = [tool["name"] for tool in request.tools]
        require(len(set(names)) == len(names), "tools: names must be unique")
        for tool in request.tools:
            require(tool["parameters"].get("type") == "object", "tools: parameters must be of type object")
            is_one_shape = tool["parameters"].keys().isdisjoint({"oneOf", "allOf", "anyOf"})
            require(is_one_shape, "tools: oneOf, allOf and anyOf are not supported at the top level")
        require(names or not request.tool_choice, "tool_choice is only allowed when tools are specified")
        if isinstance(request.tool_choice, dict):
            require(request.tool_choice["name"] in names, "tool_choice names an unknown function")
        called = [call["function"] for each in request.messages for call in each.get("tool_calls", ())]
        for name in names + [call["name"] for call in called]:
            require(re.fullmatch(self.tool_name, name), "a function's name does not match the pattern")

    async def _chat(self, request, connection):
        request.tokens = self.count.request(request.messages) + self.image_tokens * len(request.images)
        request.tokens += sum(self.count(json.dumps(tool, ensure_ascii=False)) for tool in request.tools)
        self.requests.append(request)
        self.check(request)
        if script := self._scripts.get(request.model) or self._scripts.get(None):
            reply = script.popleft()
        else:
            reply = self._responders.get(request.model, self._responders[None])(request)
            reply = await reply if inspect.isawaitable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        try:
            await self._answer(request, reply, connection)
        except asyncio.CancelledError:
            reply.abandoned.set()
            raise

    async def _answer(self, request, reply, connection):
        if reply.status != 200:
            await self._hold(reply, 0)
            return connection.respond(reply.status, self._error_of(reply), reply.headers)
        chunks = reply.raw or reply.chunks
        reason = (self.finish_reasons or {}).get(reply.finish_reason, reply.finish_reason)
        if reply.calls and reply.finish_reason == "stop":
            reason = self.calls_reason or reason
        usage = None
        if reply.usage:
            written = "".join([*reply.chunks, *(call.name + call.text for call in reply.calls)])
            usage = {"input": request.tokens, "cached": 0, "output": self.count(written)}
            usage |= reply.usage if isinstance(reply.usage, dict) else {}
        if not request.stream:
            return connection.respond(200, self.whole(request, "".join(chunks), reason, usage))
        connection.begin_stream(self.content_type, reply.headers)
        connection.write(b"" if reply.raw else self.opening(request, reply.reasoning, usage))
        if reply.calls:
            chunks = [*chunks, *self.call_chunks(request, reply)]
        for sent in range(len(chunks) + 1):
            await self._hold(reply, sent)
            if reply.break_after == sent:
                if not reply.error:
                    return connection.transport.close()
                connection.write(self.stream_error(self._error_of(reply)))
                return connection.end_stream()
            if sent < len(chunks):
                if reply.delay:
                    await asyncio.sleep(reply.delay)
                chunk = chunks[sent]
                connection.write(chunk if isinstance(chunk, bytes) else self.delta(request, chunk))
        connection.write(b"" if reply.raw else self.closing(request, reason, usage))
        return connection.end_stream()

    async def _hold(self, reply, sent):
        if reply.hold_after == sent:
            reply.reached.set()
            await asyncio.shield(asyncio.wrap_future(reply._released))

    def _error_of(self, reply):
        if isinstance(reply.error, dict | bytes):
            return reply.error
        return self.error_body(
            500 if reply.status == 200 else reply.status, reply.error or "scripted failure"
        )

    def whole(self, request, text, reason, usage):
        raise Rejection("this fake only streams")

    def stream_error(self, body):
        return sse(body)
