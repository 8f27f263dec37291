"""Nothing that a release offered has gone or become required."""

import json
from functools import cache

import pytest

import threadkeep
import threadkeep.client
from tests.released.comparing import lost_callables, lost_frames, lost_routes, lost_settings
from tests.released.fixtures import RELEASES, read
from tests.released.surface import surface

LOSSES = {
    "openapi": lost_routes,
    "frames": lost_frames,
    "settings": lost_settings,
    "commands": lost_callables,
    "names": lost_callables,
}
today = cache(surface)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("part", LOSSES)
def test_all_that_was_released_is_still_offered(release, part):
    assert list(LOSSES[part](json.loads(read(release, f"{part}.json")), today()[part])) == []


@pytest.mark.parametrize(
    ("part", "old", "new", "loss"),
    [
        ("openapi", '/rewind"', '/back"', "POST /api/conversations/{id}/rewind has gone"),
        ("openapi", '"name":"retired"', '"name":"old"', "query.retired has gone"),
        ("openapi", '"required":false', '"required":true', "query.limit is now required"),
        ("openapi", '"forked_from":', '"parent":', "forked_from has gone"),
        ("openapi", '"truncated",', "", "status cannot be 'truncated'"),
        ("openapi", '"required":["seq"]', '"required":["seq","epoch"]', "epoch is now required"),
        ("openapi", '"maxItems":100,', '"maxItems":10,', "passages has a tighter maxItems"),
        ("frames", '"const":"pong"', '"const":"pang"', "type cannot be 'pong'"),
        ("frames", '"offset","text"]', '"text"]', "offset may now be left out"),
        ("settings", '"redis_url"', '"bus_url"', "redis_url has gone"),
        ("commands", '"--read-only"', '"--reader"', "keys create: --read-only has gone"),
        ("commands", ',"markdown"', "", "--format cannot be markdown"),
        ("names", '.Client.rewind"', '.Client.back"', "Client.rewind has gone"),
        ("names", '"name":"passages"', '"name":"notes"', "passages has gone"),
        ("names", '"fields":["', '"fields":["first","', "the order was"),
    ],
)
def test_the_comparison_sees_a_loss(part, old, new, loss):
    text = read("273d32f", f"{part}.json").decode()
    assert loss in "\n".join(LOSSES[part](json.loads(text), json.loads(text.replace(old, new))))


async def test_asking_a_summarizer_gives_text():
    """The comparison sees how a function is called, but not what it returns."""

    async def complete(request):
        return request[0]["content"].upper()

    assert await threadkeep.Summarizer(complete, 100).ask([{"role": "user", "content": "Hello"}]) == "HELLO"


def test_no_name_is_exported_by_accident():
    """Each is a promise from the next release on. Add a new one here on purpose."""
    added = set()
    released = {name for release in RELEASES for name in json.loads(read(release, "names.json"))}
    modules = (threadkeep, threadkeep.client)
    assert {f"{each.__name__}.{name}" for each in modules for name in each.__all__} - released == added
