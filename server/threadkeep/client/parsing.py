"""Sends a Pydantic model as its schema, and reads a reply back into it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeGuard, TypeVar

from pydantic import BaseModel

from threadkeep.errors import ProviderError, error_from
from threadkeep.objects import Answer, Message

Shape = TypeVar("Shape", bound=BaseModel)


def fields_to_send(content: str | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    sent = {"content": content, **fields}
    if _is_model(schema := sent.get("response_schema")):
        sent["response_schema"] = schema.model_json_schema()
    if tools := sent.get("tools"):
        sent["tools"] = [each.model_dump() if isinstance(each, BaseModel) else each for each in tools]
    return sent


def reader_of_answers(schema: Any) -> Callable[[bytes], Answer]:
    def read(body: bytes) -> Answer:
        answer = Answer.model_validate_json(body)
        if _is_model(schema) and answer.status == "complete":
            answer.parsed = instance_in(answer, schema)
        return answer

    return read


def instance_in(reply: Message | Answer, model: type[Shape]) -> Shape:
    if isinstance(reply, Message) and reply.tool_calls:
        raise ProviderError(f"The reply calls a tool, so it holds no {model.__name__} yet. Use `send`.")
    if reply.status == "complete":
        return model.model_validate_json(reply.content)
    if isinstance(reply, Message) and reply.error:
        raise error_from(reply.error)
    raise ProviderError(f"The reply is `{reply.status}`, so it holds no {model.__name__}.")


def _is_model(schema: Any) -> TypeGuard[type[BaseModel]]:
    return isinstance(schema, type) and issubclass(schema, BaseModel)
