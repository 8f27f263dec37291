"""`threadkeep export`."""

import shutil
import sys
from contextlib import ExitStack, suppress
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Annotated, Literal

import typer

from threadkeep.cli.common import configured_database, printable
from threadkeep.errors import InvalidRequestError

commands = typer.Typer()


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

    def write(file: IO[bytes]) -> None:
        if conversation_id is not None:
            write_export(database, conversation_id, None, format, file)
        elif user is not None:
            write_person(database, Actor(owner), user, file)

    file: IO[bytes]
    with configured_database() as database, ExitStack() as stack:
        try:
            # Written out first, so that a pager does not hold a transaction open.
            write(file := stack.enter_context(TemporaryFile()))
        except OSError:  # The disk is full.
            with suppress(OSError):
                stack.close()
            if not sys.stdout.isatty():
                write(sys.stdout.buffer)
                return
            write(file := BytesIO())
        file.seek(0)
        if sys.stdout.isatty():
            sys.stdout.writelines(printable(line.decode()) for line in file)
        else:
            shutil.copyfileobj(file, sys.stdout.buffer)
