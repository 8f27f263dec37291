"""What the commands share: the terminal and the database."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from threadkeep.errors import ConfigurationError
from threadkeep.settings import load_settings

if TYPE_CHECKING:
    from threadkeep.store.db.database import Database

# Markup is off, so that users' text stays text.
out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)

DAY = ["%Y-%m-%d"]
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Users' text without the control characters that could move the cursor or retitle the window."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


@contextmanager
def configured_database() -> Iterator["Database"]:
    from threadkeep.store.db.migrate import DiskFull, open_database

    settings = load_settings()
    try:
        database = open_database(settings.database_url)
    except DiskFull:  # When an export or a backup is needed most.
        database = open_database(settings.database_url, alone=True)
    with closing(database):
        database.default_zone = settings.timezone
        yield database


def in_zone(day: datetime | None, database: "Database") -> datetime | None:
    """A day on the command line is a day in `TIMEZONE`."""
    return day and day.replace(tzinfo=ZoneInfo(database.default_zone))


def progress_bar(*columns: ProgressColumn) -> Progress:
    """On standard error, and only where that is a terminal."""
    label = TextColumn("{task.description}", markup=False)
    return Progress(
        label,
        BarColumn(),
        *(columns or [MofNCompleteColumn()]),
        TimeRemainingColumn(),
        console=err,
        transient=True,
        redirect_stdout=False,
        disable=not err.is_terminal,
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """The first column holds an id, so it is never cut. Into a pipe, nothing is."""
    table = Table(*headings, box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for row in rows:
        table.add_row(*(Text(" ".join(printable(str(cell)).split())) for cell in row))
    Console(width=None if out.is_terminal else 10_000).print(table)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields a private, empty file that takes the place of `path` only if the block succeeds."""
    try:
        with TemporaryDirectory(prefix=".threadkeep-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            yield draft
            draft.replace(path)
    except OSError as error:
        raise ConfigurationError(f"Cannot write {path}: {error.strerror}.") from None
