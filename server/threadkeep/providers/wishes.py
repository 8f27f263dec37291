"""Recognises a model's refusal of one of a turn's `Sampling` fields."""

import re
from collections.abc import Iterable

_SPELLINGS = {
    "top_p": "top_?p",
    "seed": "(?:random_)?seed",
    "stop": "stop(?:_?sequences)?",
    # Gemini says only "Penalty".
    "frequency_penalty": "(?:frequency_?)?penalty",
    "presence_penalty": "(?:presence_?)?penalty",
    "store": "store",
}
_NOT_TAKEN = re.compile(
    r"unsupported (?:param|arg|field)|not support|not permitted|not enabled|deprecated|unrecognized|"
    r"unknown (?:name|field|param)|extra_forbidden"
)


FIELDS = tuple(_SPELLINGS)


def is_named(field: str, complaint: str) -> bool:
    return field in FIELDS and bool(re.search(rf"\b{_SPELLINGS[field]}\b", complaint))


def not_taken(fields: Iterable[str], complaint: str) -> set[str]:
    """Those that the model takes at no value. One caller's bad value must not cost the others the field."""
    return (
        {field for field in fields if is_named(field, complaint)} if _NOT_TAKEN.search(complaint) else set()
    )
