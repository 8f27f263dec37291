"""Runs work in a process of its own, where it can crash or be stopped without harm to the server."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from threadkeep.errors import UnavailableError

# What Python needs to start. The server's secrets stay out of a process that parses strangers' input.
_INHERITED = ("PYTHON", "LD_", "DYLD_", "SYSTEMROOT", "HOME", "APPDATA")


def ask_child(arguments: Sequence[str], input: bytes, seconds: float) -> Any:
    """The JSON that Python prints. Raises `TimeoutExpired` or `CalledProcessError` if it does not finish."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", *arguments],
            input=input,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
            timeout=seconds,
            check=True,
        )
    except OSError:
        raise UnavailableError("The server cannot start a process for this now. Try again later.") from None
    return json.loads(done.stdout)
