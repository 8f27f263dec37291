"""`threadkeep verify` and `threadkeep audit`."""

import typer

commands = typer.Typer()
