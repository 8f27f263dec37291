"""Connections to a provider: its proxy, the certificates to trust, and a body's bytes as they arrive."""

import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache

import aiohttp
import httpx
from yarl import URL

from threadkeep.errors import ConfigurationError

KEEP_ALIVE_SECONDS = 30
# TimeoutError is an OSError.
NETWORK_FAULTS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)


def open_session(url: URL) -> aiohttp.ClientSession:
    """Keys go with each request, because a proxy is shown the session's own headers."""
    proxy, certificates = _proxy_for(url), _trusted_certificates()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=certificates, keepalive_timeout=KEEP_ALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=proxy,
        # A compressed stream can be held back until its block is full.
        headers={"user-agent": "threadkeep", "accept-encoding": "identity"},
        # The adapters keep their own deadlines.
        timeout=aiohttp.ClientTimeout(),
    )


async def chunks_of(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        while arrived := await response.content.readany():
            yield arrived
    except NETWORK_FAULTS:
        # aiohttp raises as soon as the connection breaks, even if text that came before is still unread.
        response.content.set_exception(None)  # type: ignore[arg-type]
        if unread := response.content.read_nowait():
            yield unread
        raise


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


def _proxy_for(url: URL) -> URL | None:
    """The proxy that the environment names, except for a server on this machine."""
    if _is_this_machine(url.host or "") or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy:
        return None
    with suppress(ValueError):
        parsed = URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.host and parsed.scheme in ("http", "https"):
            return parsed
    raise ConfigurationError(
        "The proxy that the environment names cannot be used. Set HTTPS_PROXY or HTTP_PROXY "
        "to an http:// address, or list the provider in NO_PROXY."
    )
