"""`threadkeep list` and `threadkeep summary`."""

import typer

commands = typer.Typer()
