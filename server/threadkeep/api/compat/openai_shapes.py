"""What OpenAI's two protocols share. Chat completions wraps a tool or a format, and Responses does not."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from threadkeep.api.compat.asking import Json, given, kind_of
from threadkeep.bodies import JsonSchema, Tools
from threadkeep.objects import ToolChoice

TAG = "OpenAI-compatible"
NO_EFFECT = (
    *("safety_identifier", "service_tier"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)


def function_of(tool: Any) -> Json:
    kind_of(tool, "function", default="function")
    return inner if isinstance(inner := tool.get("function"), dict) else dict(tool)


def _definitions(tools: Any) -> Any:
    """`strict` is dropped: the model is given the schema either way."""
    if not isinstance(tools, list):
        return [] if tools is None else tools
    return [given(function_of(each), "name", "description", "parameters") for each in tools]


def _choice(choice: Any) -> Any:
    return given(function_of(choice), "name") if isinstance(choice, dict) else choice


def _schema(format: Any) -> Any:
    kind = "text" if format is None else kind_of(format, "text", "json_object", "json_schema")
    if kind != "json_schema":
        return None if kind == "text" else {"type": "object"}
    spec = format.get("json_schema", format)
    if not (isinstance(spec, dict) and isinstance(schema := spec.get("schema"), dict)):
        raise ValueError("a `json_schema` needs a `schema`")
    return given(spec, "description") | schema


FunctionTools = Annotated[Tools, BeforeValidator(_definitions, json_schema_input_type=list[Json] | None)]
FunctionChoice = Annotated[
    ToolChoice | None,
    BeforeValidator(_choice, json_schema_input_type=Literal["auto", "none", "required"] | Json | None),
]
Format = Annotated[JsonSchema | None, BeforeValidator(_schema, json_schema_input_type=Json | None)]


class StreamOptions(BaseModel):
    include_usage: bool | None = None
