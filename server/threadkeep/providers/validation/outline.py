"""Follows a schema's references, to refuse one that never ends and to bound the work of the rest."""

import math
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from threadkeep.errors import InvalidRequestError
from threadkeep.providers.schemas import Schema, parts_of, walk

MAX_BRANCHES = 10_000
"""How many subschemas may apply to one value, with references written out."""
MAX_CHAIN = 100

_OF_THE_SAME_VALUE = (
    "allOf",
    "anyOf",
    "oneOf",
    "not",
    "if",
    "then",
    "else",
    "dependentSchemas",
    "dependencies",
)
_OF_UNKNOWN_COST = ("pattern", "patternProperties", "unevaluatedProperties", "unevaluatedItems")

Edges = Callable[[Schema], Iterator[Schema]]


def refusal(reason: str) -> InvalidRequestError:
    return InvalidRequestError(f"The response schema {reason}.")


class Outline:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._parts = {id(part): part for part in walk(root)}
        self._anchors = {str(part["$anchor"]): part for part in walk(root) if "$anchor" in part}
        self._targets: dict[int, Schema] = {}
        self._follow_references()

    def check(self) -> None:
        sizes: dict[int, float] = {}
        branches = max(_size(part, self._applied_with, sizes) for part in self._parts.values())
        if math.inf in (branches, _size(self._root, self._demanded_by, {})):
            raise refusal(f"refers to itself without end, or through more than {MAX_CHAIN} steps")
        if branches > MAX_BRANCHES:
            raise refusal(f"applies more than {MAX_BRANCHES:,} subschemas to one value. Simplify it")

    @property
    def cost(self) -> float:
        """At most how many subschemas are applied to each part of an answer; infinite if that says little."""
        for part in self._parts.values():
            if part.get("format") == "regex" or any(keyword in part for keyword in _OF_UNKNOWN_COST):
                return math.inf
        return _size(self._root, self._held_by, {})

    def _follow_references(self) -> None:
        waiting = list(self._parts.values())
        while waiting:
            part = waiting.pop()
            if "$dynamicRef" in part or "$recursiveRef" in part:
                raise refusal("uses `$dynamicRef` or `$recursiveRef`. Use `$ref`")
            if "$ref" in part and isinstance(target := self._resolve(part["$ref"]), dict):
                self._targets[id(part)] = target
                if id(target) not in self._parts:  # it lies under a keyword that JSON Schema does not know
                    found = {id(inner): inner for inner in walk(target) if id(inner) not in self._parts}
                    self._parts |= found
                    waiting += found.values()
        inner_parts = (part for part in self._parts.values() if part is not self._root)
        if self._targets and any("$id" in part for part in inner_parts):
            raise refusal("has both a `$ref` and an `$id` below its top level. Remove the `$id`")

    def _resolve(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#"):
            raise refusal("has a `$ref` that does not start with `#`. Nothing is fetched: put it in `$defs`")
        anchor, *steps = unquote(reference[1:]).split("/")
        try:
            target: Any = self._anchors[anchor] if anchor else self._root
            for step in steps:
                name = step.replace("~1", "/").replace("~0", "~")
                target = target[int(name) if isinstance(target, list) else name]
        except (LookupError, TypeError, ValueError):
            target = None
        if not isinstance(target, dict | bool):
            raise refusal("has a `$ref` that points to no schema")
        return target

    def _referred_to_by(self, part: Schema) -> Iterator[Schema]:
        if id(part) in self._targets:
            yield self._targets[id(part)]

    def _applied_with(self, part: Schema) -> Iterator[Schema]:
        yield from self._referred_to_by(part)
        yield from (inner for keyword, inner in parts_of(part) if keyword in _OF_THE_SAME_VALUE)

    def _held_by(self, part: Schema) -> Iterator[Schema]:
        yield from self._referred_to_by(part)
        yield from (inner for keyword, inner in parts_of(part) if keyword not in ("$defs", "definitions"))

    def _demanded_by(self, part: Schema) -> Iterator[Schema]:
        """What every valid value must hold. No finite answer satisfies a ring of these."""
        yield from self._referred_to_by(part)
        yield from (inner for keyword, inner in parts_of(part) if keyword == "allOf")
        properties, required = part.get("properties"), part.get("required")
        if part.get("type") == "object" and isinstance(properties, dict) and isinstance(required, list):
            named = (properties.get(name) for name in required if isinstance(name, str))
            yield from (inner for inner in named if isinstance(inner, dict))


def _size(part: Schema, edges: Edges, sizes: dict[int, float], depth: int = 0) -> float:
    """Of the tree that `edges` unfold. A ring makes it infinite."""
    if id(part) not in sizes:
        sizes[id(part)] = math.inf
        if depth < MAX_CHAIN:
            sizes[id(part)] = 1.0 + sum(_size(inner, edges, sizes, depth + 1) for inner in edges(part))
    return sizes[id(part)]
