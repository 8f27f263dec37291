"""`threadkeep copy`."""

import typer

commands = typer.Typer()
