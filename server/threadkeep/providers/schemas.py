"""Fits a JSON schema to a vendor that refuses some of its keywords."""

from collections.abc import Collection
from typing import Any

_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_HOLD_SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")


def without_keywords(schema: Any, refused: Collection[str]) -> Any:
    """A copy. A property that is named like a keyword stays, and so does data such as an `enum`."""
    if isinstance(schema, bool):
        return schema
    if isinstance(schema, list | tuple):
        return [without_keywords(part, refused) for part in schema]
    kept = {keyword: value for keyword, value in schema.items() if keyword not in refused}
    for keyword, value in kept.items():
        if keyword in _HOLD_SCHEMAS:
            kept[keyword] = without_keywords(value, refused)
        elif keyword in _HOLD_SCHEMAS_BY_NAME:
            kept[keyword] = {name: without_keywords(part, refused) for name, part in value.items()}
    return kept
