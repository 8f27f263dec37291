"""`threadkeep copy`."""

from contextlib import closing
from typing import Annotated

import typer

from threadkeep.cli.auditing import verify_and_report
from threadkeep.cli.common import configured_database, counted, out, progress_bar
from threadkeep.errors import ConfigurationError

commands = typer.Typer()


@commands.command()
def copy(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty SQLite or PostgreSQL database.")],
) -> None:
    """Copy all data into an empty database, and verify it there. Stop the server first, to miss nothing."""
    from threadkeep.store.db.migrate import open_database
    from threadkeep.store.transfer.copying import copy_all

    try:
        target = open_database(to)
    except ConfigurationError as error:
        raise ConfigurationError(error.message.replace("THREADKEEP_DATABASE_URL", "--to")) from None
    with closing(target), configured_database() as source:
        with progress_bar() as progress:
            task = progress.add_task("Copying")
            rows = copy_all(
                source, target, lambda done, total: progress.update(task, completed=done, total=total)
            )
        out.print(f"Copied {counted(rows, 'row')}.")
        verify_and_report(target, None)
    out.print("To use the copy, name it in THREADKEEP_DATABASE_URL.")
