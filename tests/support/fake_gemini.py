"""A strict server with the Gemini API, and the ways in which Gemma differs on it."""

from tests.support.fake_vendor import (
    FakeVendor,
    Rejection,
    Request,
    check_enforceable,
    only_fields,
    refers_to_itself,
    require,
    sse,
    subschemas,
)

ROLES = {"user": "user", "model": "assistant"}
STATUSES = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
CONFIG_FIELDS = ("maxOutputTokens", "temperature", "thinkingConfig", "responseMimeType", "responseJsonSchema")
SCHEMA_KEYWORDS = (
    *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum", "anyOf", "oneOf"),
    *("items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"),
    *("properties", "additionalProperties", "required", "propertyOrdering"),
)
RPC = "type.googleapis.com/google.rpc"


def quota_error(quota_id, value, retry_delay="14s"):
    """Every kind of 429 has these same words."""
    message = f"You exceeded your current quota, please check your plan and billing details. limit: {value}"
    details = [
        {"@type": f"{RPC}.QuotaFailure", "violations": [{"quotaId": quota_id, "quotaValue": str(value)}]},
        {"@type": f"{RPC}.RetryInfo", "retryDelay": retry_delay},
    ]
    return {"error": {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}}


class FakeGemini(FakeVendor):
    key_header, key_format = "x-goog-api-key", "{}"
    finish_reasons = FINISH_REASONS
    no_tools = "Function calling is not enabled for models/chat"
    no_images = "Image input modality is not enabled for models/chat"
    no_schemas = "JSON mode is not enabled for this model"

    def route(self, http, body):
        if not http.path.startswith("/v1beta/models/"):
            return None
        model, _, action = http.path.removeprefix("/v1beta/models/").partition(":")
        match http.method, action:
            case "POST", "streamGenerateContent":
                require(http.target.endswith("?alt=sse"), "without alt=sse the stream is one JSON list")
                return self._request(model, body)
            case "GET", "":
                limits = {"inputTokenLimit": self.window_of(model), "outputTokenLimit": self.max_output}
                return {"name": f"models/{model}"} | (limits if self.tell_window else {})
            case "POST", "batchEmbedContents":
                require(all(one["model"] == f"models/{model}" for one in body["requests"]), "another model")
                vectors = self.embed(model, [_text(one["content"]) for one in body["requests"]])
                return {"embeddings": [{"values": vector} for vector in vectors]}
        return None

    def _request(self, model, body):
        only_fields(body, "systemInstruction", "contents", "generationConfig")
        config = body.get("generationConfig", {})
        only_fields(config, *CONFIG_FIELDS)
        schema = config.get("responseJsonSchema")
        require(not schema or config.get("responseMimeType") == "application/json", "a schema needs JSON")
        thinking = config.get("thinkingConfig")
        if model.startswith("gemma-3"):
            require(
                "systemInstruction" not in body, f"Developer instruction is not enabled for models/{model}"
            )
            require(not thinking, "Thinking is not enabled for this model")
            require("responseMimeType" not in config, self.no_schemas)
        elif model.startswith("gemma") and thinking:
            require(thinking.get("thinkingLevel") in ("minimal", "high"), "Thinking level is not supported")
        messages = [{"role": ROLES[turn["role"]], "content": _text(turn)} for turn in body["contents"]]
        if "systemInstruction" in body:
            messages.insert(0, {"role": "system", "content": _text(body["systemInstruction"])})
        return Request(model, messages, body, config.get("maxOutputTokens"), stream=True, schema=schema)

    def check_schema(self, request):
        for part in subschemas(request.schema):
            only_fields(part, *SCHEMA_KEYWORDS)
            check_enforceable(part)
        is_endless = refers_to_itself(request.schema, only_required=True)
        require(not is_endless, "ref loops are only supported if they include optional properties")

    def bad_key(self, given):
        body = self.error_body(400, "API key not valid. Please pass a valid API key.")
        body["error"]["details"] = [{"@type": f"{RPC}.ErrorInfo", "reason": "API_KEY_INVALID"}]
        return Rejection("bad key", 400, body)

    def error_body(self, status, message):
        return {"error": {"code": status, "message": message, "status": STATUSES.get(status, "INTERNAL")}}

    def overflow_body(self, request, window):
        excess = f"({request.tokens}) exceeds the maximum number of tokens allowed ({window})"
        return self.error_body(400, f"The input token count {excess}.")

    def opening(self, request, reasoning, usage):
        return sse(_candidate({"text": reasoning, "thought": True})) if reasoning else b""

    def delta(self, request, text):
        return sse(_candidate({"text": text}))

    def closing(self, request, reason, usage):
        event = _candidate({"text": ""}, **({"finishReason": reason} if reason else {}))
        if usage:
            event["usageMetadata"] = {
                "promptTokenCount": usage["input"],
                "cachedContentTokenCount": usage["cached"],
                "candidatesTokenCount": usage["output"] - usage["output"] // 2,
                "thoughtsTokenCount": usage["output"] // 2,
                "totalTokenCount": usage["input"] + usage["output"],
            }
        return sse(event)


def _text(content):
    return "".join(part["text"] for part in content["parts"])


def _candidate(part, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}} | fields]}
