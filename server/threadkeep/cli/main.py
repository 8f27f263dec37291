"""The `threadkeep` command."""

import io
import sys

import typer

from threadkeep.cli import (
    auditing,
    chat,
    doctor,
    importing,
    keys,
    people,
    reading,
    reports,
    serve,
    transfer,
    upkeep,
    usage,
)
from threadkeep.cli.common import err, printable
from threadkeep.errors import ThreadkeepError
from threadkeep.logs import configure_logs

# A rich traceback would print local variables, which hold keys and messages.
app = typer.Typer(
    help="A chat server with persistent, auditable memory.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    serve,
    chat,
    doctor,
    reading,
    people,
    reports,
    importing,
    transfer,
    auditing,
    usage,
    keys,
    upkeep,
):
    app.add_typer(module.commands)


@app.callback()
def _before_any_command() -> None:
    configure_logs("warning")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # For a terminal whose encoding lacks a message's script.
    try:
        app(prog_name="threadkeep")
    except ThreadkeepError as error:
        err.print(printable(error.message), style="red")
        sys.exit(1)
