from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import openai
import pytest
from sqlalchemy import select

from tests.api.compat.sdks import openai_sdk as sdk
from tests.support.fake_provider import Reply
from tests.support.server import Chat
from tests.support.talk import english
from threadkeep.store.db.database import Database
from threadkeep.store.db.schema import history_marks

sqlite_only = pytest.mark.sqlite_only


def conversations(server):
    return server.http.get("/api/conversations").json()["data"]


class Talker:
    """A client that keeps its own history and resends it."""

    def __init__(self, server, name=None, keep=None, client=None, **parameters):
        self.server, self.keep, self.parameters = server, keep, parameters
        self.headers = {"X-Conversation-Id": name} if name else {}
        self.client = client or sdk(server)
        self.history = []

    def say(self, text=None, system=None):
        self.history += [{"role": "user", "content": text}] if text else []
        sent = [{"role": "system", "content": system}] * bool(system) + self.history[-(self.keep or 10**6) :]
        raw = self.client.chat.completions.with_raw_response.create(
            model="chat", messages=sent, extra_headers=self.headers, **self.parameters
        )
        self.chat = Chat(self.server, raw.headers["x-conversation-id"])
        self.history.append({"role": "assistant", "content": raw.parse().choices[0].message.content})
        return self.chat.id

    @property
    def texts(self):
        return [message["content"] for message in self.history]


@pytest.fixture
def counting(fake):
    fake.respond_with(lambda _: f"Answer {len(fake.requests)}.")


def test_the_sdk_reads_whole_and_streamed_answers(server, fake):
    client, asked = (
        sdk(server),
        [{"role": "user", "content": [{"type": "text", "text": "Hi"}, {"type": "text", "text": "there"}]}],
    )
    assert [model.id for model in client.models.list()] == ["chat"]
    fake.script(Reply("One two three", finish_reason="length"), Reply("Four five"))
    whole = client.chat.completions.create(model="chat", messages=asked)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("One two three", "length")
    assert (whole.usage.prompt_tokens, fake.requests[0].texts[-1]) == (
        fake.requests[0].tokens,
        "Hi\nthere",
    )
    chunks = list(
        client.chat.completions.create(
            model="chat", messages=asked, stream=True, stream_options={"include_usage": True}
        )
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == "Four five"
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.completion_tokens) == ("stop", 2)


@sqlite_only
async def test_the_agents_sdk_keeps_one_conversation(server, counting):
    import agents

    agents.set_tracing_disabled(True)
    async with openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key="unused") as client:
        agent = agents.Agent(
            "clerk", instructions="Be brief.", model=agents.OpenAIChatCompletionsModel("chat", client)
        )
        first = await agents.Runner.run(agent, "Hi")
        second = agents.Runner.run_streamed(
            agent, [*first.to_input_list(), {"role": "user", "content": "More"}]
        )
        async for _ in second.stream_events():
            pass
    assert second.final_output == "Answer 2."
    assert [each["last_seq"] for each in conversations(server)] == [4]


@pytest.mark.parametrize(
    "how",
    [{}, {"user": "u1", "keep": 10}, {"name": "named", "keep": 4}, {"name": "named", "keep": 1}],
    ids=str,
)
def test_a_history_far_past_the_window_is_stored_once(server, fake, database_url, how):
    # Folding the text is most of the cost, and is the same work on either database.
    windows = 3 if how.get("name") else 20 if database_url.startswith("sqlite") else 6
    talker = Talker(server, **how)
    for n in range(2 * windows + 2):
        talker.say(english(n, padding=100), system=f"The time is 10:{n:02}.")
    assert sum(map(fake.count, talker.texts)) > windows * 2000
    assert len(conversations(server)) == 1
    assert talker.chat.texts() == talker.texts
    assert fake.requests[-1].messages[0]["content"].startswith(f"The time is 10:{n:02}.")
    assert talker.chat.settled()["summary"]["version"] > 0
    assert server.faults() == []


@sqlite_only
@pytest.mark.parametrize("how", [{}, {"user": "u1", "keep": 5}, {"name": "named", "keep": 5}], ids=str)
def test_the_same_words_over_and_over_are_each_stored(server, how):
    talker = Talker(server, **how)
    assert len({talker.say("Go on.") for _ in range(15)}) == 1
    assert talker.chat.texts() == talker.texts


