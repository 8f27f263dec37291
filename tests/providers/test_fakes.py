"""Keeps the fakes honest: each vendor's own SDK reads them as it would the vendor, and they are strict."""

import json
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from tests.support.fake_calls import FAKES, PROMPT, SCHEMA, TOOLS
from tests.support.fake_provider import Call, FakeProvider, Reply
from tests.support.fake_vendor import embedding_of

KEY = "the-key"
SYSTEM, USER, ASSISTANT, _ = PROMPT
TOOL = TOOLS[0].model_dump()


class OpenAISdk:
    truncated = "length"

    def __init__(self, url, key):
        import openai

        self.client, self.error = openai.OpenAI(base_url=url, api_key=key, max_retries=0), openai.APIError

    def chat(self, schema=None):
        options = {"max_tokens": 99, "stream_options": {"include_usage": True}}
        if schema:
            named = {"name": "pet", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        with self.client.chat.completions.stream(model="chat", messages=[SYSTEM, USER], **options) as stream:
            stream.until_done()
            answer = stream.current_completion_snapshot
        [choice] = answer.choices
        usage = answer.usage
        return choice.message.content, choice.finish_reason, usage.prompt_tokens, usage.completion_tokens

    def loop(self):
        """Each `loop` gives the calls that it read, after sending them back with their results."""
        request = {"model": "chat", "tools": [{"type": "function", "function": TOOL | {"strict": True}}]}
        with self.client.chat.completions.stream(messages=[USER], **request) as stream:
            calls = stream.get_final_completion().choices[0].message.tool_calls
        made = [
            call.model_dump(include={"id": True, "type": True, "function": {"name", "arguments"}})
            for call in calls
        ]
        results = [{"role": "tool", "tool_call_id": call.id, "content": "Rain"} for call in calls]
        messages = [USER, {"role": "assistant", "content": None, "tool_calls": made}, *results]
        self.client.chat.completions.create(messages=messages, **request)
        return [Call(call.function.name, json.loads(call.function.arguments)) for call in calls]

    def window(self):
        return self.client.models.list().data[0].max_model_len

    def embed(self, text):
        return (
            self.client.embeddings.create(model="e", input=[text], encoding_format="float").data[0].embedding
        )


class OllamaSdk:
    truncated = "length"

    def __init__(self, url, key):
        import ollama

        self.client, self.error = (
            ollama.Client(url, headers={"authorization": f"Bearer {key}"}),
            ollama.ResponseError,
        )

    def chat(self, schema=None):
        options = {"num_ctx": 8000, "num_predict": 99}
        *_, last = parts = list(
            self.client.chat("chat", [SYSTEM, USER], stream=True, options=options, format=schema)
        )
        text = "".join(part.message.content for part in parts)
        return text, last.done_reason, last.prompt_eval_count, last.eval_count

    def loop(self):
        request = {
            "tools": [{"type": "function", "function": TOOL}],
            "options": {"num_ctx": 999},
            "stream": True,
        }
        calls = [
            c for part in self.client.chat("chat", [USER], **request) for c in part.message.tool_calls or ()
        ]
        results = [{"role": "tool", "tool_name": call.function.name, "content": "Rain"} for call in calls]
        list(self.client.chat("chat", [USER, ASSISTANT | {"tool_calls": calls}, *results], **request))
        return [Call(call.function.name, call.function.arguments) for call in calls]

    def window(self):
        return self.client.show("chat").modelinfo["llama.context_length"]

    def embed(self, text):
        return self.client.embed("e", [text]).embeddings[0]


class GeminiSdk:
    truncated = "MAX_TOKENS"

    def __init__(self, url, key):
        from google import genai

        options = {"base_url": url, "api_version": "v1beta", "retry_options": {"attempts": 1}}
        self.client, self.error = genai.Client(api_key=key, http_options=options), genai.errors.APIError

    def chat(self, schema=None):
        config = {"system_instruction": SYSTEM["content"], "max_output_tokens": 99}
        if schema:
            config |= {"response_mime_type": "application/json", "response_json_schema": schema}
        stream = self.client.models.generate_content_stream(
            model="chat", contents=USER["content"], config=config
        )
        *_, last = parts = list(stream)
        usage = last.usage_metadata
        output = usage.candidates_token_count + usage.thoughts_token_count
        text = "".join(part.text or "" for part in parts)
        return text, last.candidates[0].finish_reason, usage.prompt_token_count, output

    def loop(self):
        declared = {"name": TOOL["name"], "parameters_json_schema": TOOL["parameters"]}
        request = {"model": "chat", "config": {"tools": [{"function_declarations": [declared]}]}}
        contents = [{"role": "user", "parts": [{"text": USER["content"]}]}]
        events = self.client.models.generate_content_stream(contents=contents, **request)
        parts = [part for event in events for part in event.parts if part.function_call]
        answers = [{"name": part.function_call.name, "response": {"output": "Rain"}} for part in parts]
        contents.append({"role": "model", "parts": parts})
        contents.append({"role": "user", "parts": [{"function_response": each} for each in answers]})
        list(self.client.models.generate_content_stream(contents=contents, **request))
        return [Call(part.function_call.name, part.function_call.args) for part in parts]

    def window(self):
        return self.client.models.get(model="chat").input_token_limit

    def embed(self, text):
        return self.client.models.embed_content(model="e", contents=[text]).embeddings[0].values


class AnthropicSdk:
    truncated = "max_tokens"

    def __init__(self, url, key):
        import anthropic

        self.error = anthropic.APIStatusError
        # This SDK sends its key as a bearer token, where the documented header is x-api-key.
        headers = {"x-api-key": key}
        self.client = anthropic.Anthropic(base_url=url, api_key=key, default_headers=headers, max_retries=0)

    def chat(self, schema=None):
        request = {"model": "chat", "max_tokens": 99, "system": SYSTEM["content"], "messages": [USER]}
        if schema:
            request["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        with self.client.messages.stream(**request) as stream:
            answer = stream.get_final_message()
        usage = answer.usage
        prompt = usage.input_tokens + usage.cache_creation_input_tokens + usage.cache_read_input_tokens
        return answer.content[-1].text, answer.stop_reason, prompt, usage.output_tokens

    def loop(self):
        tools = [{"name": TOOL["name"], "input_schema": TOOL["parameters"]}]
        request = {"model": "chat", "max_tokens": 99, "tools": tools}
        with self.client.messages.stream(messages=[USER], **request) as stream:
            blocks = stream.get_final_message().content
        calls = [block for block in blocks if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "Rain"} for call in calls]
        messages = [USER, {"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        with self.client.messages.stream(messages=messages, **request) as stream:
            stream.until_done()
        return [Call(call.name, call.input) for call in calls]

    def window(self):
        return self.client.models.retrieve("chat").max_input_tokens


SDKS = {"openai": OpenAISdk, "ollama": OllamaSdk, "gemini": GeminiSdk, "anthropic": AnthropicSdk}


@pytest.fixture
def fake(provider):
    with FAKES[provider](window=4000, tell_window=True, key=KEY) as server:
        yield server


@pytest.fixture
def sdk(provider, fake):
    reader = SDKS[provider](fake.base_url, KEY)
    with closing(reader.client):
        yield reader


def test_the_sdk_reads_text_finish_reason_usage_and_window(fake, sdk):
    usage = {"input": 50, "cached": 20, "output": 7}
    fake.script(Reply("She is 小白.", reasoning="hmm", finish_reason="length", usage=usage))
    assert sdk.chat() == ("She is 小白.", sdk.truncated, 50, 7)
    assert fake.requests[0].messages == [SYSTEM, USER]
    assert sdk.window() == 4000


@pytest.mark.parametrize("provider", ["openai", "ollama", "gemini"])
def test_the_sdk_reads_embeddings(sdk):
    assert sdk.embed("a cat") == embedding_of("a cat")


def test_the_sdk_reads_calls_and_sends_them_back_as_the_fake_expects(fake, sdk):
    calls = [Call("weather", {"city": "台北"}), Call("weather", {"city": "Oslo"})]
    fake.script(Reply("Looking.", calls=calls, reasoning="hmm"))
    assert sdk.loop() == calls
    assert [message["content"] for message in fake.requests[1].messages[2:]] == ["Rain", "Rain"]
    assert fake.requests[1].tools[0]["parameters"] == TOOL["parameters"]


def test_the_sdk_sends_a_schema_where_the_fake_looks_for_it(fake, sdk):
    sdk.chat(SCHEMA)
    assert fake.requests[0].schema == SCHEMA
    fake.schemas = False
    with pytest.raises(sdk.error, match=r"format|JSON mode"):
        sdk.chat(SCHEMA)


@pytest.mark.parametrize("provider", ["openai", "gemini", "anthropic"])
def test_the_fake_refuses_a_keyword_that_its_vendor_lacks(sdk):
    with pytest.raises(sdk.error, match="maxLength"):
        sdk.chat(SCHEMA | {"properties": SCHEMA["properties"] | {"kind": {"type": "string", "maxLength": 3}}})


def test_the_sdk_reads_errors(fake, sdk):
    def raised(match):
        with pytest.raises(sdk.error, match=match) as caught:
            sdk.chat()
        return getattr(caught.value, "status_code", None) or caught.value.code

    fake.script(Reply(status=429, error="slow down"), Reply("one two", break_after=1, error="fell over"))
    assert raised("slow down") == 429
    raised("fell over")
    fake.window = 10
    assert raised("context length|too long|maximum number of tokens") == 400
    fake.key = "another"
    assert raised("API key") in (400, 401)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"messages": [USER, USER]}, "roles not alternating"),
        ({"messages": [ASSISTANT, USER]}, "roles not alternating"),
        ({"messages": [USER, ASSISTANT]}, "roles not alternating"),
        ({"messages": [SYSTEM, SYSTEM, USER]}, "system message"),
        ({"messages": [{"role": "user", "content": " "}]}, "blank content"),
        ({"messages": [USER | {"seq": 1}]}, "unknown fields: seq"),
        ({"top_k": 1}, "unknown fields: top_k"),
        ({"max_tokens": 7999}, "over the window"),
    ],
)
def test_the_fake_refuses_what_a_strict_server_would(fields, why):
    with FakeProvider() as fake:
        body = {"model": "chat", "messages": [USER]} | fields
        assert httpx.post(f"{fake.base_url}/chat/completions", json=body, verify=False).status_code == 400
    assert why in fake.rejected[0]


def test_the_fake_runs_as_a_process(request):
    command = [sys.executable, "-m", "tests.support.fake_provider", "--words", "3", "--tokenizer", "estimate"]
    with subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert OpenAISdk(process.stdout.readline().strip(), KEY).chat()[0] == "word0 word1 word2"
        finally:
            process.kill()
