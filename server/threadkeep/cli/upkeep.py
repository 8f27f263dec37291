"""`threadkeep purge`, `threadkeep backup` and `threadkeep copy`."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from threadkeep.cli.auditing import verify_and_report
from threadkeep.cli.common import configured_database, counted, err, new_file, out, printable, progress_bar
from threadkeep.errors import ConfigurationError, InvalidRequestError

commands = typer.Typer()


@commands.command()
def purge(
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    idle_days: Annotated[
        int | None, typer.Option(min=0, max=100_000, help="Only those with no message for this long.")
    ] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's. By default, every owner's.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. Without this, only count them.")] = False,
) -> None:
    """Delete the conversations that match every filter given."""
    from threadkeep.service.deleting import Selection, delete_selected, finish_erasing

    if (user, idle_days, owner) == (None, None, None) or "" in (user, owner):
        raise InvalidRequestError("Say which to delete, with a value for --user, --idle-days or --owner.")
    selection = Selection.idle_for(idle_days, owner, user)
    with configured_database() as database:
        if not yes:
            found = len(selection.ids(database))
            out.print(f"This would delete {counted(found, 'conversation')}. Add --yes to do it.")
            return
        with progress_bar() as progress:
            deleted = delete_selected(
                database, selection, track=partial(progress.track, description="Deleting")
            )
        finish_erasing(database)
    out.print(f"Deleted {counted(deleted, 'conversation')}.")


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A file that does not exist yet.")],
) -> None:
    """Write a consistent copy of a SQLite database, even while it is being served."""
    from threadkeep.store.transfer.copying import back_up

    if file.exists():
        raise ConfigurationError(f"{file} exists already. Name a new file.")
    with configured_database() as database, new_file(file) as draft:
        back_up(database, draft)
    err.print(printable(f"Wrote {file}. To use it, name it in THREADKEEP_DATABASE_URL."))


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
