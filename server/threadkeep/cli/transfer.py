"""`threadkeep import` and `threadkeep export`."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from rich.progress import DownloadColumn

from threadkeep.cli.common import configured_database, counted, err, printable, progress_bar
from threadkeep.errors import InvalidRequestError, ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.formats.importing import Importer
    from threadkeep.formats.reading import FileReader

commands = typer.Typer()


@commands.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", exists=True, dir_okay=False)],
    assistant: Annotated[
        list[str] | None, typer.Option(help="A transcript's speaker who is the assistant. May be repeated.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as big5 or gbk. By default, detected.")] = None,
    user: Annotated[str | None, typer.Option(help="The user of the new conversations.")] = None,
    owner: Annotated[str, typer.Option(help="Whose keys reach them.")] = "default",
) -> None:
    """Import ChatGPT, Claude, ShareGPT, OpenAI-style or threadkeep exports, or plain transcripts."""
    from threadkeep.formats.importing import Importer
    from threadkeep.formats.reading import FileReader
    from threadkeep.store.audit.events import Actor

    has_failed = False
    with configured_database() as database:
        for path in files:
            reader = FileReader(assistant or (), encoding)
            try:
                _import_file(Importer(database, Actor(owner), reader, user), reader, path)
            except (ThreadkeepError, OSError) as error:
                err.print(printable(f"{path}: {error}"), style="red")
                has_failed = True
    if has_failed:
        raise typer.Exit(1)


def _import_file(importer: "Importer", reader: "FileReader", path: Path) -> None:
    added = 0
    with path.open("rb") as file, progress_bar(DownloadColumn()) as progress:
        task = progress.add_task(printable(path.name), total=None)
        reader.on_progress = lambda done, total: progress.update(task, completed=done, total=total)
        for conversation in importer.run(file, path.name):
            print(conversation.id, flush=True)
            added += 1
    known = f"; {len(importer.existing):,} imported before" if importer.existing else ""
    err.print(printable(f"{path}: imported {counted(added, 'conversation')}{known}."))
    for user in importer.profiles:
        err.print(printable(f"  It held the profile of {user}."))
    for what, count in (+reader.skipped).items():
        err.print(f"  Skipped or altered {what}: {count:,}")


@commands.command()
def export(
    conversation_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    format: Annotated[Literal["json", "markdown"], typer.Option(help="Only JSON imports again.")] = "json",
    user: Annotated[
        str | None, typer.Option(help="In place of an ID: a zip of all held on this user.")
    ] = None,
    owner: Annotated[str, typer.Option(help="The user's owner.")] = "default",
) -> None:
    """Write a conversation, or all that is held on a user, to standard output."""
    from threadkeep.formats.exporting import write_export, write_person
    from threadkeep.store.audit.events import Actor

    if (conversation_id is None) == (user is None):
        raise InvalidRequestError("Give either a conversation's ID or --user.")
    if user is not None and (format != "json" or sys.stdout.isatty()):
        raise InvalidRequestError(
            "A user's export is a zip of JSON. Write: threadkeep export --user U > U.zip"
        )
    # Written out first, so that a pager does not hold a transaction open.
    with configured_database() as database, TemporaryFile() as file:
        if conversation_id is not None:
            write_export(database, conversation_id, None, format, file)
        elif user is not None:
            write_person(database, Actor(owner), user, file)
        file.seek(0)
        if sys.stdout.isatty():
            sys.stdout.writelines(printable(line.decode()) for line in file)
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
