"""`threadkeep keys`."""

from typing import Annotated

import typer

from threadkeep.cli.common import configured_database, err, print_table, printable

commands = typer.Typer()
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")


@keys.command()
def create(
    owner: Annotated[str, typer.Option(help="A key reaches only its owner's conversations.")] = "default",
    read_only: Annotated[bool, typer.Option("--read-only", help="Change nothing, call no model.")] = False,
) -> None:
    """Make a key and print it. From the first key on, every data route needs one."""
    from threadkeep.store.conversations.keys import create_key

    if not owner.strip():
        raise typer.BadParameter("it must not be blank", param_hint="--owner")
    with configured_database() as database:
        key, secret = database.write_and_wait(create_key, owner, read_only=read_only)
    err.print(printable(f"Made key {key.id} for {owner}. Keep it now: it cannot be shown again."))
    print(secret)


@keys.command("list")
def list_() -> None:
    """List the keys by id. Their secrets are not stored."""
    from threadkeep.store.conversations.keys import list_keys

    with configured_database() as database, database.transaction(write=False) as connection:
        found = list_keys(connection)
    print_table(
        ("ID", "OWNER", "MADE (UTC)", "RIGHTS"),
        (
            (
                key.id,
                key.owner,
                f"{key.created_at:%Y-%m-%d %H:%M}",
                "revoked" if key.revoked_at else "read-only" if key.read_only else "full",
            )
            for key in found
        ),
    )


@keys.command()
def revoke(key: Annotated[str, typer.Argument(help="A key's id, or the key itself.")]) -> None:
    """End a key and its tickets within five seconds, on open sockets too."""
    from threadkeep.store.conversations.keys import revoke_key

    with configured_database() as database:
        err.print(f"Revoked key {database.write_and_wait(revoke_key, key)}.")
