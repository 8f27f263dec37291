"""A schema that has been checked, and checks values."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Self

from threadkeep.errors import ProviderError
from threadkeep.providers.schemas import Schema
from threadkeep.providers.validation import judge
from threadkeep.providers.validation.outline import Outline, refusal

MAX_SCHEMA_BYTES = 64 * 1024
MAX_SCHEMA_DEPTH = 64
_QUICK_STEPS = 2_000_000
"""The validator holds the interpreter's lock, so only work known to be under this runs in the server."""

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
        schema = _copied(mapping)
        outline = Outline(schema)
        outline.check()
        cost = outline.cost
        try:
            fault = judge.fault_of(schema) if cost < _QUICK_STEPS / 1000 else _ask_a_child(schema)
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
        return self._cost < min(_QUICK_STEPS / 1000, _QUICK_STEPS / len(json.dumps(value)))


def _copied(mapping: Mapping[str, Any]) -> Schema:
    level: list[Any] = [dict(mapping)]
    for _ in range(MAX_SCHEMA_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list | tuple)
        ]
    if level:
        raise refusal(f"is nested more than {MAX_SCHEMA_DEPTH} levels deep")
    try:
        text = json.dumps(dict(mapping), ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError):
        raise refusal("holds something that is not JSON") from None
    if len(text) > MAX_SCHEMA_BYTES:
        raise refusal(f"is over {MAX_SCHEMA_BYTES // 1024} KB")
    schema: Schema = json.loads(text)
    return schema


def _ask_a_child(*arguments: Any) -> Any:
    done = subprocess.run(
        [sys.executable, "-P", judge.__file__],
        input=json.dumps(arguments).encode(),
        capture_output=True,
        timeout=judge.SECONDS,
        check=True,
    )
    return json.loads(done.stdout)
