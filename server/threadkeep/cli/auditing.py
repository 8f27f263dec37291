"""`threadkeep verify` and `threadkeep audit`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from threadkeep.cli.common import (
    DAY,
    configured_database,
    counted,
    err,
    in_zone,
    new_file,
    out,
    print_table,
    printable,
    progress_bar,
)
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
        ids = conversation_ids(connection, id=only, is_profile=None)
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
    conversation_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    file: Annotated[
        Path | None, typer.Option("--out", dir_okay=False, help="The HTML file to write.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="List every conversation's counts instead.")
    ] = False,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="With --all, leave out those with none.")
    ] = False,
    user: Annotated[str | None, typer.Option(help="With --all, only this user's.")] = None,
    owner: Annotated[str | None, typer.Option(help="With --all, only this owner's.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=DAY, help="With --all, only those active since.")
    ] = None,
) -> None:
    """Write one self-contained HTML report of a summary's history, or list the summaries that need a look."""
    if everything and not (conversation_id or file):
        _list_entries(owner, user, since, flagged=flagged)
    elif conversation_id and file and not everything:
        _write_report(conversation_id, file)
    else:
        raise typer.BadParameter("Give an ID and --out FILE, or else --all.")


def _list_entries(owner: str | None, user: str | None, since: datetime | None, *, flagged: bool) -> None:
    from threadkeep.store.audit.overview import audit_entries
    from threadkeep.store.conversations.listing import Listing

    with configured_database() as database, database.transaction(write=False) as connection:
        wanted = Listing(owner, user, since=in_zone(since, database))
        entries = audit_entries(connection, wanted, flagged=flagged, after=None, limit=10**9).data
    print_table(
        ("ID", "UNSUPPORTED", "MISSED", "FAILED FOLDS", "EDITS", "USER", "TITLE"),
        (
            (
                e.conversation_id,
                e.unsupported,
                e.missed,
                e.failed_folds,
                e.edits,
                e.user or "-",
                e.title or "",
            )
            for e in entries
        ),
    )


def _write_report(conversation_id: str, file: Path) -> None:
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
