"""HTTP connections to one provider, each lent to one call at a time."""

import asyncio
import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import httpx

from threadkeep.errors import ConfigurationError

MAX_IDLE_CONNECTIONS = 100
KEEP_ALIVE_SECONDS = 30


class Connections:
    """httpx's own pool scans every connection for every request, which collapses at a few hundred
    streams. So each transport here holds one connection. A bare transport also follows no redirect,
    which could carry the key to another host, and keeps no cookie.
    """

    def __init__(self, url: httpx.URL) -> None:
        self._proxy = _proxy_for(url)
        try:
            self._idle = [self._new_transport()]
        except (ValueError, ImportError, httpx.InvalidURL):
            raise ConfigurationError(
                "The proxy that the environment names cannot be used. Set HTTPS_PROXY or HTTP_PROXY "
                "to an http:// address, or list the provider in NO_PROXY. SOCKS needs the `socksio` package."
            ) from None
        self._closing: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def send(self, request: httpx.Request, seconds: float) -> AsyncIterator[httpx.Response]:
        """`seconds` bounds the wait for the headers. Leaving with the body unread hangs up."""
        transport = self._idle.pop() if self._idle else self._new_transport()
        reusable = False
        try:
            async with asyncio.timeout(seconds):
                response = await transport.handle_async_request(request)
            yield response
            reusable = response.is_closed
        finally:
            if reusable and len(self._idle) < MAX_IDLE_CONNECTIONS:
                self._idle.append(transport)
            else:
                # In a task of its own, so that a second cancel cannot leave the model generating.
                task = asyncio.create_task(transport.aclose())
                self._closing.add(task)
                task.add_done_callback(self._closing.discard)

    async def aclose(self) -> None:
        idle, self._idle = self._idle, []
        await asyncio.gather(*self._closing, *(transport.aclose() for transport in idle))

    def _new_transport(self) -> httpx.AsyncHTTPTransport:
        limits = httpx.Limits(max_connections=1, keepalive_expiry=KEEP_ALIVE_SECONDS)
        return httpx.AsyncHTTPTransport(verify=_trusted_certificates(), proxy=self._proxy, limits=limits)


@cache
def _trusted_certificates() -> ssl.SSLContext:
    """Reading them takes far longer than a call does."""
    try:
        return httpx.create_ssl_context()
    except OSError:
        raise ConfigurationError("SSL_CERT_FILE does not name a file of PEM certificates.") from None


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _proxy_for(url: httpx.URL) -> str | None:
    """The proxy that the environment names, except for a server on this machine."""
    if _is_this_machine(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
