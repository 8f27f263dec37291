"""`threadkeep verify` and `threadkeep audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli.common import configured_database, counted, err, new_file, out, printable, progress_bar
from threadkeep.errors import no_such_conversation

if TYPE_CHECKING:
    from threadkeep.store.db.database import Database

commands = typer.Typer()


@commands.command()
def verify(
    conversation_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="By default, all.")] = None,
) -> None:
    """Check every receipt's hash, summary coverage and citations. Exit 1 on a mismatch."""
    with configured_database() as database:
        verify_and_report(database, conversation_id)


def verify_and_report(database: "Database", only: str | None) -> None:
    from threadkeep.store.audit.verifying import Verdict, verify_conversation
    from threadkeep.store.conversations.records import conversation_ids

    with database.transaction(write=False) as connection:
        ids = conversation_ids(connection, id=only, with_profiles=True)
    if only is not None and not ids:
        raise no_such_conversation()
    verdict = Verdict()
    with progress_bar() as progress:
        for conversation_id in progress.track(ids, description="Verifying"):
            with database.transaction(write=False) as connection:
                verify_conversation(connection, conversation_id, verdict)
    for fault in verdict.faults:
        out.print(printable(fault), style="red")
    out.print(
        f"Checked {counted(len(ids), 'conversation')}, {counted(verdict.messages, 'message')}, "
        f"{counted(verdict.versions, 'summary version')} and {counted(verdict.receipts, 'receipt')} "
        f"({verdict.erased_receipts:,} erased, {verdict.receipts_left_behind:,} recalling a conversation "
        f"that was not imported): {counted(len(verdict.faults), 'fault')}."
    )
    if verdict.faults:
        raise typer.Exit(1)


@commands.command()
def audit(
    conversation_id: Annotated[str, typer.Argument(metavar="ID")],
    file: Annotated[Path, typer.Option("--out", dir_okay=False, help="The HTML file to write.")],
) -> None:
    """Write one self-contained HTML report of a summary's history."""
    from threadkeep.formats.audit import write_report

    with (
        configured_database() as database,
        new_file(file) as draft,
        draft.open("wb") as report,
    ):
        verdict = write_report(database, conversation_id, None, report)
    err.print(printable(f"Wrote {file}. It quotes the conversation, so share it as you would that."))
    if verdict.faults:
        found = counted(len(verdict.faults), "fault")
        err.print(
            f"Warning: the stored data failed its checks, with {found}. The report lists each.", style="red"
        )
