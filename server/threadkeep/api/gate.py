"""Decides who a caller is, and how often they may call a model."""

import asyncio
import ipaddress
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from threadkeep.errors import ForbiddenError, RateLimitedError, UnauthorizedError
from threadkeep.service.live.bus import Bus
from threadkeep.settings import Settings
from threadkeep.store.conversations.keys import (
    DEFAULT_OWNER,
    Caller,
    any_key_was_made,
    find_callers,
    hash_secret,
)
from threadkeep.store.db.database import Database

RECHECK_SECONDS = 2.0
SUBPROTOCOL = "threadkeep"
_BEARER_SUBPROTOCOL = "bearer."
_TICKET_SHARE = 0.1
_HASHES_PER_QUERY = 1000

ANYONE = Caller(DEFAULT_OWNER)
"""The caller on a server that has no keys."""


def lapsed_error() -> UnauthorizedError:
    return UnauthorizedError("The key or ticket is unknown, revoked or expired. Ask for a new one.")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class RateLimit:
    """Counts turns in each minute of the clock: of all processes, or with no Redis, of this one."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._minute = 0
        self._counts: dict[bytes, int] = {}

    async def count(self, name: bytes) -> int:
        if (minute := int(time.time() // 60)) != self._minute:
            self._minute, self._counts = minute, {}
        own = self._counts[name] = self._counts.get(name, 0) + 1
        relay = self._bus.relay
        return max(own, await relay.count(f"turns:{minute}:{name[:8].hex()}", 120) if relay else 0)


class Gate:
    def __init__(self, database: Database, settings: Settings, rate_limit: RateLimit) -> None:
        self._database = database
        self._settings = settings
        self._rate_limit = rate_limit
        self._has_keys = False
        self._known_keys: dict[bytes, tuple[Caller, float]] = {}
        self._watched: dict[asyncio.Future[None], Caller] = {}

    async def has_keys(self) -> bool:
        """Asked each time until it is true, so that the first key shuts the door at once."""
        self._has_keys = self._has_keys or await self._database.read(any_key_was_made)
        return self._has_keys

    async def identify(self, connection: HTTPConnection) -> Caller:
        if not await self.has_keys():
            self._check_local(connection)
            return ANYONE
        secret = _secret_of(connection)
        if not secret:
            raise UnauthorizedError("This server needs a key. Send the header Authorization: Bearer KEY.")
        digest, now = hash_secret(secret), time.monotonic()
        caller, until = self._known_keys.get(digest, (None, 0))
        if caller and now < until:
            return caller
        caller = (await self._database.read(find_callers, [digest])).get(digest)
        if caller is None:
            raise lapsed_error()
        if not caller.ticket_for:
            self._known_keys[digest] = (caller, now + RECHECK_SECONDS)
        return caller

    async def count_turn(self, caller: Caller) -> None:
        if caller.secret_hash is None:
            return
        limit = self._settings.turns_per_minute
        if caller.ticket_for:
            limit = max(1, int(limit * _TICKET_SHARE))
        if await self._rate_limit.count(caller.secret_hash) > limit:
            raise RateLimitedError(
                f"The limit is {limit} turns a minute. Wait for the next minute, then send again."
            )

    @contextmanager
    def watch(self, caller: Caller) -> Iterator[asyncio.Future[None]]:
        """For a lasting connection: the future resolves once its key or ticket is no longer valid."""
        lapsed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._watched[lapsed] = caller
        try:
            yield lapsed
        finally:
            del self._watched[lapsed]

    async def recheck(self) -> None:
        watched = dict(self._watched)
        hashes = list({caller.secret_hash for caller in watched.values() if caller.secret_hash})
        valid: set[bytes | None] = set() if not watched or await self.has_keys() else {None}
        for start in range(0, len(hashes), _HASHES_PER_QUERY):
            valid.update(await self._database.read(find_callers, hashes[start : start + _HASHES_PER_QUERY]))
        for lapsed, caller in watched.items():
            if caller.secret_hash not in valid and not lapsed.done():
                lapsed.set_result(None)

    def _check_local(self, connection: HTTPConnection) -> None:
        """With no keys, any web page could otherwise reach the server through its visitor's browser."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        try:
            is_local = is_loopback(urlsplit(f"//{host}").hostname)
        except ValueError:
            is_local = False
        if not is_local:
            raise ForbiddenError(
                "With no keys, the server answers only as localhost. Make one: threadkeep keys create"
            )
        if origin not in (None, f"http://{host}", f"https://{host}", *self._settings.allowed_origins):
            raise ForbiddenError("This origin may not call the server. Add it to THREADKEEP_ALLOWED_ORIGINS.")


def _secret_of(connection: HTTPConnection) -> str | None:
    scheme, _, secret = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip()
    # As Anthropic's older SDKs send it.
    if secret := connection.headers.get("x-api-key", "").strip():
        return secret
    offered: list[str] = connection.scope.get("subprotocols", [])
    return next(
        (each.removeprefix(_BEARER_SUBPROTOCOL) for each in offered if each.startswith(_BEARER_SUBPROTOCOL)),
        None,
    )
