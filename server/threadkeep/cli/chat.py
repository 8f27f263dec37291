"""`threadkeep chat`."""

import typer

commands = typer.Typer()
