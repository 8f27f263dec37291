"""`threadkeep list`, `documents`, `summary` and `profile`."""

from collections.abc import Mapping
from typing import Annotated

import typer

from threadkeep.cli.common import configured_database, counted, err, out, print_table, printable
from threadkeep.errors import NotFoundError
from threadkeep.objects import Message, Statement, Summary
from threadkeep.settings import load_settings

commands = typer.Typer()

_QUOTED_CHARS = 200


@commands.command("list")
def list_(
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most to show.")] = 100,
) -> None:
    """List conversations, last active first."""
    from threadkeep.store.conversations.listing import Listing, list_conversations

    with configured_database() as database, database.transaction(write=False) as connection:
        page = list_conversations(connection, Listing(owner, user), limit=limit)
    if not page.data:
        err.print("There are no conversations. Start one with `threadkeep chat`.")
        return
    print_table(
        ("ID", "LAST ACTIVE (UTC)", "MESSAGES", "SUMMARY", "TITLE"),
        (
            (c.id, f"{c.updated_at:%Y-%m-%d %H:%M}", c.last_seq, c.summary.version or "-", c.title or "")
            for c in page.data
        ),
    )
    if page.has_more:
        err.print("There are more. Raise --limit to see them.")


@commands.command()
def documents(
    conversation_id: Annotated[str, typer.Argument(metavar="ID")],
    show: Annotated[str | None, typer.Option(help="Print the text of the document with this id.")] = None,
) -> None:
    """List a conversation's documents, or show how one was read."""
    from threadkeep.store.conversations.documents import list_documents, pages_of

    with configured_database() as database, database.transaction(write=False) as connection:
        listed = list_documents(connection, conversation_id, None)
        pages = pages_of(connection, conversation_id, show) if show else []
    if show and not pages:
        raise NotFoundError("This conversation has no such document.")
    if show:
        out.print(printable("\n\n".join(f"[page {number}]\n{text}" for number, text in pages)))
    elif listed:
        shown = {True: "pinned", False: "searched", None: "by size"}
        rows = ((d.id, d.pages, d.tokens or "-", shown[d.pinned], d.name) for d in listed)
        print_table(("ID", "PAGES", "TOKENS", "SHOWN", "NAME"), rows)
    else:
        err.print("This conversation has no documents.")


@commands.command()
def summary(
    conversation_id: Annotated[str, typer.Argument(metavar="ID")],
    version: Annotated[int | None, typer.Option(min=0, max=10**9, help="By default the latest.")] = None,
    since: Annotated[
        int | None, typer.Option(min=0, max=10**9, help="Show only the difference from this version.")
    ] = None,
    statement: Annotated[
        str | None, typer.Option(help="Show only the statement with this id, and its whole sources.")
    ] = None,
) -> None:
    """Show a summary, its sources and its changes."""
    from threadkeep.store.conversations.messages import messages_at
    from threadkeep.store.summaries.reads import get_summary

    with configured_database() as database, database.transaction(write=False) as connection:
        shown = get_summary(connection, conversation_id, None, version)
        other = None if since is None else get_summary(connection, conversation_id, None, since)
        cited = [seq for each in shown.statements for seq in each.sources]
        sources = {message.seq: message for message in messages_at(connection, conversation_id, cited)}
    if other is not None:
        _show_difference(other, shown)
    elif statement:
        found = next((each for each in shown.statements if each.id == statement), None)
        if found is None:
            raise NotFoundError(
                f"Version {shown.version} has no such statement. Name another with --version."
            )
        _show_statement(found, sources, None)
    elif shown.version:
        _show_summary(shown, sources)
    else:
        out.print("There is no summary yet. The first fold comes when the messages fill most of the window.")


@commands.command()
def profile(
    user: Annotated[str, typer.Argument(metavar="USER")],
    owner: Annotated[str, typer.Option(help="Whose user it is.")] = "default",
    version: Annotated[int | None, typer.Option(min=0, max=10**9, help="By default the latest.")] = None,
) -> None:
    """Show what is known about a person, and where they said it."""
    from threadkeep.store.profiles.reads import get_profile

    with configured_database() as database, database.transaction(write=False) as connection:
        shown = get_profile(connection, owner, user, version, load_settings().profile)
    unread = " They have said more that it has not read yet." * shown.pending
    out.print(
        f"Version {shown.version}: {counted(len(shown.statements), 'statement')}.{unread}", style="bold"
    )
    for each in shown.statements:
        day = f"{each.said_at:%Y-%m-%d} " if each.said_at else ""
        _line(f"{day}{each.text} [{each.id}{', locked' * each.locked}]", None)
        for source in each.sources:
            _line(f"    {source.conversation_id} #{source.seq}", "dim")


def _show_summary(shown: Summary, sources: Mapping[int, Message]) -> None:
    out.print(
        printable(f"Version {shown.version} ({shown.made_by}), through message {shown.through_seq}: ")
        + f"{counted(len(shown.statements), 'statement')}, {counted(shown.tokens, 'token')}\n",
        style="bold",
    )
    for each in shown.statements:
        _show_statement(each, sources, _QUOTED_CHARS)
    out.print("\nChanges in this version", style="bold")
    for each in shown.statements:
        if each.id in shown.added:
            _line(f"+ {each.text}", "green")
    for gone in shown.removed:
        _line(f"- {gone.text} ({shown.cause_of(gone)})", "red")
    for missed in shown.missed:
        _line(f"missed in message {missed.seq}: {missed.text}", "yellow")
    if shown.stepped_in:
        causes = ", ".join(f"{cause} {times}" for cause, times in shown.stepped_in.items())
        _line(f"the server stepped in: {causes}", "yellow")


def _show_statement(statement: Statement, sources: Mapping[int, Message], chars: int | None) -> None:
    marks = [statement.id, *["locked"] * statement.locked, *["unsupported"] * (not statement.supported)]
    _line(
        f"{statement.kind}: {statement.text} [{', '.join(marks)}]", None if statement.supported else "yellow"
    )
    for message in filter(None, map(sources.get, statement.sources)):
        quoted = message.content[:chars] + "…" * (chars is not None and len(message.content) > chars)
        _line(f"    #{message.seq} {message.name or message.role}: {quoted}", "dim")


def _show_difference(old: Summary, new: Summary) -> None:
    out.print(f"From version {old.version} to version {new.version}", style="bold")
    before, after = ({each.id: each for each in version.statements} for version in (old, new))
    for sign, style, these, others in (("-", "red", before, after), ("+", "green", after, before)):
        for each in these.values():
            if each.id not in others:
                _line(f"{sign} {each.kind}: {each.text}", style)
    out.print(f"{counted(len(before.keys() & after.keys()), 'statement')} unchanged")


def _line(text: str, style: str | None) -> None:
    # On one line, so that a message cannot pass itself off as a statement.
    out.print(printable(" ".join(text.splitlines())), style=style)
