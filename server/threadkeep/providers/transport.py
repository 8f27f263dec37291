"""Carries the adapters' httpx requests over aiohttp.

httpx's own transport parses HTTP in Python, and its pool scans every connection for every request, which
collapses at a few hundred streams.
"""

import ipaddress
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache, cached_property

import aiohttp
import httpx
import yarl

from threadkeep.errors import ConfigurationError

KEEP_ALIVE_SECONDS = 30


class Transport(httpx.AsyncBaseTransport):
    """For one provider. It keeps no cookie and follows no redirect, which could carry the key elsewhere."""

    def __init__(self, url: httpx.URL) -> None:
        self._proxy = _proxy_for(url)
        self._certificates = _trusted_certificates()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, ssl=self._certificates, keepalive_timeout=KEEP_ALIVE_SECONDS
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy,
            # A compressed stream can be held back until its block is full.
            headers={"accept-encoding": "identity"},
            auto_decompress=False,
            # The adapters keep their own deadlines.
            timeout=aiohttp.ClientTimeout(),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        try:
            response = await self._session.request(
                request.method,
                yarl.URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                data=request.content or None,
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise httpx.ConnectError(str(error)) from error
        except aiohttp.ClientError as error:
            raise httpx.ReadError(str(error)) from error
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content = self._response.content
        try:
            while arrived := await content.readany():
                yield arrived
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            # aiohttp raises as soon as the connection breaks, even if text that came before is still unread.
            content.set_exception(None)  # type: ignore[arg-type]
            yield content.read_nowait()
            raise httpx.ReadError(str(error)) from error

    async def aclose(self) -> None:
        """With the body unread this hangs up, so that the model stops generating."""
        self._response.release()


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


def _proxy_for(url: httpx.URL) -> yarl.URL | None:
    """The proxy that the environment names, except for a server on this machine."""
    if _is_this_machine(url.host) or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy:
        return None
    with suppress(ValueError):
        parsed = yarl.URL(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.host and parsed.scheme in ("http", "https"):
            return parsed
    raise ConfigurationError(
        "The proxy that the environment names cannot be used. Set HTTPS_PROXY or HTTP_PROXY "
        "to an http:// address, or list the provider in NO_PROXY."
    )
