"""A turn's instructions, schema and beginning. Receipts rebuild this wording, so it may not change."""

import json

from threadkeep.bodies import TurnOptions
from threadkeep.context.beginnings import cue_of
from threadkeep.context.layout.common import paragraphs

_SCHEMA_INTRO = (
    "Reply to the message below with one JSON value and nothing else. Write its text in the language of "
    "the conversation. It must be valid against this JSON Schema:"
)


def instructions_of(options: TurnOptions) -> str | None:
    """The schema is always spelt out, since some providers enforce it without showing it to the model."""
    if begun := options.begun:
        return paragraphs(options.instructions, _going_on_from(begun.text[-begun.shown :]))
    if options.response_schema is None:
        return options.instructions
    schema = json.dumps(options.response_schema, ensure_ascii=False, separators=(",", ":"))
    return paragraphs(options.instructions, f"{_SCHEMA_INTRO}\n{schema}")


def _going_on_from(begun: str) -> str:
    if (cue := cue_of(begun)) == begun.strip():
        return f"Start your reply to the message below with exactly this text, and go on from there:\n{cue}"
    return (
        f"Your reply to the message below has been written this far:\n<begun>\n{begun}\n</begun>\n"
        f"Do not start again. Write its last words once more, exactly, and go on from there:\n{cue}"
    )
