"""Reads a PDF in a process of its own, so that a bad file can neither crash nor stall the server."""

import subprocess

from threadkeep.children import ask_child
from threadkeep.errors import InvalidRequestError, TooLargeError

MAX_SECONDS = 60
_TOO_MUCH = "The PDF takes too much time or memory to read. Split it, or save it as text."


def pdf_pages(data: bytes, *, max_pages: int, max_chars: int) -> list[str]:
    """Past a limit it stops, with one page more than `max_pages` or a little more text than `max_chars`."""
    limits = map(str, (max_pages, max_chars, MAX_SECONDS))
    try:
        answer = ask_child(["-m", "threadkeep.memory.documents.pdf_text", *limits], data, MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise TooLargeError(_TOO_MUCH) from None
    except subprocess.CalledProcessError:
        raise InvalidRequestError(
            "The PDF could not be read: it is damaged, or needs too much memory. Save it again, or as text."
        ) from None
    match answer:
        case list(pages):
            return pages
        case "encrypted":
            raise InvalidRequestError("The PDF is encrypted. Save a copy without a password and upload that.")
    raise InvalidRequestError("The PDF is damaged or cut short. Save it again.")
