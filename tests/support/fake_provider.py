"""A strict OpenAI-compatible server. For benchmarks: `python -m tests.support.fake_provider --help`."""

import argparse
import json
import re
import threading
from contextlib import suppress
from itertools import pairwise

from tests.support.fake_tools import MAGIC, Call
from tests.support.fake_vendor import (
    FakeVendor,
    Rejection,
    Reply,
    Request,
    check_enforceable,
    image_bytes,
    only_fields,
    require,
    require_level,
    sse,
    subschemas,
)

__all__ = ["Call", "FakeProvider", "Reply", "Request"]

CHAT_FIELDS = (
    *("model", "messages", "stream", "stream_options", "tools", "tool_choice"),
    *("max_tokens", "max_completion_tokens", "temperature", "reasoning_effort", "response_format"),
    *("top_p", "seed", "stop", "frequency_penalty", "presence_penalty", "store"),
)
EFFORTS = {
    "gpt-5": ("minimal", "low", "medium", "high"),
    "gpt-5.1": ("none", "low", "medium", "high"),
    "o3": ("low", "medium", "high"),
}
SCHEMA_KEYWORDS = (
    *("type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "pattern", "format"),
    *("properties", "required", "additionalProperties", "items", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)


class FakeProvider(FakeVendor):
    listed_models = ("fake", "chat", "summarizer")
    """The names that `/models` lists when `window` is not a dict. Any name can be called."""
    no_schemas = (
        "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model."
    )
    no_tools = "Unsupported parameter: 'tools' is not supported with this model."
    no_images = "Invalid content type. image_url is only supported by certain models."
    calls_reason = "tool_calls"
    own_fields = ()
    """What this server takes beyond OpenAI's."""
    tokens_a_minute = None
    """As at Groq, a request's output limit counts towards it."""
    longest_embedded = None
    """In tokens. As llama.cpp does, it calls a longer text its own fault."""

    @property
    def base_url(self):
        return f"{self.origin}/v1"

    def route(self, http, body):
        match http.method, http.path:
            case "POST", "/v1/chat/completions":
                only_fields(body, *CHAT_FIELDS, *self.own_fields)
                require(body.get("stream") or "stream_options" not in body, "stream_options without stream")
                require(not {"max_tokens", "max_completion_tokens"} <= set(body), "two output limits")
                messages = [self._message(message) for message in body["messages"]]
                _check_by_model(body)
                limit = body.get("max_tokens") or body.get("max_completion_tokens")
                return Request(
                    body["model"],
                    messages,
                    body,
                    limit,
                    body.get("stream", False),
                    _schema(body),
                    **_tools(body),
                )
            case "GET", "/v1/models":
                names = self.window if isinstance(self.window, dict) else self.listed_models
                return {"object": "list", "data": [self._listing(name) for name in names]}
            case "POST", "/v1/embeddings":
                only_fields(body, "model", "input", "encoding_format")
                if self.longest_embedded and max(map(self.count, body["input"])) > self.longest_embedded:
                    raise Rejection("input is too large to process. increase the physical batch size", 500)
                vectors = self.embed(body["model"], body["input"])
                rows = [
                    {"object": "embedding", "index": i, "embedding": row} for i, row in enumerate(vectors)
                ]
                if "gemini" in body["model"]:
                    del rows[0]["index"]
                tokens = sum(map(self.count, body["input"]))
                usage = {"prompt_tokens": tokens, "total_tokens": tokens}
                # Backwards, since only `index` gives the order.
                return {"object": "list", "model": body["model"], "data": rows[::-1], "usage": usage}
        return None

    def check(self, request):
        super().check(request)
        limit, requested = self.tokens_a_minute, request.tokens + (request.output_limit or 0)
        if limit and requested > limit:
            why = f"Request too large on tokens per minute (TPM): Limit {limit}, Requested {requested}"
            raise Rejection(why, 413, self.error_body(413, why, "rate_limit_exceeded"))

    def _message(self, sent):
        extra = {"assistant": ["tool_calls", "reasoning_content"], "tool": ["tool_call_id"]}
        only_fields(sent, "role", "content", *extra.get(sent["role"], ()))
        sent = {key: value for key, value in sent.items() if key != "reasoning_content"}
        require(sent.get("tool_calls") != [], "tool_calls: empty array")
        for call in sent.get("tool_calls", ()):
            only_fields(call, "id", "type", "function", "extra_content")
            require(0 < len(call["id"]) <= 40, "tool_calls: id: string too long")
            require(call["type"] == "function", "tool_calls: not a function")
            # OpenAI takes any text, but vLLM and llama.cpp parse it for their templates.
            require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments: not an object")
        if not isinstance(parts := sent["content"], list):
            return sent if parts is not None else sent | {"content": ""}
        images = [self._image(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
        text = "".join(part["text"] for part in parts if part["type"] != "image_url")
        return sent | {"content": text} | ({"images": images} if images else {})

    def _image(self, url):
        if url.startswith(("http://", "https://")):
            return url
        inline = re.fullmatch(r"data:([\w/]+);base64,(.+)", url)
        require(inline, "Invalid image URL")
        return image_bytes(inline[2], inline[1], MAGIC)

    def call_chunks(self, request, reply):
        """As on some servers, every reply uses the same ids."""
        for index, call in enumerate(reply.calls):
            first = {
                "id": f"call_{index}",
                "type": "function",
                "function": {"name": call.name, "arguments": ""},
            }
            if "gemini" in request.model and not index:
                first["extra_content"] = {"google": {"thought_signature": "signed"}}
            for piece in [first, *({"function": {"arguments": text}} for text in call.fragments)]:
                yield self._chunk(request, {"tool_calls": [{"index": index} | piece]})

    def check_schema(self, request):
        require(request.schema.get("type") == "object", "the schema's root must be an object")
        if not request.body["response_format"]["json_schema"].get("strict"):
            return
        for part in subschemas(request.schema):
            only_fields(part, *SCHEMA_KEYWORDS)
            check_enforceable(part)
            require({"type", "$ref", "anyOf", "enum", "const"} & set(part), "schema must have a 'type' key")
            require(part.get("format") not in ("uri", "binary", "path"), "not a valid format")
            require(part.get("type") != "array" or "items" in part, "array schema missing items")
            if part.get("type") == "object":
                require(part.get("additionalProperties") is False, "'additionalProperties' must be false")
                require(
                    set(part.get("required", ())) == set(part["properties"]), "every key must be required"
                )

    def _listing(self, name):
        window = {"max_model_len": self.window_of(name)} if self.tell_window else {}
        return {"id": name, "object": "model", "created": 0, "owned_by": "fake"} | window

    def error_body(self, status, message, code=None):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def overflow_body(self, request, window):
        message = (
            f"This model's maximum context length is {window} tokens. "
            f"However, your messages resulted in {request.tokens} tokens."
        )
        return self.error_body(400, message, "context_length_exceeded")

    def opening(self, request, reasoning, usage):
        delta = {"reasoning_content": reasoning}
        if "magistral" in request.model:
            delta = {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": reasoning}]}]}
        thought = self._chunk(request, delta) if reasoning else b""
        return self._chunk(request, {"role": "assistant", "content": ""}) + thought

    def delta(self, request, text):
        is_listed = "magistral" in request.model
        return self._chunk(request, {"content": [{"type": "text", "text": text}] if is_listed else text})

    def closing(self, request, reason, usage):
        ending = self._chunk(request, {}, reason) if reason else b""
        if usage and request.body.get("stream_options", {}).get("include_usage"):
            ending += sse(_envelope(request, "chat.completion.chunk", []) | _usage(usage))
        return ending if reason is None else ending + b"data: [DONE]\n\n"

    def stream_error(self, body):
        return sse(body) + b"data: [DONE]\n\n"

    def whole(self, request, text, reason, usage):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": reason}
        return _envelope(request, "chat.completion", [choice]) | (_usage(usage) if usage else {})

    def _chunk(self, request, delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return sse(_envelope(request, "chat.completion.chunk", [choice]))


def _check_by_model(body):
    """What the servers of some models add to OpenAI's rules."""
    model, messages, has_tools = body["model"], body["messages"], "tools" in body
    callers = [message["tool_calls"] for message in messages if "tool_calls" in message]
    require(len(body.get("stop", ())) <= 4, "Invalid 'stop': array too long.")
    effort = body.get("reasoning_effort")
    require(model != "gpt-4.1" or not effort, "Unrecognized request argument supplied: reasoning_effort")
    why = f"Unsupported value: 'reasoning_effort' does not support '{effort}' with this model."
    require_level(effort, EFFORTS.get(model), why)
    if model == "o3":
        for name in sorted(body.keys() & {"top_p", "stop", "frequency_penalty", "presence_penalty"}):
            require(False, f"Unsupported parameter: '{name}' is not supported with this model.")
    if "mistral" in model:
        require(body.keys().isdisjoint({"seed", "store"}), "Extra inputs are not permitted: seed, store")
        for call in (call for calls in callers for call in calls):
            why = f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
            require(re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]), why)
        roles = [message["role"] for message in messages]
        require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after role 'tool'")
    if "deepseek" in model and has_tools:
        require(
            body.get("tool_choice", "auto") in ("auto", "none"), "Thinking does not support this tool_choice"
        )
        has_all = all("reasoning_content" in each for each in messages if each["role"] == "assistant")
        require(has_all, "The `reasoning_content` in the thinking mode must be passed back to the API.")
    if "gemini" in model:
        require(
            all("extra_content" in calls[0] for calls in callers),
            "Function call is missing a thought_signature",
        )
    if "bedrock" in model:
        require(has_tools or not callers, "The toolConfig field must be defined when using toolUse blocks.")
    if model in ("gpt-5.4", "gpt-6-astra") and has_tools:
        why = f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions."
        require(body.get("reasoning_effort") == "none", why)
        require(model == "gpt-5.4", "Unsupported value: 'reasoning_effort' does not support 'none'.")


def _tools(body):
    require(body.get("tools") != [], "tools: empty array")
    for tool in body.get("tools", ()):
        require(tool["type"] == "function", "tools: not a function")
        only_fields(tool["function"], "name", "description", "parameters", "strict")
    choice = body.get("tool_choice")
    require(isinstance(choice, dict) or choice in (None, "auto", "none", "required"), "tool_choice: unknown")
    return {
        "tools": [tool["function"] for tool in body.get("tools", ())],
        "tool_choice": choice["function"] if isinstance(choice, dict) else choice,
    }


def _schema(body):
    if "response_format" not in body:
        return None
    only_fields(body["response_format"], "type", "json_schema")
    named = body["response_format"]["json_schema"]
    only_fields(named, "name", "description", "schema", "strict")
    require(body["response_format"]["type"] == "json_schema" and named["name"], "not a named json_schema")
    return named["schema"]


def _envelope(request, kind, choices):
    return {"id": "chatcmpl-fake", "object": kind, "created": 0, "model": request.model, "choices": choices}


def _usage(usage):
    return {
        "usage": {
            "prompt_tokens": usage["input"],
            "completion_tokens": usage["output"],
            "total_tokens": usage["input"] + usage["output"],
            "prompt_tokens_details": {"cached_tokens": usage["cached"]},
        }
    }


def main():
    parser = argparse.ArgumentParser(description="Prints its base URL, then serves until it is stopped.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--window", type=int, default=8000)
    parser.add_argument("--tokenizer", default="o200k_base")
    parser.add_argument("--words", type=int, default=20, help="in each reply: word0 word1 ...")
    parser.add_argument("--delay", type=float, default=0, help="seconds before each word")
    options = parser.parse_args()
    reply = Reply([f"{' ' if n else ''}word{n}" for n in range(options.words)], delay=options.delay)
    with FakeProvider(options.window, options.tokenizer, port=options.port, record=False) as fake:
        fake.respond_with(lambda request: reply)
        print(fake.base_url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
