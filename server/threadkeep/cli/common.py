"""What the commands share: the terminal and the database."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from threadkeep.settings import load_settings

if TYPE_CHECKING:
    from threadkeep.store.database import Database

# Markup is off, so that users' text stays text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text without the control characters that could move the cursor or retitle the window."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


@contextmanager
def configured_database() -> Iterator["Database"]:
    from threadkeep.store.migrate import open_database

    with closing(open_database(load_settings().database_url)) as database:
        yield database
