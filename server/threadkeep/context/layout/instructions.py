"""A turn's own instructions, with its schema. Receipts rebuild this wording, so it may not change."""

import json

from threadkeep.bodies import TurnOptions
from threadkeep.context.layout.common import paragraphs

_SCHEMA_INTRO = (
    "Reply to the message below with one JSON value and nothing else. Write its text in the language of "
    "the conversation. It must be valid against this JSON Schema:"
)


def instructions_of(options: TurnOptions) -> str | None:
    """The schema is always spelt out, since some providers enforce it without showing it to the model."""
    if options.response_schema is None:
        return options.instructions
    schema = json.dumps(options.response_schema, ensure_ascii=False, separators=(",", ":"))
    return paragraphs(options.instructions, f"{_SCHEMA_INTRO}\n{schema}")
