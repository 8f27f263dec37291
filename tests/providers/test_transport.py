"""Connections: reuse, many at once, TLS, proxies and redirects."""

import asyncio
import gzip
import socket
import ssl
from contextlib import suppress

import pytest
import trustme

from tests.support.fake_calls import Caller
from tests.support.fake_gemini import FakeGemini
from tests.support.fake_provider import FakeProvider, Reply
from tests.support.fake_vendor import sse
from tests.support.server import wait_until
from threadkeep.errors import ConfigurationError, ProviderError
from threadkeep.providers import transport
from threadkeep.providers.base import TransientProviderError


@pytest.fixture
def proxy(monkeypatch):
    """A server that the environment names as the proxy for everything."""
    with FakeProvider() as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", server.origin)
        yield server


async def test_calls_in_a_row_share_one_connection(caller):
    caller.fake.script(Reply(), Reply(status=503))
    for _ in range(3):
        await caller.reply()
    assert caller.fake.connections_made == 1


async def test_no_stream_waits_for_another_to_end(connect):
    caller, held = await connect(), Reply("one two", hold_after=1)
    caller.fake.respond_with(lambda request: held)
    streams = [await Caller(caller.models).stream() for _ in range(250)]
    assert {event.text for event in await asyncio.gather(*map(anext, streams))} == {"one"}
    held.release()
    for stream in streams:
        assert [event async for event in stream][-1].reason == "complete"


async def test_a_provider_that_is_down_does_not_stop_the_start(connect):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        caller = await connect(base_url=f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")
        with pytest.raises(TransientProviderError, match=r"Cannot reach.*THREADKEEP_BASE_URL"):
            await caller.reply()
    assert len(caller.calls) == 3


async def test_a_certificate_is_refused_until_its_authority_is_named(connect, monkeypatch, tmp_path, request):
    authority = trustme.CA()
    monkeypatch.setattr(FakeProvider, "tls", ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    authority.issue_cert("127.0.0.1").configure_cert(FakeProvider.tls)
    with pytest.raises(ProviderError, match="SSL_CERT_FILE"):
        await (await connect()).reply()

    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    transport._trusted_certificates.cache_clear()
    request.addfinalizer(transport._trusted_certificates.cache_clear)
    assert await (await connect()).reply() == "Noted."


async def test_text_that_is_still_unread_when_the_connection_breaks_is_kept(connect):
    caller, reply = await connect(), Reply("one two three four", hold_after=1, break_after=3)
    caller.fake.script(reply)
    events = await caller.stream()
    assert (await anext(events)).text == "one"
    reply.release()
    await asyncio.to_thread(wait_until, lambda: not caller.fake.open_connections)
    for _ in range(10):
        await asyncio.sleep(0)
    assert (await anext(events)).text == " two three"
    with pytest.raises(TransientProviderError, match="broke"):
        await anext(events)


async def test_a_redirect_is_not_followed(connect):
    caller = await connect(provider_key="key")
    with FakeProvider() as other:
        caller.fake.script(Reply(status=307, headers={"location": f"{other.base_url}/chat/completions"}))
        with pytest.raises(ProviderError, match="Redirects are not followed"):
            await caller.reply()
    assert other.connections_made == 0


async def test_a_server_on_this_machine_is_reached_without_the_proxy(connect, proxy):
    assert await (await connect()).reply() == "Noted."
    assert proxy.connections_made == 0


@pytest.mark.parametrize(("no_proxy", "is_proxied"), [("", True), ("127.0.0.1", False)])
async def test_other_servers_are_reached_through_the_proxy(connect, proxy, monkeypatch, no_proxy, is_proxied):
    monkeypatch.setattr(transport, "_is_this_machine", lambda host: False)
    monkeypatch.setenv("no_proxy", no_proxy)
    caller = await connect()
    assert (proxy.connections_made, caller.fake.connections_made) == ((1, 0) if is_proxied else (0, 1))


@pytest.mark.parametrize("address", ["socks5://127.0.0.1:1", "http://127.0.0.1:port", "http://"])
async def test_a_proxy_that_cannot_be_used_is_named(connect, monkeypatch, address):
    monkeypatch.setattr(transport, "_is_this_machine", lambda host: False)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", address)
    with pytest.raises(ConfigurationError, match="NO_PROXY"):
        await connect()


async def test_a_gateways_login_query_and_last_slash_are_honoured(connect):
    with FakeProvider() as gateway:
        url = gateway.base_url.replace("//", "//ann:p%40ss@") + "/?api-version=1"
        await (await connect(base_url=url)).reply()
    request = gateway.http_requests[-1]
    assert request.target == "/v1/chat/completions?api-version=1"
    assert request.headers["authorization"] == "Basic YW5uOnBAc3M="


async def test_a_gateways_query_joins_the_adapters_own(connect):
    with FakeGemini() as gateway, suppress(ProviderError):  # the fake wants no other query
        await (await connect("gemini", "a b", base_url=f"{gateway.base_url}?sig=a%2Bb%26c")).reply()
    target = gateway.http_requests[-1].target
    assert target == "/v1beta/models/a%20b:streamGenerateContent?alt=sse&sig=a%2Bb%26c"


async def test_a_proxy_that_tunnels_is_not_shown_the_key(connect, proxy, monkeypatch):
    monkeypatch.setattr(transport, "_is_this_machine", lambda host: False)
    monkeypatch.setenv("https_proxy", proxy.origin)
    with FakeProvider() as behind:
        caller = await connect(base_url=behind.base_url.replace("http", "https"), provider_key="secret")
        with pytest.raises(TransientProviderError, match="Cannot reach"):
            await caller.reply()
    assert {request.method for request in proxy.http_requests} == {"CONNECT"}
    assert "secret" not in str(proxy.http_requests)


async def test_a_stream_that_is_compressed_unasked_is_read(connect):
    caller = await connect()
    event = sse({"choices": [{"delta": {"content": "Packed."}, "finish_reason": "stop"}]})
    caller.fake.script(Reply(raw=[gzip.compress(event)], headers={"content-encoding": "gzip"}))
    assert await caller.reply() == "Packed."
