"""Plain functions as tools: what a model is told of each, and what a call to one gives."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any, TypedDict, cast

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from threadkeep.errors import InvalidRequestError
from threadkeep.objects import MAX_MESSAGE_BYTES, ToolCall, ToolDefinition

Function = Callable[..., Any]


class Result(TypedDict):
    id: str
    content: str
    is_error: bool


class Toolbox:
    def __init__(self, functions: Iterable[Function], *, can_await: bool, parallel: bool) -> None:
        self.definitions: list[ToolDefinition] = []
        self._adapters: dict[str, TypeAdapter[Any]] = {}
        self._parallel = parallel
        for function in functions:
            definition, adapter = _describe(function)
            if definition.name in self._adapters:
                raise InvalidRequestError(f"Two functions are named `{definition.name}`. Rename one.")
            if inspect.iscoroutinefunction(function) and not can_await:
                raise InvalidRequestError(f"`{definition.name}` is async. Use `AsyncClient`.")
            self.definitions.append(definition)
            self._adapters[definition.name] = adapter

    def run(self, calls: Sequence[ToolCall]) -> list[Result]:
        if not self._parallel or len(calls) == 1:
            return [self._answer(call) for call in calls]
        with ThreadPoolExecutor() as pool:
            running = [pool.submit(copy_context().run, self._answer, call) for call in calls]
            return [each.result() for each in running]

    async def arun(self, calls: Sequence[ToolCall]) -> list[Result]:
        if not self._parallel:
            return [await self._aanswer(call) for call in calls]
        return await asyncio.gather(*map(self._aanswer, calls))

    def _answer(self, call: ToolCall) -> Result:
        try:
            return _success(call, self._invoke(call))
        except Exception as error:
            return _failure(call, error)

    async def _aanswer(self, call: ToolCall) -> Result:
        try:
            # In the thread, an async function only makes its coroutine.
            value = await asyncio.to_thread(self._invoke, call)
            return _success(call, await value if inspect.isawaitable(value) else value)
        except Exception as error:
            return _failure(call, error)

    def _invoke(self, call: ToolCall) -> Any:
        if call.name not in self._adapters:
            raise LookupError(f"There is no tool `{call.name}`. Use one of: {', '.join(self._adapters)}.")
        try:
            # A function's adapter checks the arguments, and then calls it.
            return self._adapters[call.name].validate_json(call.arguments)
        except StopIteration as error:
            # No future can carry this one out of its thread.
            raise RuntimeError("The function raised StopIteration.") from error


def _describe(function: Function) -> tuple[ToolDefinition, TypeAdapter[Any]]:
    inner, fixed = (function.func, function.keywords) if isinstance(function, partial) else (function, {})
    name = getattr(inner, "__name__", type(inner).__name__)
    advice = "Give a named function or method whose arguments can be passed by name, as JSON."
    if not inspect.isroutine(inner):
        raise InvalidRequestError(f"`{name}` cannot be a tool. {advice}")
    if fixed:
        # They would be only defaults, which the model could override.
        raise InvalidRequestError(f"`{name}` has fixed keywords. Fix them by position, or in a closure.")
    try:
        adapter = TypeAdapter[Any](cast("Any", function))
        schema = adapter.json_schema()
        definition = ToolDefinition(name=name, description=inspect.getdoc(inner) or "", parameters=schema)
    except (PydanticUserError, NameError, ValueError) as error:
        raise InvalidRequestError(f"`{name}` cannot be a tool. {advice}") from error
    if schema.get("type") != "object":
        raise InvalidRequestError(f"`{name}` cannot be a tool. {advice}")
    for argument in definition.parameters["properties"].values():
        argument.pop("title", None)  # It repeats the name, and costs tokens in every prompt.
    return definition, adapter


def _success(call: ToolCall, value: Any) -> Result:
    content = value if isinstance(value, str) else to_json(value).decode()
    if len(content.encode(errors="surrogatepass")) > MAX_MESSAGE_BYTES:
        raise ValueError("The tool ran, but its result is over 1 MB. Ask for less.")
    return {"id": call.id, "content": content, "is_error": False}


def _failure(call: ToolCall, error: Exception) -> Result:
    said = str(error)
    if isinstance(error, ValidationError):
        said = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    content = f"{type(error).__name__}: {said}"[: MAX_MESSAGE_BYTES // 4]
    return {"id": call.id, "content": content, "is_error": True}
