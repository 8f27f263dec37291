"""Fits the schema of a tool's arguments to what vendors take. It guides the model; it is not enforced."""

import copy
from collections.abc import Mapping
from typing import Any

from threadkeep.providers.schemas import Schema, walk

_MAX_INLINED = 20_000
"""Characters, roughly, past which a reference is left open. Definitions can multiply without end."""
_MAX_DEPTH = 8
_MAX_BRANCHES = 32
_DEFINITIONS = ("$defs", "definitions")


def with_an_object_root(schema: Mapping[str, Any]) -> Schema:
    """OpenAI and Anthropic refuse alternatives at the root, so there their properties are pooled."""
    schema = root = copy.deepcopy(dict(schema))
    root = copy.deepcopy(_target(root.pop("$ref", None), schema)) | root
    properties = root["properties"] = _object(root.get("properties"))
    for keyword in ("allOf", "anyOf", "oneOf"):
        branches = _list(root.pop(keyword, None))[:_MAX_BRANCHES]
        for branch in (each for place, each in enumerate(branches) if each not in branches[:place]):
            whole = _target(_object(branch).get("$ref"), schema) | _object(branch)
            for name, part in _object(whole.get("properties")).items():
                known = properties.setdefault(name, part)
                if known != part and keyword != "allOf":
                    properties[name] = {"anyOf": [*(_list(_object(known).get("anyOf")) or [known]), part]}
            if keyword == "allOf":
                required = _list(root.get("required"))
                root["required"] = required + [n for n in _list(whole.get("required")) if n not in required]
    for keyword in ("$schema", "not", "enum"):
        root.pop(keyword, None)
    for part in walk(root):
        if part.get("type") == "array":
            part.setdefault("items", {})
    return root | {"type": "object"}


def written_out(schema: Mapping[str, Any]) -> Schema:
    """Ollama keeps few of a property's keywords, and `$ref`, `const` and `oneOf` are not among them."""
    inlined = 0

    def write(value: Any, within: tuple[str, ...]) -> Any:
        nonlocal inlined
        if within:
            inlined += len(value) if isinstance(value, str) else 1
            inlined += sum(map(len, value)) if isinstance(value, dict) else 0
        if isinstance(value, list):
            return [write(each, within) for each in value]
        if not isinstance(value, dict):
            return value
        part = {key: write(each, within) for key, each in value.items()}
        if isinstance(ref := part.get("$ref"), str):
            del part["$ref"]
            target = _target(ref, schema) if inlined < _MAX_INLINED else {}
            if ref in within or len(within) >= _MAX_DEPTH:
                inlined += len(target)
                target = {"type": target["type"]} if "type" in target else {}
            return write(target, (*within, ref)) | part
        return part

    root: Schema = write({k: v for k, v in with_an_object_root(schema).items() if k not in _DEFINITIONS}, ())
    for part in walk(root):
        if len(_list(part.get("allOf"))) == 1:
            part.update(_object(part.pop("allOf")[0]) | part)
        if "const" in part:
            part["enum"] = [part.pop("const")]
        if "oneOf" in part:
            part["anyOf"] = part.pop("oneOf")
        if "properties" in part:
            part["properties"] = {name: _object(each) for name, each in _object(part["properties"]).items()}
    return root


def _target(ref: Any, root: Mapping[str, Any]) -> Schema:
    """What a reference within the schema points to. Any other is not followed."""
    if not isinstance(ref, str) or not ref.startswith("#"):
        return {}
    found: Any = root
    for step in ref.split("/")[1:]:
        found = _object(found).get(step.replace("~1", "/").replace("~0", "~"))
    return {key: value for key, value in _object(found).items() if key not in _DEFINITIONS}


def _object(value: Any) -> Schema:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
