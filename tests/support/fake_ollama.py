"""A strict server with Ollama's own API."""

import json
import re

from tests.support.fake_tools import decoded, media_type_of, message_of, prompt_call, result_of
from tests.support.fake_vendor import FakeVendor, Request, only_fields, require, subschemas

SAMPLING = ("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty")


class FakeOllama(FakeVendor):
    content_type = "application/x-ndjson"
    no_tools = "registry.ollama.ai/library/chat:latest does not support tools"
    no_images = "this model is missing data required for image input"
    no_schemas = "json: cannot unmarshal object into Go struct field ChatRequest.format of type string"

    def route(self, http, body):
        match http.method, http.path:
            case "POST", "/api/chat":
                only_fields(
                    body,
                    "model",
                    "messages",
                    "stream",
                    "think",
                    "truncate",
                    "shift",
                    "options",
                    "tools",
                    "format",
                )
                options = body["options"]
                only_fields(options, "num_ctx", "num_predict", *SAMPLING)
                require("num_ctx" in options, "without num_ctx a long prompt is cut in silence")
                limit = options.get("num_predict")
                return Request(
                    body["model"],
                    _messages(body),
                    body,
                    limit,
                    body.get("stream", True),
                    body.get("format"),
                    tools=_tools(body),
                )
            case "POST", "/api/show":
                window = {"llama.context_length": self.window_of(body["model"])} if self.tell_window else {}
                abilities = ["completion", *["tools"] * self.tools, *["vision"] * self.vision]
                told = {"capabilities": abilities} if self.tell_window else {}
                return {"model_info": {"general.architecture": "llama"} | window} | told
            case "POST", "/api/embed":
                only_fields(body, "model", "input")
                vectors = self.embed(body["model"], body["input"])
                return {"embeddings": vectors, "prompt_eval_count": sum(map(self.count, body["input"]))}
        return None

    def check_schema(self, request):
        """Keywords that Ollama cannot compile are ignored, but patterns are not."""
        require(isinstance(request.schema, dict), "invalid format: expected a JSON schema")
        for pattern in (part["pattern"] for part in subschemas(request.schema) if "pattern" in part):
            require(re.fullmatch(r"\^(?!.*\(\?<?[=!]).*\$", pattern), "invalid JSON schema in format")

    def window_for(self, request):
        return min(self.window_of(request.model), request.body["options"]["num_ctx"])

    def error_body(self, status, message):
        return {"error": message}

    def overflow_body(self, request, window):
        return {"error": "the input length exceeds the context length"}

    def opening(self, request, reasoning, usage):
        return _line(request, {"thinking": reasoning}) if reasoning else b""

    def delta(self, request, text):
        return _line(request, {"content": text})

    def call_chunks(self, request, reply):
        """Older releases give no ids."""
        for call in reply.calls:
            yield _line(
                request, {"tool_calls": [{"function": {"name": call.name, "arguments": call.arguments}}]}
            )

    def closing(self, request, reason, usage):
        counts = {"prompt_eval_count": usage["input"], "eval_count": usage["output"]} if usage else {}
        return _line(request, {}, done=True, **counts, **({"done_reason": reason} if reason else {}))

    def stream_error(self, body):
        return json.dumps(body).encode() + b"\n"


def _messages(body):
    messages, waiting = [], []
    for sent in body["messages"]:
        only_fields(sent, "role", "content", "thinking", "images", "tool_calls", "tool_name", "tool_call_id")
        require(isinstance(sent["content"], str), "json: cannot unmarshal array into a string")
        if sent["role"] == "tool":
            # Ollama would answer, but most templates match a result with its call by their order alone.
            require(waiting, "a result without its call")
            call = waiting.pop(0)
            require(sent["tool_name"] == call["function"]["name"], "a result out of order")
            messages.append(result_of(sent.get("tool_call_id", call["id"]), sent["content"]))
            continue
        calls = sent.get("tool_calls", ())
        for call in calls:
            require(
                isinstance(call["function"]["arguments"], dict),
                "json: cannot unmarshal string into arguments",
            )
        require(body.get("tools") or not calls, "some templates drop calls when there is nothing to call")
        waiting = [
            prompt_call(call.get("id", f"call_{n}"), **call["function"]) for n, call in enumerate(calls)
        ]
        images = [decoded(image) for image in sent.get("images", ())]
        require(
            all(media_type_of(image) in ("image/png", "image/jpeg") for image in images),
            "image: unknown format",
        )
        messages.append(message_of(sent["role"], sent["content"], waiting, images))
    return messages


def _tools(body):
    tools = [tool["function"] for tool in body.get("tools") or ()]
    for part in (part for tool in tools for part in subschemas(tool["parameters"])):
        require("$ref" not in part, "tools: a reference would be dropped in silence")
        is_readable = all(isinstance(each, dict) for each in part.get("properties", {}).values())
        require(is_readable, "json: cannot unmarshal bool into .tools.function.parameters.properties")
    return tools


def _line(request, message, done=False, **fields):
    message = {"role": "assistant", "content": ""} | message
    line = {"model": request.model, "message": message, "done": done} | fields
    return json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
