"""Carries live events, stops and turn counts between processes, through Redis or Valkey.

Nothing here is needed for a right result. What is lost while Redis is away, each process finds in the
database a moment later.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, TypeAdapter

from threadkeep import metrics
from threadkeep.errors import ConfigurationError
from threadkeep.frames import DeltaFrame, MessageFrame, StatusFrame, SummaryFrame
from threadkeep.logs import log
from threadkeep.objects import new_id
from threadkeep.service.live.bus import Bus, Changed, SharedEvent
from threadkeep.service.tasks import Tasks

if TYPE_CHECKING:
    from redis.asyncio import Redis
    from redis.asyncio.client import PubSub

BATCH_SECONDS = 0.03
_TIMEOUT_SECONDS = 2
_RECONNECT_SECONDS = 0.5
_CONNECTED = "redis_connected"
_PREFIX = "threadkeep:"
_STOPS = "stops"
_Frame = Annotated[MessageFrame | DeltaFrame | StatusFrame | SummaryFrame, Field(discriminator="type")]
# The sender, and its events. None stands for `Changed`.
_BATCH: TypeAdapter[tuple[str, list[_Frame | None]]] = TypeAdapter(tuple[str, list[_Frame | None]])


def connect_to_redis(url: str) -> "Redis":
    try:
        from redis.asyncio import Redis
        from redis.asyncio.retry import Retry
        from redis.backoff import NoBackoff
    except ImportError:
        raise ConfigurationError(
            "THREADKEEP_REDIS_URL needs threadkeep's `redis` extra. Install it."
        ) from None
    try:
        client: Redis = Redis.from_url(
            url.replace("valkey://", "redis://", 1),
            socket_connect_timeout=_TIMEOUT_SECONDS,
            socket_timeout=_TIMEOUT_SECONDS,
            health_check_interval=5,
            max_connections=10_000,
            retry=Retry(NoBackoff(), 0),
        )
    except ValueError:
        raise ConfigurationError("THREADKEEP_REDIS_URL is not a valid URL.") from None
    return client


class Relay:
    """Each conversation has a channel, so a process hears only of those that its clients follow."""

    def __init__(self, url: str, bus: Bus, stop_reply: Callable[[str, int], object]) -> None:
        self._redis = connect_to_redis(url)
        # Channels, unlike keys, are shared by all of a server's databases.
        database = self._redis.connection_pool.connection_kwargs.get("db")
        self._channel = f"{_PREFIX}{database}:" if database else _PREFIX
        self._bus = bus
        self._stop_reply = stop_reply
        self._name = new_id("p", 6)
        self._tasks = Tasks()
        self._outbox: dict[str, list[SharedEvent]] = {}
        self._stops: list[tuple[str, int]] = []
        self._has_mail = asyncio.Event()
        self._followed_changed = asyncio.Event()
        self._state: str | None = None

    def start(self) -> None:
        self._bus.relay = self
        self._tasks.spawn(self._stay_connected())

    async def aclose(self) -> None:
        self._bus.relay = None
        await self._tasks.aclose()
        await self._redis.aclose()

    def send(self, conversation_id: str, event: SharedEvent) -> None:
        if not self._is_up:
            return
        waiting = self._outbox.setdefault(conversation_id, [])
        last = waiting[-1] if waiting else None
        if isinstance(last, DeltaFrame) and isinstance(event, DeltaFrame) and event.follows(last):
            waiting[-1] = DeltaFrame(seq=last.seq, offset=last.offset, text=last.text + event.text)
        else:
            waiting.append(event)
        self._has_mail.set()

    def send_stop(self, conversation_id: str, seq: int) -> None:
        if self._is_up:
            self._stops.append((conversation_id, seq))
            self._has_mail.set()

    def note_followed(self) -> None:
        self._followed_changed.set()

    async def count(self, name: str, seconds: int) -> int:
        """Adds one to a count that all processes share. 0 if Redis is away."""
        from redis import RedisError

        if self._is_up:
            with suppress(RedisError, OSError):
                counting = self._redis.pipeline(transaction=False)
                counting.incr(_PREFIX + name)
                counting.expire(_PREFIX + name, seconds)
                return int((await counting.execute())[0])
        return 0

    async def _stay_connected(self) -> None:
        from redis.exceptions import AuthenticationError, NoPermissionError, RedisError

        while True:
            try:
                async with self._redis.pubsub() as channels, asyncio.TaskGroup() as group:
                    await channels.subscribe(self._channel + _STOPS)
                    self._note(_CONNECTED)
                    group.create_task(self._listen(channels))
                    group.create_task(self._follow(channels))
                    group.create_task(self._publish())
            except* (AuthenticationError, NoPermissionError):
                self._note("redis_refused_the_credentials")
            except* (RedisError, OSError):
                self._note("redis_unreachable")
            self._outbox, self._stops = {}, []
            await self._redis.connection_pool.disconnect()
            await asyncio.sleep(_RECONNECT_SECONDS)

    @property
    def _is_up(self) -> bool:
        return self._state == _CONNECTED

    def _note(self, state: str) -> None:
        if state != self._state:
            (log.info if state == _CONNECTED else log.warning)(state)
        self._state = state
        metrics.REDIS_UP.set(self._is_up)

    async def _publish(self) -> None:
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            outbox, stops, self._outbox, self._stops = self._outbox, self._stops, {}, []
            pipeline = self._redis.pipeline(transaction=False)
            for stop in stops:
                pipeline.publish(self._channel + _STOPS, json.dumps(stop))
            for conversation_id, events in outbox.items():
                frames = [None if isinstance(event, Changed) else event for event in events]
                pipeline.publish(self._channel + conversation_id, _BATCH.dump_json((self._name, frames)))
            await pipeline.execute()
            await asyncio.sleep(BATCH_SECONDS)

    async def _follow(self, channels: "PubSub") -> None:
        subscribed: set[str] = set()
        while True:
            self._followed_changed.clear()
            wanted = {self._channel + conversation_id for conversation_id in self._bus.followed}
            if added := wanted - subscribed:
                await channels.subscribe(*added)
            if dropped := subscribed - wanted:
                await channels.unsubscribe(*dropped)
            subscribed = wanted
            await asyncio.sleep(BATCH_SECONDS)
            await self._followed_changed.wait()

    async def _listen(self, channels: "PubSub") -> None:
        while True:
            heard: dict[str, Any] | None = await channels.get_message(timeout=1)
            if heard and heard["type"] == "message":
                # During an upgrade, a newer process may send what this one cannot read.
                with suppress(ValueError, TypeError):
                    self._take(heard["channel"].decode().removeprefix(self._channel), heard["data"])

    def _take(self, channel: str, data: bytes) -> None:
        if channel == _STOPS:
            self._stop_reply(*json.loads(data))
        elif not data.startswith(b'["%s"' % self._name.encode()):
            for frame in _BATCH.validate_json(data)[1]:
                self._bus.deliver(channel, frame or Changed())
