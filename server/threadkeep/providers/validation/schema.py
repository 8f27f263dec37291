"""A schema that has been checked, and checks values."""

import asyncio
import json
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self

from threadkeep.bodies import within_schema_limits
from threadkeep.children import ask_child
from threadkeep.errors import ProviderError
from threadkeep.providers.schemas import Schema
from threadkeep.providers.validation import judge
from threadkeep.providers.validation.outline import Outline, refusal

_QUICK_STEPS = 500_000
"""The validator holds the interpreter's lock, so only work known to be under this runs in the server."""
_QUICK_TO_COMPILE = 2000

# Threads of their own, so that slow schemas keep only other schemas waiting.
_waiters = ThreadPoolExecutor(max_workers=4, thread_name_prefix="schema")


class UncheckableAnswerError(ProviderError):
    """The validator ran out of time or memory."""


@dataclass(frozen=True)
class ResponseSchema:
    mapping: Schema = field(repr=False)
    _cost: float

    @classmethod
    def of(cls, mapping: Mapping[str, Any]) -> Self:
        """Raises `InvalidRequestError`. A pattern makes it wait for a process: see `accept`."""
        try:
            schema = within_schema_limits(dict(mapping))
        except ValueError as error:
            raise refusal(str(error)) from None
        outline = Outline(schema)
        outline.check()
        cost = outline.cost
        try:
            fault = judge.fault_of(schema) if cost < _QUICK_TO_COMPILE else _ask_a_child(schema)
        except subprocess.SubprocessError:
            fault = "takes too long to compile. Simplify its patterns"
        if fault:
            raise refusal(fault)
        return cls(schema, cost)

    @classmethod
    async def accept(cls, mapping: Mapping[str, Any]) -> Self:
        """`of`, off the event loop, for a schema that a caller wrote."""
        return await asyncio.get_running_loop().run_in_executor(_waiters, cls.of, mapping)

    async def problems(self, value: Any) -> list[str]:
        """None, if it is valid. They can quote the value, so they are for the model alone."""
        if self._is_quick(value) and judge.compiled(self.mapping).is_valid(value):
            return []
        try:
            loop = asyncio.get_running_loop()
            found: list[str] = await loop.run_in_executor(_waiters, _ask_a_child, self.mapping, value)
        except subprocess.SubprocessError:
            raise UncheckableAnswerError(
                f"The model's answer could not be checked against the schema in {judge.SECONDS} seconds. "
                "Simplify the schema's patterns and alternatives."
            ) from None
        return found

    def _is_quick(self, value: Any) -> bool:
        return self._cost < min(_QUICK_TO_COMPILE, _QUICK_STEPS / len(json.dumps(value)))


def _ask_a_child(*arguments: Any) -> Any:
    return ask_child([judge.__file__], json.dumps(arguments).encode(), judge.SECONDS)
