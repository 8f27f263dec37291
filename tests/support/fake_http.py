"""A small HTTP/1.1 server in a thread, which can misbehave on the wire as no framework would."""

import asyncio
import json
import socket
import threading
from dataclasses import dataclass

import httptools


@dataclass
class HttpRequest:
    method: str
    target: str
    headers: dict[str, str]
    content: bytes

    @property
    def path(self):
        return self.target.partition("?")[0]


class Connection(asyncio.Protocol):
    def __init__(self, server):
        self._server = server
        self._parser = httptools.HttpRequestParser(self)
        self._task = None

    def connection_made(self, transport):
        self.transport = transport
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._server.connections_made += 1
        self._server.open_connections.add(self)

    def connection_lost(self, error):
        self._server.open_connections.discard(self)
        if self._task:
            self._task.cancel()

    def data_received(self, data):
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass  # a CONNECT, which is answered as any other request is
        except httptools.HttpParserError:
            self.transport.close()

    def on_message_begin(self):
        self._target, self._headers, self._content = b"", {}, []

    def on_url(self, part):
        self._target += part

    def on_header(self, name, value):
        self._headers[name.decode().lower()] = value.decode()

    def on_body(self, part):
        self._content.append(part)

    def on_message_complete(self):
        method = self._parser.get_method().decode()
        request = HttpRequest(method, self._target.decode(), self._headers, b"".join(self._content))
        self._task = asyncio.create_task(self._server.handle(request, self))

    def respond(self, status, body, headers=None):
        """`body` is bytes, or anything else to send as JSON."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._head(status, {"content-type": "application/json", "content-length": len(content)}, headers)
        self.transport.write(content)

    def begin_stream(self, content_type, headers=None):
        self._head(200, {"content-type": content_type, "transfer-encoding": "chunked"}, headers)

    def write(self, data):
        if data and not self.transport.is_closing():
            self.transport.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end_stream(self):
        if not self.transport.is_closing():
            self.transport.write(b"0\r\n\r\n")

    def _head(self, status, defaults, headers):
        fields = defaults | {name.lower(): value for name, value in (headers or {}).items()}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        self.transport.write(f"HTTP/1.1 {status} Fake\r\n{lines}\r\n".encode())


class HttpServer:
    """Serves on loopback inside a `with` block. A subclass gives `handle(request, connection)`."""

    tls = None
    """An `ssl.SSLContext`, to serve HTTPS."""

    def __init__(self, port=0):
        self.port = port
        self.connections_made = 0
        self.open_connections = set()

    @property
    def origin(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=4096)
        self.port = listener.getsockname()[1]
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self, listener):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener):
        server = await self._loop.create_server(
            lambda: Connection(self), sock=listener, backlog=4096, ssl=self.tls
        )
        await self._stop.wait()
        server.close()
        for connection in list(self.open_connections):
            connection.transport.abort()
        await asyncio.sleep(0)