@pytest.mark.parametrize(
    "how", [{}, {"user": "u1", "keep": 7}, {"name": "named"}, {"name": "named", "keep": 7}], ids=str
)
@pytest.mark.parametrize(("cut", "edited"), [(-1, None), (6, "Edited")])
def test_a_departure_rewinds_with_the_header_and_forks_without(server, counting, how, cut, edited):
    talker = Talker(server, **how)
    for n in range(20):
        talker.say(f"Question {n}")
    original, before = talker.chat, talker.texts
    del talker.history[cut:]
    changed = talker.say(edited)
    assert talker.say("And then?") == changed
    assert talker.chat.texts() == talker.texts
    if "name" in how:
        assert changed == original.id
    else:
        assert (talker.chat.read()["forked_from"], original.texts()) == (original.id, before)
    assert server.faults() == []


@pytest.mark.parametrize(("how", "kept"), [({}, 0), ({"user": "u1", "keep": 7}, 4)], ids=str)
def test_a_history_finds_its_conversation_again_after_an_undo(server, counting, how, kept):
    talker = Talker(server, **how)
    [first] = {talker.say(f"Question {n}") for n in range(10)}
    talker.chat.turn("Edited elsewhere.", replaces=kept + 1)
    talker.chat.call("/unrewind")
    assert talker.say("And then?") == first
    assert talker.chat.texts() == talker.texts


def test_an_erasure_leaves_no_hash_of_the_message_on_either_side_of_an_edit(server, counting, database_url):
    talker = Talker(server, "named", user="u1")
    for n in range(8):
        talker.say(f"Question {n}")
    del talker.history[4:]
    for n in range(5):
        talker.say(f"Another {n}")
    talker.chat.delete("/messages/3")
    with closing(Database(database_url)) as database:
        marked = database.write_and_wait(
            lambda connection: set(connection.scalars(select(history_marks.c.seq)))
        )
    # The mark of reply 18 was made of messages 3, 4, 17 and 18, and that of reply 6 of 3 to 6.
    assert {2, 26} <= marked
    assert not marked & {4, 6, 18}


@sqlite_only
def test_one_strangers_settings_do_not_refuse_the_next(serve, fake):
    fake.window, fake.tell_window = {"chat": 2000, "summarizer": 2000, "large": 30_000}, True
    client = sdk(serve(context_window=None))
    for model, limit in (("large", 10_000), ("chat", None)):
        asked = [{"role": "user", "content": f"Hello, {model}."}]
        answer = client.chat.completions.create(model=model, messages=asked, max_tokens=limit)
        assert answer.choices[0].message.content == "Noted."


def test_people_who_open_alike_never_share_a_conversation(server):
    talkers = [Talker(server) for _ in range(12)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda talker: talker.say("hi"), talkers))
        for text in ("I am number {}.", "Who am I?"):
            ids = list(pool.map(lambda n, text=text: talkers[n].say(text.format(n)), range(12)))
    assert len(set(ids)) == 12
    assert [talker.chat.texts() for talker in talkers] == [talker.texts for talker in talkers]


@sqlite_only
def test_a_stranger_gets_neither_a_system_prompt_nor_a_users_chat(server, fake):
    Talker(server).say("hi", system="Ana's notes.")
    known = Talker(server, user="ben")
    known.say("hi")
    for n in range(2):
        stranger = Talker(server)
        stranger.history = known.history[:2]
        assert stranger.say(f"Who is there, {n}?") != known.chat.id
        assert "Ana" not in str(fake.requests[-1].messages)


@sqlite_only
def test_without_a_user_the_end_of_a_history_finds_nothing(server, counting):
    talker = Talker(server)
    [first] = {talker.say(f"Question {n}") for n in range(5)}
    talker.keep = 7
    assert talker.say("More") != first


@pytest.mark.parametrize("how", [{}, {"name": "named"}, {"name": "named", "keep": 1}], ids=str)
def test_an_sdks_retry_stores_nothing_twice(serve, fake, how):
    server = serve(max_attempts=1)
    talker = Talker(server, client=sdk(server, max_retries=1), **how)
    talker.say("First")
    fake.script(Reply(status=500))
    talker.say("Second")
    # The answer is lost on its way, so the same request comes again.
    talker.history.pop()
    talker.headers["x-stainless-retry-count"] = "1"
    talker.say()
    assert len(conversations(server)) == 1
    assert [each["content"] for each in talker.chat.messages(retired=True) if each["content"]] == talker.texts
    assert len(fake.requests) == 3


