"""`threadkeep import` and `threadkeep export`."""

import typer

commands = typer.Typer()
