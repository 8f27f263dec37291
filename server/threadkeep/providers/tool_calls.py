"""Puts the calls of a streamed reply together. Only whole ones come out, under ids of our own."""

import json
import re
import secrets
import string
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json

from threadkeep.objects import TOOL_NAME_PATTERN, ToolCall
from threadkeep.providers.reply_text import mended

ID_LENGTH = 9
"""Mistral takes nine letters and digits and nothing else, and every other vendor takes those too."""

_ID_CHARACTERS = string.ascii_letters + string.digits
_NAME = re.compile(TOOL_NAME_PATTERN)


@dataclass(slots=True)
class Draft:
    """A call as far as it has arrived."""

    name: str = ""
    vendor_id: str | None = None
    echo: dict[str, Any] = field(default_factory=dict)
    """What the vendor wants back on this very call."""
    fragments: list[str] = field(default_factory=list)

    def add(self, arguments: Any) -> int:
        """Takes a piece of JSON text or the whole object, and gives its length."""
        if arguments is None:
            return 0
        text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        self.fragments.append(text)
        return len(text)

    def whole(self) -> ToolCall | None:
        text = mended("".join(self.fragments)).strip() or "{}"
        if not _NAME.fullmatch(self.name) or object_in(text) is None:
            return None
        call_id = "".join(secrets.choice(_ID_CHARACTERS) for _ in range(ID_LENGTH))
        return ToolCall(id=call_id, name=self.name, arguments=text)


def object_in(text: str) -> dict[str, Any] | None:
    """The JSON object that the text is, if it is one that can be sent on."""
    try:
        value = from_json(text, allow_inf_nan=False, cache_strings=False)
        from_json(to_json(value), allow_inf_nan=False, cache_strings=False)  # 1e999 is read as infinity
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
