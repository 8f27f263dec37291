"""Turns the chosen parts of a prompt into the exact messages that are sent.

Receipts store references and rebuild their bytes through a layout's `render`. So the output of a released
layout must never change: to reword anything, add a layout with the next number and keep the old one.
"""

import hashlib
import json
from collections.abc import Sequence

from pydantic_core import to_json

from threadkeep.context.layout import first, second
from threadkeep.context.layout.common import CLOSING_LINE, OMISSION_LINE, PromptParts, break_line
from threadkeep.context.layout.second import (
    corrected_messages,
    date_line,
    day_heading,
    profile_block,
    quotations_block,
    render,
    standing_text,
    statement_line,
    summary_block,
    summary_text,
)
from threadkeep.context.openai_shape import in_openai_shape, is_plain
from threadkeep.objects import PromptMessage

__all__ = [
    "CLOSING_LINE",
    "LAYOUTS",
    "LAYOUT_VERSION",
    "OMISSION_LINE",
    "PromptParts",
    "break_line",
    "corrected_messages",
    "date_line",
    "day_heading",
    "profile_block",
    "prompt_sha256",
    "quotations_block",
    "render",
    "standing_text",
    "statement_line",
    "summary_block",
    "summary_text",
]

LAYOUTS = {1: first.render, 2: second.render}
"""By the number that a receipt stores."""
LAYOUT_VERSION = max(LAYOUTS)


def prompt_sha256(messages: Sequence[PromptMessage]) -> str:
    """Of the OpenAI shape, as JSON with sorted keys, no spaces and no ASCII escaping."""
    if is_plain(messages):
        canonical = to_json([{"content": each["content"], "role": each["role"]} for each in messages])
    else:
        shaped = [in_openai_shape(each) for each in messages]
        canonical = json.dumps(shaped, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()
    return hashlib.sha256(canonical).hexdigest()
