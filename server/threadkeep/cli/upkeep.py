"""`threadkeep backup` and `threadkeep purge`."""

import typer

commands = typer.Typer()
