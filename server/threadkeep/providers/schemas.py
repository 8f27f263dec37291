"""Walks the parts of a JSON schema."""

from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "contentSchema"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
_HOLD_SCHEMAS_BY_NAME = (
    *("properties", "patternProperties", "dependentSchemas", "dependencies"),
    *("$defs", "definitions"),
)


def closed_object(properties: dict[str, Any]) -> Schema:
    """It requires all its keys and allows no others, which every vendor can enforce."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def parts_of(schema: Schema) -> Iterator[tuple[str, Schema]]:
    """Each subschema, with its keyword. The name of a property does not mislead it, nor an `enum`'s data."""
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            held = list(value.values())
        elif keyword in _HOLD_SCHEMAS:
            held = list(value) if isinstance(value, list | tuple) else [value]
        else:
            continue
        yield from ((keyword, part) for part in held if isinstance(part, dict))


def walk(schema: Schema) -> Iterator[Schema]:
    """The schema and all below it. Each may be changed as it is yielded."""
    yield schema
    for _, part in parts_of(schema):
        yield from walk(part)
