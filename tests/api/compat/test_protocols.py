"""What all three protocols do alike, through the vendors' SDKs."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product, takewhile

import anthropic
import openai
import pytest
from pydantic import BaseModel

from tests.api.compat.sdks import anthropic_sdk, chats, openai_sdk, user
from tests.support.fake_calls import FAKES
from tests.support.fake_provider import Reply
from tests.support.pictures import picture
from tests.support.server import ServerThread, settings_for
from tests.support.talk import english
from tests.support.tooling import TOOLS, WEATHER, calling, roles
from threadkeep.api.compat import answering

pytestmark = pytest.mark.sqlite_only
ERRORS = (openai.APIError, anthropic.APIError)


class Coat(BaseModel):
    needed: bool
    why: str


@dataclass
class Heard:
    text: str
    calls: list[tuple[str, dict]]
    end: str
    resend: list


class Completions:
    path, limit, schema = "/v1/chat/completions", "length", "response_format"
    tools = ({"type": "function", "function": WEATHER},)

    def __init__(self, server, **options):
        self.api = openai_sdk(server, **options).chat.completions

    def ask(self, history, stream=False, **fields):
        fields = {"model": "chat", "messages": history} | fields
        if stream and "tools" not in fields and self.schema not in fields:
            choices = [chunk.choices[0] for chunk in self.api.create(stream=True, **fields)]
            text = "".join(each.delta.content or "" for each in choices)
            return Heard(text, [], choices[-1].finish_reason, [{"role": "assistant", "content": text}])
        if stream:
            with self.api.stream(**fields) as events:
                [choice] = events.get_final_completion().choices
        else:
            [choice] = (self.api.parse if fields.get(self.schema) is Coat else self.api.create)(
                **fields
            ).choices
        message = choice.message
        calls = [(each.id, json.loads(each.function.arguments)) for each in message.tool_calls or ()]
        return Heard(message.content or "", calls, choice.finish_reason, [message.model_dump()])

    def results(self, pairs):
        return [{"role": "tool", "tool_call_id": id, "content": text} for id, text in pairs]

    def showing(self, text, data):
        url = f"data:image/png;base64,{data}"
        return user([{"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}}])


class Responses:
    path, limit, schema = "/v1/responses", "max_output_tokens", "text_format"
    tools = ({"type": "function", **WEATHER},)

    def __init__(self, server, **options):
        self.api = openai_sdk(server, **options).responses

    def ask(self, history, stream=False, **fields):
        fields = {"model": "chat", "input": history} | fields
        if stream:
            with self.api.stream(**fields) as stream:
                events = list(stream)
            response = events[-1].response
            assert [each.sequence_number for each in events] == list(range(len(events)))
            deltas = [each.delta for each in events if each.type == "response.output_text.delta"]
            assert "".join(deltas) == response.output_text
        else:
            response = (self.api.parse if self.schema in fields else self.api.create)(**fields)
        calls = [
            (it.call_id, json.loads(it.arguments)) for it in response.output if it.type == "function_call"
        ]
        end = response.incomplete_details.reason if response.incomplete_details else response.status
        return Heard(response.output_text, calls, end, response.output)

    def results(self, pairs):
        return [{"type": "function_call_output", "call_id": id, "output": text} for id, text in pairs]

    def showing(self, text, data):
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{data}"}
        return user([{"type": "input_text", "text": text}, image])


class Messages:
    path, limit, schema = "/v1/messages", "max_tokens", "output_format"
    tools = (
        {"name": "weather", "description": WEATHER["description"], "input_schema": WEATHER["parameters"]},
    )

    def __init__(self, server, **options):
        self.api = anthropic_sdk(server, **options).messages

    def ask(self, history, stream=False, **fields):
        fields = {"model": "chat", "messages": history, "max_tokens": 200} | fields
        if stream:
            with self.api.stream(**fields) as events:
                message = events.get_final_message()
        else:
            message = (self.api.parse if self.schema in fields else self.api.create)(**fields)
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [(block.id, block.input) for block in message.content if block.type == "tool_use"]
        return Heard(text, calls, message.stop_reason, [{"role": "assistant", "content": message.content}])

    def results(self, pairs):
        return [user([{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in pairs])]

    def showing(self, text, data):
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return user([{"type": "image", "source": source}, {"type": "text", "text": text}])


PROTOCOLS = (Completions, Responses, Messages)


@pytest.mark.parametrize("provider", FAKES)
def test_text_images_tools_and_a_schema_with_each_provider_behind(provider, database_url):
    image, coat = picture(), Coat(needed=True, why="寒い")
    with FAKES[provider](window=4000) as fake:
        settings = settings_for(fake, database_url, model=f"{provider}:chat", context_window=4000)
        with ServerThread(settings | {"provider_key": "unused"}) as server:
            for protocol, (stream, is_plain) in product(PROTOCOLS, [(0, 0), (1, 0), (provider < "h", 1)]):
                client = protocol(server, default_headers={"X-Passthrough": "1" * is_plain})
                before, history = len(chats(server)), []

                def say(*said, client=client, stream=stream, history=history, **fields):
                    history += said
                    heard = client.ask(history, stream, **fields)
                    history += heard.resend
                    return heard

                fake.script(Reply("A teal square."), calling("Oslo", "台南", text="One moment."))
                fake.script(Reply("Both are cold."), Reply(coat.model_dump_json()))
                shown = client.showing(f"What is this, {before}?", base64.b64encode(image).decode())
                assert (say(shown).text, fake.requests[-1].images) == ("A teal square.", [image])
                heard = say(user("And the weather?"), tools=client.tools)
                assert (heard.text, [each for _, each in heard.calls]) == (
                    "One moment.",
                    [{"city": "Oslo"}, {"city": "台南"}],
                )
                results = client.results((id, f"Cold in {each['city']}.") for id, each in heard.calls)
                assert say(*results, tools=client.tools).text == "Both are cold."
                assert fake.requests[-1].tools == TOOLS and "Cold in 台南." in str(fake.requests[-1].messages)
                assert Coat.model_validate_json(say(user("A coat?"), **{client.schema: Coat}).text) == coat
                assert fake.requests[-1].schema["properties"].keys() == {"needed", "why"}
                assert len(chats(server)) == before + (not is_plain)
                stored = roles(chats(server)[0].messages(retired=True))
                assert stored == "user assistant user assistant tool tool assistant user assistant"
            assert (server.faults(), fake.rejected) == ([], [])


def test_a_chat_longer_than_the_window(server, fake):
    for protocol in (Responses, Messages):
        client, history = protocol(server), []
        for n in range(5):
            history.append(user(f"{protocol.path} {english(n, padding=70)}"))
            history += client.ask(history, stream=n % 2).resend
        assert (len(chats(server)[0].messages()), chats(server)[0].settled()["summary"]["version"] > 0) == (
            10,
            True,
        )
    assert len(chats(server)) == 2


@pytest.mark.parametrize("headers", [{}, {"X-User-Id": "ana"}, {"X-Conversation-Id": "ferry"}], ids=str)
def test_a_reply_that_the_client_keeps_in_pieces_is_stored_once(server, fake, headers):
    for n, protocol in enumerate(PROTOCOLS):
        client = protocol(server, default_headers={name: f"{each}{n}" for name, each in headers.items()})
        history = [user(f"Hello, {n}.")]
        history += [*client.ask(history).resend, user("When?")]
        for text in ("The ferry leaves at", "ferry leaves at nine from", "at nine from pier 4821."):
            fake.script(Reply(text, finish_reason="length"))
            history += client.ask(history).resend
        history.append(user("Thanks."))
        history += client.ask(history).resend
        chat = chats(server)[0]
        assert chat.texts()[2:] == ["When?", "The ferry leaves at nine from pier 4821.", "Thanks.", "Noted."]
        assert len(chats(server)) == n + 1

        chat.delete(f"/messages/{chat.messages()[3]['seq']}")
        if headers:
            client.ask([*history, user("Again?")])
            assert "4821" not in str(fake.requests[-1].messages) and len(chats(server)) == n + 1
    assert server.faults() == []


def test_the_rest_of_an_erased_last_reply_stays_erased(server, fake):
    client = Messages(server, default_headers={"X-Conversation-Id": "pin"})
    history = [user("My PIN?"), {"role": "assistant", "content": "It is"}]
    fake.script(Reply("It is 4821."))
    history += client.ask(history).resend
    [chat] = chats(server)
    chat.delete("/messages/2")
    client.ask([*history, user("Thanks.")])
    assert "4821" not in str([fake.requests[-1].messages, chat.messages(retired=True)])


def test_the_allowed_models_and_the_daily_cap_hold_with_and_without_the_memory(serve, fake):
    server = serve(allowed_models="other", user_tokens_per_day=10)
    for protocol, (ending, stream) in product(PROTOCOLS, [("", False), (":plain", False), (":plain", True)]):
        client = protocol(server, default_headers={"X-User-Id": f"{protocol.path}{ending}{stream}"})
        client.ask([user("Hi")], stream, model=f"other{ending}")
        for model, status in (("third", 403), ("other", 429)):
            with pytest.raises(ERRORS) as raised:
                client.ask([user("More")], stream, model=model + ending)
            assert (raised.value.status_code, raised.value.response.headers["x-should-retry"]) == (
                status,
                "false",
            )
        assert int(raised.value.response.headers["retry-after"]) > 0
    assert (len(fake.requests), len(chats(server))) == (9, 3)


def test_a_stream_is_kept_alive_while_a_fold_holds_it_up(serve, fake, monkeypatch):
    monkeypatch.setattr(answering, "PING_SECONDS", 0.01)
    monkeypatch.setattr(answering, "SILENCE_SECONDS", 600)
    server = serve(summary_model="openai:summarizer", summary_context_window=8000, max_attempts=1)
    fake.window = {"chat": 2000, "summarizer": 8000}
    said = [{"role": ("user", "assistant")[n % 2], "content": english(n, padding=70)} for n in range(3)]
    for protocol in PROTOCOLS:
        fake.script(held := Reply(status=401, hold_after=0), model="summarizer")
        body = {"stream": True, "input" if protocol is Responses else "messages": said}
        headers = {"X-Conversation-Id": protocol.__name__}
        with server.http.stream("POST", protocol.path, json=body, headers=headers) as answer:
            lines = answer.iter_lines()
            assert held.reached.wait(30)
            assert "Noted." not in "".join(takewhile(lambda line: not line.startswith(":"), lines))
            held.release()
            assert "Noted." in "".join(lines)
        chats(server)[0].settled()


def test_a_providers_failure_has_the_status_that_fits_and_leaves_nothing(serve, fake):
    server = serve(max_attempts=1)
    failures = [
        (Reply(status=429, headers={"Retry-After": "7"}), 429, "true", "7"),
        (Reply(status=503), 503, "true", None),
        (Reply(status=504), 504, "true", None),
        (Reply(status=500), 502, "true", None),
        (Reply(status=402), 429, "false", None),
        (Reply(status=401), 502, "false", None),
        (Reply(status=400), 400, "false", None),
        (Reply(status=404, error="The model does not exist"), 404, "false", None),
    ]
    ways = list(product(PROTOCOLS, (False, True)))
    for n, (client, stream) in enumerate((protocol(server), stream) for protocol, stream in ways):
        for reply, *told in failures[n % 2 :: 2]:
            fake.script(reply)
            with pytest.raises(ERRORS) as raised:
                client.ask([user("Hi")], stream, model="chat:plain" if n in (2, 3) else "chat")
            answer = raised.value.response
            assert [answer.status_code, *map(answer.headers.get, ("x-should-retry", "retry-after"))] == told
            assert "x-conversation-id" not in answer.headers
            assert (answer.json().get("type") == "error") == isinstance(client, Messages)
    assert chats(server) == []

    chat = server.new_chat()
    fake.script(failures[0][0])
    assert chat.turn("Hi")["error"]["code"] == "provider_error"
    fake.script(failures[0][0])
    assert chat.post("/ask", content="Hi").status_code == 502


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_three_tries_leave_one_conversation_or_none(serve, fake, protocol):
    server = serve(max_attempts=1)
    client, busy = protocol(server, max_retries=2), Reply(status=429, headers={"Retry-After": "0"})
    client.api._client._calculate_retry_timeout = lambda *_, **__: 0
    fake.script(busy, Reply("One two", break_after=1), busy)
    with pytest.raises(ERRORS):
        client.ask([user("Hi")])
    assert (len(fake.requests), chats(server)) == (3, [])
    fake.script(busy, busy, Reply("Hello."))
    history = [user("Hi"), *client.ask([user("Hi")]).resend, user("More")]
    fake.script(busy, busy, busy)
    with pytest.raises(ERRORS) as raised:
        client.ask(history)
    [chat] = chats(server)
    assert raised.value.response.headers["x-conversation-id"] == chat.id
    assert list(filter(None, chat.texts())) == ["Hi", "Hello.", "More"]

    # One that the client named, or was told of in a stream, stays.
    fake.script(Reply(status=401), Reply("One two", break_after=1))
    for fields in ({"extra_headers": {"X-Conversation-Id": "named"}}, {"stream": True}):
        with pytest.raises(ERRORS, match="provider"):
            client.ask([user("Keep this.")], **fields)
        assert chats(server)[0].texts()[0] == "Keep this."
    assert (len(chats(server)), server.faults()) == (3, [])


def test_a_failed_first_turn_stays_if_someone_has_written_in_it(server, fake):
    fake.script(held := Reply(status=401, hold_after=0))
    with ThreadPoolExecutor(1) as pool:
        failing = pool.submit(Completions(server).ask, [user("Hi")])
        assert held.reached.wait(30)
        chats(server)[0].append(["A note."])
        held.release()
    [chat] = chats(server)
    assert (failing.exception().response.headers["x-conversation-id"], chat.texts()[-1]) == (
        chat.id,
        "A note.",
    )


def test_a_limit_spent_on_reasoning_is_a_finish_reason(server, fake):
    fake.respond_with(lambda _: Reply("", reasoning="Hm.", finish_reason="length"))
    for protocol, stream, model in product(PROTOCOLS, (False, True), ("chat", "chat:plain")):
        heard = protocol(server).ask([user("Hi")], stream, model=model)
        assert (heard.text, heard.end) == ("", protocol.limit)


def test_a_stream_is_kept_alive_before_its_first_word(server, fake, monkeypatch):
    monkeypatch.setattr(answering, "PING_SECONDS", 0.01)
    for protocol, model, thinks in product(PROTOCOLS, ("chat", "chat:plain"), (False, True)):
        monkeypatch.setattr(answering, "SILENCE_SECONDS", 600 if thinks else 0.01)
        held = Reply("Done.", hold_after=0, reasoning="Hm.") if thinks else Reply(status=401, hold_after=0)
        fake.script(held)
        body = {
            "model": model,
            "stream": True,
            "input" if protocol is Responses else "messages": [user("Hi")],
        }
        with server.http.stream("POST", protocol.path, json=body) as answer:
            lines = answer.iter_lines()
            next(line for line in lines if line.startswith(":"))
            held.release()
            assert ("Done." if thinks else "refused the key") in "".join(lines)

    fake.script(held := Reply(hold_after=0))
    monkeypatch.setattr(answering, "SILENCE_SECONDS", 0.01)
    with server.http.stream("POST", Messages.path, json=body):
        assert held.reached.wait(30)
    assert held.abandoned.wait(30)


def test_the_same_headers_settings_and_keys_on_each(serve, fake):
    server = serve(passthrough_prefixes="local:,temp-", ignore_parameters="top_k,text.odd")
    for protocol in PROTOCOLS:
        client, name = protocol(server), protocol.__name__
        for n, id in enumerate((name, name, "local:7", "temp-7")):
            client.ask([user(f"Hi {n}")], extra_headers={"X-Conversation-Id": id, "X-User-Id": "ana"})
        assert {"key": name, "user": "ana", "last_seq": 4}.items() <= chats(server)[0].read().items()
        client.ask([user("Hi")], model="chat:plain", extra_body={"top_k": 5, "top_p": 0.5})
        assert (fake.requests[-1].body["top_p"], "top_k" in fake.requests[-1].body) == (0.5, False)
        with pytest.raises(ERRORS, match="Not supported: `odd`"):
            client.ask([user("Hi")], extra_body={"odd": 1})
        for refused in ({"tools": [{"type": "web_search"}]}, {"history": [user([{"type": "web_search"}])]}):
            with pytest.raises(ERRORS, match="not `web_search`"):
                client.ask(**{"history": [user("Hi")]} | refused)
    Responses(server).ask([user("Hi")], store=False, text={"odd": 1})
    assert len(chats(server)) == 3
    for path in ("/v1/embeddings", "/v1/responses/compact", "/v1/responses/1/cancel", "/v1/messages/batches"):
        assert f"Not supported: `POST {path}`" in server.http.post(path).json()["error"]["message"]

    key = server.new_key()
    for secret, status in ((key, 200), ("tk_wrong", 401)):
        answer = server.http.post(
            Messages.path, json={"messages": [user("Hi")]}, headers={"x-api-key": secret}
        )
        assert answer.status_code == status
    assert answer.json()["error"]["type"] == "authentication_error"


def test_a_client_that_always_sends_store_false_can_have_the_memory(serve, fake):
    server = serve()
    for protocol in (Completions, Responses):
        for model, stored in (("chat", 0), ("chat:memory", 1)):
            before = len(chats(server))
            protocol(server).ask([user("Hi")], model=model, store=False)
            assert (len(chats(server)) - before, fake.requests[-1].model) == (stored, "chat")
    server.restart(ignore_parameters="store,model")
    Responses(server).ask([user("Hi")], model="gpt-of-the-day", store=False)
    assert (len(chats(server)), fake.requests[-1].model) == (3, "chat")


def test_sampling_and_any_json_object_on_chat_completions(server, fake):
    wishes = {"top_p": 0.5, "seed": 7, "stop": ["END"], "frequency_penalty": 0.1, "presence_penalty": -1}
    for model in ("chat", "chat:plain"):
        fake.script(Reply("[1]"), Reply('```json\n{"any": 1}\n```'))
        heard = Completions(server).ask(
            [user("JSON, please.")], model=model, response_format={"type": "json_object"}, **wishes
        )
        assert heard.text == '{"any": 1}'
        assert wishes.items() <= fake.requests[-1].body.items()
        assert (fake.requests[-1].schema or {}).get("additionalProperties") is not False


def test_the_models_in_either_vendors_shape(server):
    for client in (openai_sdk(server), anthropic_sdk(server)):
        assert [each.id for each in client.models.list()] == ["chat"]
        assert client.models.retrieve("chat:plain").id == "chat:plain"
        with pytest.raises((openai.NotFoundError, anthropic.NotFoundError)):
            client.models.retrieve("some/other")
