"""`threadkeep usage`."""

from datetime import datetime
from typing import Annotated, cast, get_args

import typer

from threadkeep.cli.common import DAY, configured_database, in_zone, print_table
from threadkeep.errors import InvalidRequestError
from threadkeep.objects import UsageGrouping

commands = typer.Typer()

_SUMS = ("calls", "failed_calls", "input_tokens", "cached_tokens", "output_tokens")


@commands.command()
def usage(
    by: Annotated[str, typer.Option(help="`user`, `day` or `model`, or several with commas.")] = "user",
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    owner: Annotated[str | None, typer.Option(help="Only this owner's. By default, every owner's.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=DAY, help="From this day.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=DAY, help="Before this day.")] = None,
) -> None:
    """Total the calls to models and their tokens, deleted conversations' too."""
    from threadkeep.store.audit.usage import UsageFilter, usage_groups

    groupings = cast("list[UsageGrouping]", [each.strip().lower() for each in by.split(",")])
    if not set(groupings) <= set(get_args(UsageGrouping)):
        raise InvalidRequestError("--by takes user, day or model, or several with commas.")
    with configured_database() as database, database.transaction(write=False) as connection:
        wanted = UsageFilter(owner, None, user, in_zone(since, database), in_zone(until, database))
        groups = usage_groups(connection, wanted, groupings)
    print_table(
        [name.replace("_", " ").upper() for name in (*groupings, *_SUMS)],
        (
            [*(getattr(group, name) or "-" for name in groupings), *(getattr(group, name) for name in _SUMS)]
            for group in groups
        ),
    )
