"""A strict server with Anthropic's Messages API."""

import re

from tests.support.fake_tools import MAGIC, message_of, prompt_call, result_of, signature_of, size_of
from tests.support.fake_vendor import (
    FakeVendor,
    Request,
    check_enforceable,
    image_bytes,
    only_fields,
    refers_to_itself,
    require,
    require_level,
    sse,
    subschemas,
)

FINISH_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FIELDS = ("model", "max_tokens", "system", "messages", "stream", "temperature", "thinking", "output_config")
THINKING = {
    "claude-haiku-4-5": ("disabled", "enabled"),
    "claude-sonnet-5-5": ("between_tools", "adaptive"),
    "claude-fable-5": ("adaptive",),
}
SCHEMA_KEYWORDS = (
    *(
        "type",
        "title",
        "description",
        "enum",
        "const",
        "anyOf",
        "allOf",
        "$ref",
        "$defs",
        "pattern",
        "format",
    ),
    *("properties", "required", "additionalProperties", "items", "minItems"),
)


class FakeAnthropic(FakeVendor):
    key_header, key_format = "x-api-key", "{}"
    finish_reasons = FINISH_REASONS
    calls_reason = "tool_use"
    no_tools = "'chat' does not support tool use."
    no_images = "'chat' does not support image input."
    no_schemas = "output_config.format: this model does not support output format."

    def route(self, http, body):
        version = http.headers.get("anthropic-version")
        require(version, "anthropic-version: header is required")
        if http.method == "GET" and http.path.startswith("/v1/models/"):
            model = http.path.removeprefix("/v1/models/")
            limits = (self.window_of(model), self.max_output) if self.tell_window else (None, None)
            told = {"image_input": {"supported": self.vision}} if self.tell_window else None
            return {
                "type": "model",
                "id": model,
                "capabilities": told,
                "max_input_tokens": limits[0],
                "max_tokens": limits[1],
            }
        if (http.method, http.path) != ("POST", "/v1/messages"):
            return None
        only_fields(body, *FIELDS, "tools", "tool_choice", "top_p", "stop_sequences")
        for name in ("temperature", "top_p"):
            require(version == "2023-06-01" or name not in body, f"{name}: not permitted")
        require(
            not {"temperature", "top_p"} <= set(body), "`temperature` and `top_p` cannot both be specified"
        )
        stops = body.get("stop_sequences", ())
        require(all(map(str.strip, stops)), "stop_sequences: each stop sequence must contain non-whitespace")
        require(all(turn["role"] != "system" for turn in body["messages"]), "system is not a role")
        turns = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages = [message for turn in turns + body["messages"] for message in _messages(turn)]
        has_calls = any("tool_calls" in message for message in messages)
        require(
            body.get("tools") or not has_calls, "Requests which include `tool_use` blocks must define `tools`"
        )
        ids = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        require(len(set(ids)) == len(ids), "`tool_use` ids must be unique")
        _check_thinking(body)
        return Request(
            body["model"],
            messages,
            body,
            body["max_tokens"],
            body.get("stream", False),
            _schema(body),
            **_tools(body),
        )

    def check_schema(self, request):
        parts = list(subschemas(request.schema))
        for part in parts:
            self._check_part(part)
        require(not refers_to_itself(request.schema), "recursive schemas are not supported")
        optional = sum(len(part.get("properties", ())) - len(part.get("required", ())) for part in parts)
        require(optional <= 24, "too many optional parameters")
        require(sum("anyOf" in part for part in parts) <= 16, "too many parameters with union types")

    def _check_part(self, part):
        only_fields(part, *SCHEMA_KEYWORDS)
        check_enforceable(part)
        require(part.get("minItems", 0) <= 1, "'minItems' other than 0 or 1 is not supported")
        is_closed = part.get("type") != "object" or part.get("additionalProperties") is False
        require(is_closed, "'additionalProperties' must be false")

    def error_body(self, status, message):
        error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message}
        return {"type": "error", "error": error, "request_id": "req_fake"}

    def overflow_body(self, request, window):
        return self.error_body(400, f"prompt is too long: {request.tokens} tokens > {window} maximum")

    def opening(self, request, reasoning, usage):
        usage = usage or {"input": 0, "cached": 0}
        fresh = usage["input"] - usage["cached"]
        counts = {
            "input_tokens": fresh - fresh // 2,
            "cache_creation_input_tokens": fresh // 2,
            "cache_read_input_tokens": usage["cached"],
            "output_tokens": 1,
        }
        message = {"id": "msg_fake", "type": "message", "role": "assistant", "model": request.model}
        events = _event("message_start", message=message | {"content": [], "usage": counts}) + _event("ping")
        request.last_index = request.text_index = 1 if reasoning else 0
        if reasoning:
            block = {"type": "thinking", "thinking": "", "signature": ""}
            events += _event("content_block_start", index=0, content_block=block)
            events += _delta(0, type="thinking_delta", thinking=reasoning)
            events += _delta(
                0,
                type="signature_delta",
                signature=_signature(request.body, request.body["messages"], reasoning),
            )
            events += _event("content_block_stop", index=0)
        block = {"type": "text", "text": ""}
        return events + _event("content_block_start", index=request.text_index, content_block=block)

    def delta(self, request, text):
        return _delta(request.text_index, type="text_delta", text=text)

    def call_chunks(self, request, reply):
        for number, call in enumerate(reply.calls):
            index = request.last_index = request.text_index + 1 + number
            block = {
                "type": "tool_use",
                "id": f"toolu_{len(request.messages)}_{number}",
                "name": call.name,
                "input": {},
            }
            yield _event("content_block_stop", index=index - 1) + _event(
                "content_block_start", index=index, content_block=block
            )
            for text in ["", *(call.fragments if call.arguments else ())]:
                yield _delta(index, type="input_json_delta", partial_json=text)

    def closing(self, request, reason, usage):
        counts = {"input_tokens": None, "output_tokens": usage["output"] if usage else 0}
        return (
            _event("content_block_stop", index=request.last_index)
            + _event("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage=counts)
            + _event("message_stop")
        )

    def stream_error(self, body):
        return sse(body, "error")


def _schema(body):
    config = body.get("output_config", {})
    only_fields(config, "effort", "format")
    if "format" not in config:
        return None
    only_fields(config["format"], "type", "schema")
    require(config["format"]["type"] == "json_schema", "output_config.format.type: not json_schema")
    return config["format"]["schema"]


def _tools(body):
    tools = []
    for tool in body.get("tools", ()):
        only_fields(tool, "name", "description", "input_schema")
        tools.append(
            {
                "name": tool["name"],
                "description": tool.get("description", ""),
                "parameters": tool["input_schema"],
            }
        )
    choice = body.get("tool_choice", {"type": None})
    if choice["type"] in ("any", "tool"):
        require("5-5" not in body["model"], "tool_choice: forcing a call is not supported for this model")
        require(
            not _thinks_on_a_budget(body), "Thinking may not be enabled when tool_choice forces tool use."
        )
    choices = {
        None: None,
        "auto": "auto",
        "none": "none",
        "any": "required",
        "tool": {"name": choice.get("name")},
    }
    return {"tools": tools, "tool_choice": choices[choice["type"]]}


def _blocks(turn):
    content = turn["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{key: value for key, value in block.items() if key != "cache_control"} for block in blocks]


def _messages(turn):
    blocks = _blocks(turn)
    results = [block for block in blocks if block["type"] == "tool_result"]
    require(blocks[: len(results)] == results, "`tool_result` blocks must come first")
    for result in results:
        require(
            result.get("content") or not result.get("is_error"),
            "content cannot be empty if `is_error` is true",
        )
        yield result_of(result["tool_use_id"], result.get("content", ""), result.get("is_error"))
    if rest := blocks[len(results) :]:
        texts = [block["text"] for block in rest if block["type"] == "text"]
        require(all(text.strip() for text in texts), "blank content")
        uses = [block for block in rest if block["type"] == "tool_use"]
        for use in uses:
            require(re.fullmatch(r"[a-zA-Z0-9_-]+", use["id"]), "tool_use.id: String should match pattern")
            require(isinstance(use["input"], dict), "tool_use.input: Input should be a valid dictionary")
        calls = [prompt_call(use["id"], use["name"], use["input"]) for use in uses]
        images = [_image(block["source"]) for block in rest if block["type"] == "image"]
        yield message_of(turn["role"], "".join(texts), calls, images)


def _image(source):
    if source["type"] == "url":
        return source["url"]
    require(len(source["data"]) <= 5 * 2**20, "image exceeds 5 MB maximum")
    image = image_bytes(source["data"], source["media_type"], MAGIC)
    require(max(size_of(image)) <= 8000, "At least one of the image dimensions exceed max allowed size")
    return image


def _thinks_on_a_budget(body):
    return body.get("thinking", {}).get("type") == "enabled"


def _signature(body, before, thinking):
    """The newest models bind a thought to all that came before it."""
    system = _blocks({"content": body.get("system", "")})
    bound = (
        [system, body.get("tools"), [_blocks(turn) for turn in before]] if "5-5" in body["model"] else None
    )
    return signature_of(bound, thinking)


def _check_thinking(body):
    kind = body.get("thinking", {}).get("type")
    require_level(
        kind, THINKING.get(body["model"]), f'"thinking.type.{kind}" is not supported for this model.'
    )
    effort = body.get("output_config", {}).get("effort")
    require_level(effort, ("low", "medium", "high", "xhigh", "max"), "output_config.effort: unknown")
    if _thinks_on_a_budget(body):
        is_sound = 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]
        require(is_sound, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    turns, opening = body["messages"], None
    for place, turn in enumerate(turns):
        blocks = _blocks(turn)
        for block in (block for block in blocks if block["type"] == "thinking"):
            is_sound = block["signature"] == _signature(body, turns[:place], block["thinking"])
            require(is_sound, "Invalid `signature` in `thinking` block.")
        if turn["role"] == "assistant":
            opening = opening or blocks[0]["type"]
        elif blocks[0]["type"] != "tool_result":
            opening = None
    is_whole = opening in (None, "thinking") or not _thinks_on_a_budget(body)
    require(is_whole, f"Expected `thinking` or `redacted_thinking`, but found `{opening}`.")


def _event(kind, **fields):
    return sse({"type": kind} | fields, kind)


def _delta(index, **delta):
    return _event("content_block_delta", index=index, delta=delta)
