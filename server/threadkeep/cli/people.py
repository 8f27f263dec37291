"""`threadkeep users`, `threadkeep search` and `threadkeep forget`."""

import asyncio
import sys
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from threadkeep.bodies import MIN_PHRASE_CHARS, Forget
from threadkeep.cli.common import configured_database, err, out, print_table
from threadkeep.errors import InvalidRequestError
from threadkeep.objects import Forgotten, Hit, storable
from threadkeep.settings import load_settings

if TYPE_CHECKING:
    from threadkeep.store.db.database import Database

commands = typer.Typer()

User = Annotated[str | None, typer.Option(help="In this user's conversations.")]
Owner = Annotated[str, typer.Option(help="Whose users.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="The most to show.")]


@commands.command()
def users(owner: Owner = "default", limit: Limit = 100) -> None:
    """List users, last active first."""
    from threadkeep.store.conversations.users import list_users

    with configured_database() as database, database.transaction(write=False) as connection:
        page = list_users(connection, owner, after=None, limit=limit)
    if not page.data:
        err.print("No conversation of this owner has a user.")
        return
    print_table(
        ("USER", "CONVERSATIONS", "LAST ACTIVE (UTC)"),
        ((each.user, each.conversations, f"{each.last_active_at:%Y-%m-%d %H:%M}") for each in page.data),
    )
    if page.has_more:
        err.print("There are more. Raise --limit to see them.")


@commands.command()
def search(
    words: str,
    user: User = None,
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="In this conversation.")] = None,
    retired: Annotated[bool, typer.Option("--retired", help="In retired messages too.")] = False,
    owner: Owner = "default",
    limit: Limit = 20,
) -> None:
    """Find messages, best first."""
    from threadkeep.memory.recall.finding import catch_up
    from threadkeep.store.search import hits

    with configured_database() as database:
        scope = hits.Scope(_owner_of(database, conversation) or owner, user, conversation, retired)
        asyncio.run(catch_up(database, scope.owner, user))
        with database.transaction(write=False) as connection:
            page = hits.search(connection, scope, storable(words), after=None, limit=limit)
    if not page.data:
        err.print("Nothing was found.")
        return
    print_table(_HEADINGS, map(_row, page.data))
    if page.has_more:
        err.print("There are more. Raise --limit to see them.")


@commands.command()
def forget(
    text: Annotated[str, typer.Argument(help="The phrase, or - to read it from standard input.")],
    user: User = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="In this conversation and its forks.")
    ] = None,
    owner: Owner = "default",
    yes: Annotated[bool, typer.Option("--yes", help="Erase them. Without this, only show them.")] = False,
) -> None:
    """Show every place that holds a phrase, then erase them all."""
    from threadkeep.service.forgetting import Forgetter
    from threadkeep.store.audit.events import Actor
    from threadkeep.text.tokens import TokenCounter, load_counter

    try:
        phrase = sys.stdin.read() if text == "-" else text
        request = Forget(text=phrase, user=user, conversation_id=conversation, confirm=yes)
    except ValidationError:
        raise InvalidRequestError(
            f"Give a phrase of {MIN_PHRASE_CHARS} to 2,000 characters, and either --user or --conversation."
        ) from None

    async def counter_for(_: str) -> TokenCounter:
        return load_counter(load_settings().tokenizer or "o200k_base")

    with configured_database() as database:
        actor = Actor(_owner_of(database, conversation) or owner)
        _report(asyncio.run(Forgetter(database, counter_for).forget(actor, request)))


_HEADINGS = ("CONVERSATION", "SEQ", "WHAT", "TEXT")


def _row(hit: Hit) -> tuple[object, ...]:
    return hit.conversation_id, hit.seq, f"{hit.role}, retired" if hit.retired else hit.role, hit.excerpt


def _report(found: Forgotten) -> None:
    counts = ", ".join(f"{kind}: {count:,}" for kind, count in found.counts.items())
    if not counts:
        out.print("Nothing holds this phrase. If it should, check --user and --owner.")
    elif found.erased:
        out.print(f"Erased the phrase ({counts}).")
    else:
        places = [
            (each.conversation_id or "-", each.seq or "-", each.kind, each.excerpt) for each in found.places
        ]
        print_table(_HEADINGS, [*map(_row, found.messages), *places])
        out.print(f"\nThis would erase the phrase ({counts}). Add --yes to do it.")


def _owner_of(database: "Database", conversation_id: str | None) -> str | None:
    from threadkeep.store.conversations.records import get_conversation

    if conversation_id is None:
        return None
    with database.transaction(write=False) as connection:
        return get_conversation(connection, conversation_id).owner