@pytest.mark.parametrize("how", [{}, {"user": "u1"}, {"name": "named"}], ids=str)
def test_an_erased_message_that_the_client_resends_stays_erased(server, fake, counting, how):
    talker = Talker(server, **how)
    [first] = {talker.say(text) for text in ("One", "Two", "My PIN is 4821", "Four")}
    talker.chat.delete("/messages/5")
    assert [talker.say("Five"), talker.say("Six")] == [first, first]
    assert "4821" not in str(talker.chat.texts()) + str(fake.requests[-1].messages)


@sqlite_only
def test_the_header_names_a_conversation_by_id_and_keeps_its_system_prompt(server, fake):
    chat = server.new_chat(system="You are an examiner.")
    chat.turn("Earlier.")
    assert Talker(server, chat.id).say("Later.") == chat.id
    assert fake.requests[-1].texts == [
        "You are an examiner.",
        "Earlier.",
        "Noted.",
        "Later.",
    ]


@sqlite_only
def test_parameters_apply_to_their_own_turn(server, fake):
    talker = Talker(server, temperature=0.3, max_tokens=20)
    talker.say("One")
    talker.parameters = {}
    talker.say("Two")
    talker.parameters = {"max_completion_tokens": 100_000}
    talker.say("Three")
    assert [(each.body.get("temperature"), each.output_limit) for each in fake.requests] == [
        (0.3, 20),
        (None, 250),
        (None, 1000),
    ]


@sqlite_only
@pytest.mark.parametrize("stream", [False, True])
def test_faults_come_as_the_sdks_errors(server, fake, stream):
    def ask(content="Hi", **parameters):
        answer = sdk(server).chat.completions.create(
            model="chat", messages=[{"role": "user", "content": content}], stream=stream, **parameters
        )
        return list(answer)

    tool = {"name": "f"}
    for name, value in (("functions", [tool]), ("n", 2), ("top_p", 5), ("logit_bias", {"1": 1})):
        with pytest.raises(openai.BadRequestError, match=f"{name}`"):
            ask(**{name: value})
    with pytest.raises(openai.BadRequestError, match="image_url"):
        ask([{"type": "image_url", "image_url": {"url": "data:,"}}])
    for plain in ({}, {"store": False}):
        with pytest.raises(openai.BadRequestError) as overflow:
            ask("word " * 3000, **plain)
        assert overflow.value.code == "context_length_exceeded"
    assert conversations(server) == []
    fake.script(Reply("One two three", break_after=2))
    with pytest.raises(openai.APIError):
        ask()
    server.new_key()
    with pytest.raises(openai.AuthenticationError):
        ask()


TITLE_REQUEST = [{"role": "user", "content": "Write a short title for this chat: ..."}]
BUILT_IN_TOOL = {"type": "function", "function": {"name": "get_current_timestamp", "parameters": {}}}


@sqlite_only
def test_requests_shaped_as_open_webui_sends_them(serve, counting):
    server = serve(ignore_parameters="tools")
    headers = {"X-Conversation-Id": "7d3c5e0a", "X-Passthrough": ""}
    turn = {
        "model": "chat",
        "stream": True,
        "stream_options": {"include_usage": True},
        "tools": [BUILT_IN_TOOL],
    }
    messages = [{"role": "user", "content": "Hi"}]
    answer = server.http.post("/v1/chat/completions", json=turn | {"messages": messages}, headers=headers)
    assert answer.text.endswith("data: [DONE]\n\n")
    title = {"model": "chat", "messages": TITLE_REQUEST, "stream": False, "max_completion_tokens": 1000}
    answer = server.http.post(
        "/v1/chat/completions", json=title, headers=headers | {"X-Passthrough": "title_generation"}
    )
    assert answer.json()["choices"][0]["message"]["content"] == "Answer 2."
    assert [(each["key"], each["last_seq"]) for each in conversations(server)] == [("7d3c5e0a", 2)]


@sqlite_only
def test_requests_shaped_as_librechat_sends_them(server, fake):
    defaults = {"temperature": 1, "top_p": 1, "presence_penalty": 0, "frequency_penalty": 0, "user": "65f1c0"}
    Talker(server, "3b9e", **defaults).say("Hi")
    sdk(server).chat.completions.create(
        model="chat:plain", messages=TITLE_REQUEST, extra_headers={"X-Conversation-Id": "3b9e"}, **defaults
    )
    assert [(each["user"], each["last_seq"]) for each in conversations(server)] == [("65f1c0", 2)]
    assert (fake.requests[-1].model, fake.requests[-1].messages) == ("chat", TITLE_REQUEST)
    assert server.http.get("/api/usage").json()["data"][0]["calls"] == 2
