"""Reads a PDF in a process of its own, so that a bad file can neither crash nor stall the server."""

import json
import os
import subprocess
import sys

from threadkeep.errors import InvalidRequestError, TooLargeError, UnavailableError

MAX_SECONDS = 60
# What Python needs to start. The server's secrets stay out of a process that parses strangers' files.
_INHERITED = ("PYTHON", "LD_", "DYLD_", "SYSTEMROOT", "HOME", "APPDATA")
_TOO_MUCH = "The PDF takes too much time or memory to read. Split it, or save it as text."


def pdf_pages(data: bytes, *, max_pages: int, max_chars: int) -> list[str]:
    """Past a limit it stops, with one page more than `max_pages` or a little more text than `max_chars`."""
    limits = map(str, (max_pages, max_chars, MAX_SECONDS))
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "threadkeep.memory.documents.pdf_text", *limits],
            input=data,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: value for name, value in os.environ.items() if name.startswith(_INHERITED)},
            timeout=MAX_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise TooLargeError(_TOO_MUCH) from None
    except OSError:
        raise UnavailableError("The server cannot start its PDF reader now. Try again later.") from None
    if done.returncode:
        raise InvalidRequestError(
            "The PDF could not be read: it is damaged, or needs too much memory. Save it again, or as text."
        )
    match json.loads(done.stdout):
        case list(pages):
            return pages
        case "encrypted":
            raise InvalidRequestError("The PDF is encrypted. Save a copy without a password and upload that.")
    raise InvalidRequestError("The PDF is damaged or cut short. Save it again.")
