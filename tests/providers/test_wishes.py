"""A turn's `top_p`, `seed`, `stop`, penalties and `store`, on their way to each vendor."""

from random import Random

import pytest

from tests.support.fake_provider import Reply
from threadkeep.bodies import Sampling
from threadkeep.errors import ProviderError
from threadkeep.providers.base import Finished, Text
from threadkeep.providers.stops import until_a_stop

OPEN = {"top_p": 0.5, "seed": 0, "stop": ["END"], "frequency_penalty": 0.25, "presence_penalty": -1}
ALL = Sampling(**OPEN, store=False)
GEMINI = {"topP": 0.5, "seed": 0, "stopSequences": ["END"]}
USUAL = {"model", "messages", "system", "stream", "stream_options", "max_tokens"}
USUAL |= {"maxOutputTokens", "num_ctx", "num_predict"}


def wishes_in(body):
    fields = body.get("options") or body.get("generationConfig") or body
    return {name: value for name, value in fields.items() if name not in USUAL}


@pytest.mark.parametrize(
    ("provider", "name", "sent", "refusals"),
    [
        ("openai", "chat", OPEN | {"store": False}, 0),
        ("openai", "o3", {"seed": 0, "store": False}, 4),
        ("openai", "mistral-small", {name: OPEN[name] for name in OPEN.keys() - {"seed"}}, 1),
        ("ollama", "chat", OPEN, 0),
        ("gemini", "chat", GEMINI | {"frequencyPenalty": 0.25, "presencePenalty": -1}, 0),
        ("gemini", "gemini-2.5-flash", GEMINI, 1),
        ("anthropic", "chat", {"top_p": 0.5, "stop_sequences": ["END"]}, 0),
    ],
)
async def test_a_model_is_sent_what_it_takes_and_refuses_the_rest_once(
    connect, provider, name, sent, refusals
):
    caller = await connect(provider, name, max_attempts=1)
    for _ in range(2):
        await caller.complete(sampling=ALL)
        assert wishes_in(caller.body) == sent
    assert len(caller.fake.rejected) == refusals


async def test_stops_hold_even_where_the_vendor_is_not_sent_them(connect, provider):
    caller = await connect(provider, temperature=1)
    caller.fake.script(Reply(["One\n", "two\n", "\nthree"]))
    awkward = Sampling(top_p=0.5, seed=-(2**62), stop=[*"ABCDEF", "\n\n"])
    answer = await caller.complete(sampling=awkward)
    assert (answer.text, answer.reason, caller.fake.rejected) == ("One\ntwo", "complete", [])


async def test_one_callers_bad_value_is_refused_and_not_remembered(connect):
    caller = await connect()
    caller.fake.script(Reply(status=400, error="top_p must be in (0, 1], got 0."))
    with pytest.raises(ProviderError, match="`top_p`") as raised:
        await caller.complete(sampling=Sampling(top_p=0))
    assert raised.value.detail.reason == "bad_request"
    await caller.complete(sampling=Sampling(top_p=0.5))
    assert caller.body["top_p"] == 0.5


async def test_a_stop_is_found_however_the_text_is_split():
    random = Random(1)

    def word(longest):
        return "".join(random.choices("abc", k=random.randint(1, longest)))

    async def events(pieces):
        for piece in pieces:
            yield Text(piece)
        yield Finished("truncated", None)

    for _ in range(500):
        pieces, stop = [word(3) for _ in range(6)], word(4)
        *texts, end = [event async for event in until_a_stop(events(pieces), [stop])]
        before, found, _ = "".join(pieces).partition(stop)
        assert "".join(each.text for each in texts) == before
        assert end.reason == ("complete" if found else "truncated")
