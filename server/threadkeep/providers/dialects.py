"""Fits a JSON schema to the subset that a vendor enforces.

Bounds that a vendor lacks are dropped, since the answer is validated against the whole schema anyway. A shape
that it cannot express gives None: a part of the schema could force an answer that is never valid.
"""

import copy
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from threadkeep.providers.schemas import Schema, parts_of, walk

_COMMON = {"type", "title", "description", "enum", "anyOf", "$ref", "$defs", "format"}
_COMMON |= {"properties", "required", "additionalProperties", "items"}
_BOUNDS = {"minItems", "maxItems", "minimum", "maximum"}
_OPENAI = _COMMON | _BOUNDS | {"const", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_ANTHROPIC = _COMMON | {"const", "pattern"}
_GEMINI = _COMMON | _BOUNDS | {"prefixItems"}

_SHAPES = {"allOf", "if", "prefixItems", "patternProperties", "dependentSchemas", "dependencies"}
_SHAPES |= {"dependentRequired", "minProperties", "unevaluatedProperties", "unevaluatedItems"}
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_BEYOND_A_GRAMMAR = re.compile(r"\(\?[^:]|\\[1-9bBkpP]")
_DEFINITION = re.compile(r"#/(?:\$defs|definitions)/([^/~%]+)")


def for_openai(schema: Mapping[str, Any]) -> Schema | None:
    """The `schema` and `strict` of a response format. Optional keys rule out strict mode."""
    strict = _closed(_reduced(schema, _OPENAI))
    if strict and strict.get("type") == "object" and "anyOf" not in strict:
        objects = [part for part in walk(strict) if "properties" in part]
        if (
            all(set(part.get("required", ())) == set(part["properties"]) for part in objects)
            and sum(len(part["properties"]) for part in objects) <= 5000
            and _depth(strict) <= 10
        ):
            return {"schema": strict, "strict": True}
    loose = _with_its_root_written_out(schema)
    return {"schema": loose, "strict": False} if loose.get("type") == "object" else None


def for_anthropic(schema: Mapping[str, Any]) -> Schema | None:
    fitted = _closed(_reduced(schema, _ANTHROPIC))
    if not fitted or _has_a_ring(fitted, walk):
        return None
    parts = list(walk(fitted))
    optional = sum(len(set(part.get("properties", ())) - set(part.get("required", ()))) for part in parts)
    unions = sum("anyOf" in part or isinstance(part.get("type"), list) for part in parts)
    return fitted if optional <= 24 and unions <= 16 else None


def for_gemini(schema: Mapping[str, Any]) -> Schema | None:
    fitted = _reduced(schema, _GEMINI)
    return fitted if fitted and not _has_a_ring(fitted, _walk_required) else None


def for_a_grammar(schema: Mapping[str, Any]) -> Schema:
    """Ollama passes over keywords that it does not know, but fails on a pattern that it cannot compile."""
    fitted = copy.deepcopy(dict(schema))
    for part in walk(fitted):
        pattern = part.get("pattern")
        if pattern is not None and (pattern[:1] + pattern[-1:] != "^$" or _BEYOND_A_GRAMMAR.search(pattern)):
            del part["pattern"]
    return fitted


def _with_its_root_written_out(schema: Mapping[str, Any]) -> Schema:
    """A copy. Pydantic gives a recursive model as a bare reference."""
    root = copy.deepcopy(dict(schema))
    named = _DEFINITION.fullmatch(root.get("$ref", ""))
    target = named and root.get("$defs", root.get("definitions", {})).get(named[1])
    if isinstance(target, dict) and root.keys().isdisjoint(target.keys() - {"title", "description"}):
        del root["$ref"]
        return root | copy.deepcopy(target)
    return root


def _reduced(schema: Mapping[str, Any], keywords: Collection[str]) -> Schema | None:
    root = _with_its_root_written_out(schema)
    if "definitions" in root:
        root.setdefault("$defs", root.pop("definitions"))
    for part in walk(root):
        if len(part.get("allOf", ())) == 1 and isinstance(only := part["allOf"][0], dict) and "$ref" in only:
            part.update(part.pop("allOf")[0])  # the older way to describe a reference
        if "oneOf" in part:
            part.setdefault("anyOf", part.pop("oneOf"))
        if "const" in part and "const" not in keywords:
            part["enum"] = [part["const"]]
        if part.get("format") not in _FORMATS:
            part.pop("format", None)
        if _BEYOND_A_GRAMMAR.search(part.get("pattern", "")):
            del part["pattern"]
        if _SHAPES.difference(keywords).intersection(part) or not _holds_only_objects(part):
            return None
        if "$ref" in part:
            named = _DEFINITION.fullmatch(part["$ref"])
            if not (named or part["$ref"] == "#") or part is root or "properties" in part:
                return None
            part.clear()  # vendors take nothing beside a reference
            part["$ref"] = f"#/$defs/{named[1]}" if named else "#"
        for keyword in part.keys() - keywords:
            del part[keyword]
    return root


def _holds_only_objects(part: Schema) -> bool:
    """And no `true`, `false` or older list of `items` in a schema's place."""
    held = [*part.get("properties", {}).values(), *part.get("anyOf", ()), part.get("items", {})]
    return all(isinstance(each, dict) for each in [*held, *part.get("$defs", {}).values()])


def _closed(root: Schema | None) -> Schema | None:
    """With no keys but those named, if each part has a type and no object is meant to hold others."""
    if root is None:
        return None
    for part in walk(root):
        types = part.get("type", ())
        if not (types or part.keys() & {"$ref", "anyOf", "enum", "const"}):
            return None
        if "array" in types and "items" not in part:
            return None
        if "object" in types or "properties" in part:
            named = part.setdefault("properties", {})
            is_open = part.setdefault("additionalProperties", not named) is not False
            if is_open or "anyOf" in part or not set(part.get("required", ())) <= set(named):
                return None
    return root


def _depth(part: Schema) -> int:
    return ("properties" in part) + max((_depth(inner) for _, inner in parts_of(part)), default=0)


def _walk_required(part: Schema) -> Iterator[Schema]:
    yield part
    required = [part.get("properties", {}).get(name) for name in part.get("required", ())]
    for keyword, inner in parts_of(part):
        if keyword != "properties" or any(inner is each for each in required):
            yield from _walk_required(inner)


def _has_a_ring(root: Schema, reach: Callable[[Schema], Iterator[Schema]]) -> bool:
    named = {f"#/$defs/{name}": part for name, part in root.get("$defs", {}).items()}
    named["#"] = {keyword: value for keyword, value in root.items() if keyword != "$defs"}
    graph = {name: {each["$ref"] for each in reach(part) if "$ref" in each} for name, part in named.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False
