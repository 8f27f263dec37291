"""Keeps people's text as text, in the Markdown and HTML files that we write."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

HTML_PAGES = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~!]")
_BACKTICKS = re.compile("`+")


def inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def block(text: str) -> str:
    """Fenced, so that a message can neither run markup nor pass for the next speaker."""
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    return f"{fence}text\n{text}\n{fence}\n"
