"""Keeps quoted text from opening or closing the tags that a prompt puts around it."""

import re
from collections.abc import Callable
from functools import partial


def escaping(*names: str) -> Callable[[str], str]:
    """A function that writes the `<` of each such tag as `&lt;`, however the tag is spaced or cased."""
    return partial(re.compile(rf"<(?=[\s/]*+(?:{'|'.join(names)})\b)", re.IGNORECASE).sub, "&lt;")
