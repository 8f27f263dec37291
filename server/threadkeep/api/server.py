"""Runs the application on a socket, until it is told to stop."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from types import FrameType

import uvicorn

from threadkeep.api.app import create_app
from threadkeep.api.gate import RECHECK_SECONDS, Gate, RateLimit, is_loopback
from threadkeep.api.middleware import MAX_BODY_BYTES
from threadkeep.errors import ConfigurationError
from threadkeep.service.assembly import Service, open_service
from threadkeep.service.deleting import finish_owed
from threadkeep.service.tasks import Tasks
from threadkeep.settings import Settings

_BACKLOG = 4096
_FINISH_FORGETTING_SECONDS = 30
_SWEEP_SECONDS = 5
_RETENTION_SECONDS = 3600


class Server(uvicorn.Server):
    """Lets running replies finish while their sockets are still open."""

    def __init__(self, service: Service, gate: Gate, listener: socket.socket) -> None:
        config = uvicorn.Config(
            create_app(service, gate),
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            ws_max_size=MAX_BODY_BYTES,
            # It costs some 100 KB a socket, and deltas are too short to gain from it.
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self.service = service
        self.listener = listener

    @property
    def url(self) -> str:
        host, port = self.listener.getsockname()[:2]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def run_until_stopped(self) -> None:
        await self.serve([self.listener])

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler raises the signal again when it is done, before the service has closed.
        self.force_exit = self.should_exit
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        draining = asyncio.create_task(self.service.runner.stop(self.service.settings.shutdown_seconds))
        while not draining.done() and not self.force_exit:
            await asyncio.wait([draining], timeout=0.1)
        draining.cancel()
        await self.service.runner.stop(0)
        self.service.reporter.end_waits()
        await super().shutdown(sockets)


@asynccontextmanager
async def open_server(settings: Settings, host: str, port: int) -> AsyncIterator[Server]:
    """The port is bound first, so that a busy one is reported before a model is downloaded."""
    with _bind(host, port) as listener:
        async with open_service(settings) as service:
            gate = Gate(service.database, settings, RateLimit(service.bus))
            if not is_loopback(listener.getsockname()[0]) and not await gate.has_keys():
                raise ConfigurationError(
                    f"Serving on {host} with no key would let anyone in. Make one: threadkeep keys create"
                )
            upkeep = Tasks()
            upkeep.repeat(gate.recheck, RECHECK_SECONDS)
            upkeep.repeat(service.undoing.follow_erasures, RECHECK_SECONDS)
            upkeep.repeat(partial(service.database.run_job, finish_owed), _SWEEP_SECONDS)
            upkeep.repeat(service.undoing.forgetter.finish_owed, _FINISH_FORGETTING_SECONDS)
            if days := settings.retention_days:
                upkeep.repeat(partial(service.undoing.enforce_retention, days), _RETENTION_SECONDS)
            try:
                yield Server(service, gate, listener)
            finally:
                await upkeep.aclose()


def _bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=_BACKLOG
        )
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it, a short frame can wait 40 ms for the last one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
