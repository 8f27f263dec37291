"""Tools and their calls in the shapes of OpenAI's chat completions."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from threadkeep.bodies import Calls, Tools, check_choice
from threadkeep.objects import ToolChoice


def _function_of(wrapped: Any) -> dict[str, Any]:
    is_function = isinstance(wrapped, dict) and wrapped.get("type", "function") == "function"
    if not (is_function and isinstance(function := wrapped.get("function"), dict)):
        raise ValueError('only {"type": "function", "function": {...}} is supported')
    return function


def _given(function: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: function[name] for name in names if function.get(name) is not None}


def _definitions(tools: Any) -> Any:
    """`strict` is dropped: the model is given the schema either way."""
    if not isinstance(tools, list):
        return [] if tools is None else tools
    return [_given(_function_of(each), "name", "description", "parameters") for each in tools]


def _choice(choice: Any) -> Any:
    return _given(_function_of(choice), "name") if isinstance(choice, dict) else choice


def _calls(calls: Any) -> Any:
    if not isinstance(calls, list):
        return [] if calls is None else calls
    return [_given(_function_of(each), "name", "arguments") | _given(each, "id") for each in calls]


_Objects = list[dict[str, Any]] | None
ChatTools = Annotated[Tools, BeforeValidator(_definitions, json_schema_input_type=_Objects)]
ChatCalls = Annotated[Calls, BeforeValidator(_calls, json_schema_input_type=_Objects)]
ChatToolChoice = Annotated[
    ToolChoice | None,
    BeforeValidator(
        _choice, json_schema_input_type=Literal["auto", "none", "required"] | dict[str, Any] | None
    ),
]


class ToolUse(BaseModel):
    tools: ChatTools = Field(default_factory=list)
    tool_choice: ChatToolChoice = None
    parallel_tool_calls: bool | None = None

    @model_validator(mode="after")
    def _choice_is_offered(self) -> Self:
        check_choice(self.tools, self.tool_choice)
        return self
