"""Follows a schema's references, to refuse one that never ends and to bound the work of the rest."""

import json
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
_OF_UNKNOWN_COST = ("pattern", "patternProperties", "multipleOf", "unevaluatedProperties", "unevaluatedItems")
_DATA = (
    *("enum", "const", "required", "dependentRequired", "dependencies"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("properties", "$defs", "definitions"), dict),
    **dict.fromkeys(("allOf", "anyOf", "oneOf", "required"), list),
    "pattern": str,
    "type": (str, list),
}
"""Of the keywords that the adapters read. The validator skips what lies under a keyword its draft lacks."""

Edges = Callable[[Schema], Iterator[Schema]]


def refusal(reason: str) -> InvalidRequestError:
    return InvalidRequestError(f"The response schema {reason}.")


class Outline:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._parts = {id(part): part for part in walk(root)}
        anchored = [part for part in walk(root) if "$anchor" in part]
        self._anchors = {str(part["$anchor"]): part for part in anchored}
        if len(self._anchors) < len(anchored):
            raise refusal("uses one `$anchor` twice")
        self._targets: dict[int, Schema] = {}
        self._follow_references()

    def check(self) -> None:
        for part in self._parts.values():
            for keyword, types in _TYPES.items():
                if keyword in part and not isinstance(part[keyword], types):
                    raise refusal(f"is not a valid JSON Schema: `{keyword}` has the wrong type")
            if not all(isinstance(name, str) for name in part.get("required", ())):
                raise refusal("is not a valid JSON Schema: `required` lists something other than names")
        sizes: dict[int, float] = {}
        branches = max(_size(part, self._applied_with, sizes) for part in self._parts.values())
        if math.inf in (branches, _size(self._root, self._demanded_by, {})):
            raise refusal(f"refers to itself without end, or through more than {MAX_CHAIN} steps")
        if branches > MAX_BRANCHES:
            raise refusal(f"applies more than {MAX_BRANCHES:,} subschemas to one value. Simplify it")

    @property
    def cost(self) -> float:
        """At most how many steps each character of an answer takes to check; infinite if that is unknown."""
        for part in self._parts.values():
            if part.get("format") == "regex" or any(keyword in part for keyword in _OF_UNKNOWN_COST):
                return math.inf
        return _size(self._root, self._held_by, {}, _steps_of)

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
        if self._targets and any(isinstance(part.get("$id", part.get("id")), str) for part in inner_parts):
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
        if part.get("type") == "object":
            named = map(part.get("properties", {}).get, part.get("required", ()))
            yield from (inner for inner in named if isinstance(inner, dict))


def _steps_of(part: Schema) -> int:
    """Data counts too: a value may be compared with each option of an `enum`."""
    data = [value for keyword, value in part.items() if keyword in _DATA]
    listed = sum(len(value) for value in part.values() if isinstance(value, list | dict))
    return 1 + listed + len(json.dumps(data)) // 8


def _size(
    part: Schema,
    edges: Edges,
    sizes: dict[int, float],
    weigh: Callable[[Schema], int] = lambda _: 1,
    depth: int = 0,
) -> float:
    """Of the tree that `edges` unfold. A ring makes it infinite."""
    if id(part) not in sizes:
        sizes[id(part)] = math.inf
        if depth < MAX_CHAIN:
            sizes[id(part)] = weigh(part) + sum(
                _size(each, edges, sizes, weigh, depth + 1) for each in edges(part)
            )
    return sizes[id(part)]
