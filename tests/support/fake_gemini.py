"""A strict server with the Gemini API, and the ways in which Gemma differs on it."""

from tests.support.fake_tools import decoded, message_of, prompt_call, result_of, signature_of
from tests.support.fake_vendor import (
    FakeVendor,
    Rejection,
    Request,
    check_enforceable,
    image_bytes,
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
PENALTIES = ("frequencyPenalty", "presencePenalty")
SCHEMA_KEYWORDS = (
    *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum", "anyOf", "oneOf"),
    *("items", "prefixItems", "minItems", "maxItems", "minimum", "maximum"),
    *("properties", "additionalProperties", "required", "propertyOrdering"),
)
MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp")
MODES = {None: None, "AUTO": "auto", "NONE": "none", "ANY": "required"}
SKIP_SIGNATURE = "skip_thought_signature_validator"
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
    tool_name = r"[a-zA-Z_][\w.:-]{0,63}"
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
        only_fields(body, "systemInstruction", "contents", "generationConfig", "tools", "toolConfig")
        config = body.get("generationConfig", {})
        only_fields(config, *CONFIG_FIELDS, "topP", "seed", "stopSequences", *PENALTIES)
        require(abs(config.get("seed", 0)) < 2**31, "Invalid value at 'generation_config.seed' (TYPE_INT32)")
        require(len(config.get("stopSequences", ())) <= 5, "The number of stop_sequences must not exceed 5")
        is_penalised = not config.keys().isdisjoint(PENALTIES)
        require(not (is_penalised and "2.5" in model), f"Penalty is not enabled for models/{model}")
        schema = config.get("responseJsonSchema")
        require(not schema or config.get("responseMimeType") == "application/json", "a schema needs JSON")
        thinking = config.get("thinkingConfig")
        if model.startswith("gemma-3"):
            require(
                "systemInstruction" not in body, f"Developer instruction is not enabled for models/{model}"
            )
            require(not thinking, "Thinking is not enabled for this model")
            require("responseMimeType" not in config, self.no_schemas)
            require("tools" not in body, self.no_tools)
        elif model.startswith("gemma") and thinking:
            require(thinking.get("thinkingLevel") in ("minimal", "high"), "Thinking level is not supported")
        elif model == "gemini-2.5-pro":
            require(thinking != {"thinkingBudget": 0}, "This model only works in thinking mode.")
        elif model == "gemini-3.1-pro":
            require(thinking != {"thinkingLevel": "minimal"}, "Thinking level MINIMAL is not supported.")
        tools, choice = _tools(body)
        if tools and schema:
            is_taken = choice in (None, "auto", "none") and not model.startswith(("gemini-2", "gemma"))
            require(is_taken, "Function calling with a response mime type: 'application/json' is unsupported")
        messages = _messages(body["contents"], needs_signatures=not model.startswith(("gemini-2", "gemma")))
        if "systemInstruction" in body:
            messages.insert(0, {"role": "system", "content": _text(body["systemInstruction"])})
        return Request(
            model,
            messages,
            body,
            config.get("maxOutputTokens"),
            stream=True,
            schema=schema,
            tools=tools,
            tool_choice=choice,
        )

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

    def call_chunks(self, request, reply):
        """Only the first call is signed, and only Gemini 3 gives ids."""
        for number, call in enumerate(reply.calls):
            called = {"name": call.name, "args": call.arguments}
            if request.model.startswith("gemini-3"):
                called["id"] = f"gemini-{len(request.messages)}-{number}"
            yield sse(
                _candidate(
                    {"functionCall": called} | ({} if number else {"thoughtSignature": signature_of(called)})
                )
            )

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


def _tools(body):
    tools = []
    for declared in (each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]):
        if "parameters_json_schema" in declared:  # the SDK's spelling; the API takes both
            declared["parametersJsonSchema"] = declared.pop("parameters_json_schema")
        only_fields(declared, "name", "description", "parametersJsonSchema")
        description, parameters = declared.get("description", ""), declared["parametersJsonSchema"]
        tools.append({"name": declared["name"], "description": description, "parameters": parameters})
    config = (body.get("toolConfig") or {}).get("functionCallingConfig", {})
    only_fields(config, "mode", "allowedFunctionNames")
    if names := config.get("allowedFunctionNames"):
        require(config["mode"] == "ANY", "allowed_function_names needs the mode ANY")
        return tools, {"name": names[0]}
    return tools, MODES[config.get("mode")]


def _messages(contents, needs_signatures):
    messages, waiting = [], []
    for place, content in enumerate(contents):
        parts = content["parts"]
        require(parts, "contents.parts must not be empty")
        for part in parts:
            only_fields(part, "text", "inlineData", "functionCall", "functionResponse", "thoughtSignature")
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(len(responses) >= len(waiting), "a call without its result")
        require(len(responses) <= len(waiting), "a result without its call")
        for number, (call, answer) in enumerate(zip(waiting, responses, strict=True)):
            require(
                (call["name"], call.get("id")) == (answer["name"], answer.get("id")), "a result out of order"
            )
            [(key, text)] = answer["response"].items()
            messages.append(result_of(f"call_{place - 1}_{number}", text, is_error=key == "error"))
        signed = [part for part in parts if "functionCall" in part]
        waiting = [part["functionCall"] for part in signed]
        if signed and needs_signatures:
            require("thoughtSignature" in signed[0], "Function call is missing a thought_signature")
            # It is bytes, so either alphabet of base64 will do.
            is_sound = decoded(signed[0]["thoughtSignature"]) in map(
                decoded, (signature_of(waiting[0]), SKIP_SIGNATURE)
            )
            require(is_sound, "Corrupted thought signature.")
        require(all(isinstance(call["args"], dict) for call in waiting), "args: not an object")
        if not responses:
            calls = [prompt_call(f"call_{place}_{n}", c["name"], c["args"]) for n, c in enumerate(waiting)]
            blobs = [part["inlineData"] for part in parts if "inlineData" in part]
            images = [image_bytes(blob["data"], blob["mimeType"], MEDIA_TYPES) for blob in blobs]
            messages.append(message_of(ROLES[content["role"]], _text(content), calls, images))
    return messages


def _text(content):
    return "".join(part.get("text", "") for part in content["parts"])


def _candidate(part, **fields):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}} | fields]}
