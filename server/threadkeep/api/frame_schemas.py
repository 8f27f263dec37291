"""The socket's frames as one JSON Schema document, generated from their models."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from threadkeep.bodies import ClientFrame
from threadkeep.frames import ServerFrame


@cache
def frame_schemas() -> dict[str, Any]:
    sides: list[tuple[str, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("ClientFrame", "validation", TypeAdapter(ClientFrame)),
        ("ServerFrame", "serialization", TypeAdapter(ServerFrame)),
    ]
    unions, shared = TypeAdapter.json_schemas(sides)
    return {
        "$schema": GenerateJsonSchema.schema_dialect,
        "title": "threadkeep socket frames",
        "anyOf": [{"$ref": f"#/$defs/{name}"} for name, _ in unions],
        "$defs": shared["$defs"] | {name: union for (name, _), union in unions.items()},
    }
