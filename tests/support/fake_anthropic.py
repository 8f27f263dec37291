"""A strict server with Anthropic's Messages API."""

from tests.support.fake_vendor import (
    FakeVendor,
    Request,
    check_enforceable,
    only_fields,
    refers_to_itself,
    require,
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
    no_tools = "'chat' does not support tool use."
    no_images = "'chat' does not support image input."
    no_schemas = "output_config.format: this model does not support output format."

    def route(self, http, body):
        version = http.headers.get("anthropic-version")
        require(version, "anthropic-version: header is required")
        if http.method == "GET" and http.path.startswith("/v1/models/"):
            model = http.path.removeprefix("/v1/models/")
            limits = (self.window_of(model), self.max_output) if self.tell_window else (None, None)
            return {"type": "model", "id": model, "max_input_tokens": limits[0], "max_tokens": limits[1]}
        if (http.method, http.path) != ("POST", "/v1/messages"):
            return None
        only_fields(body, *FIELDS)
        require(version == "2023-06-01" or "temperature" not in body, "temperature: not permitted")
        require(all(turn["role"] != "system" for turn in body["messages"]), "system is not a role")
        turns = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages = [
            {"role": turn["role"], "content": _text(turn["content"])} for turn in turns + body["messages"]
        ]
        return Request(
            body["model"], messages, body, body["max_tokens"], body.get("stream", False), _schema(body)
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
        request.text_index = 1 if reasoning else 0
        if reasoning:
            block = {"type": "thinking", "thinking": "", "signature": ""}
            events += _event("content_block_start", index=0, content_block=block)
            events += _delta(0, type="thinking_delta", thinking=reasoning)
            events += _delta(0, type="signature_delta", signature="signed")
            events += _event("content_block_stop", index=0)
        block = {"type": "text", "text": ""}
        return events + _event("content_block_start", index=request.text_index, content_block=block)

    def delta(self, request, text):
        return _delta(request.text_index, type="text_delta", text=text)

    def closing(self, request, reason, usage):
        counts = {"input_tokens": None, "output_tokens": usage["output"] if usage else 0}
        return (
            _event("content_block_stop", index=request.text_index)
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


def _text(content):
    return content if isinstance(content, str) else "".join(block["text"] for block in content)


def _event(kind, **fields):
    return sse({"type": kind} | fields, kind)


def _delta(index, **delta):
    return _event("content_block_delta", index=index, delta=delta)
