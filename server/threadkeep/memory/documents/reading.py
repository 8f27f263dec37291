"""Reads a PDF, DOCX, Markdown or text file into passages that know their page."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

from threadkeep.errors import InvalidRequestError, ThreadkeepError, TooLargeError
from threadkeep.memory.documents.docx import docx_pages
from threadkeep.memory.documents.files import MEGABYTE, ZIP_SIGNATURES, decode
from threadkeep.objects import storable

MAX_DOCUMENT_BYTES = 50 * MEGABYTE
MAX_PAGES = 2000
# In UTF-8, because bytes follow tokens far better than characters do: about 170 in English or in Chinese.
PASSAGE_BYTES = 700

_ADVICE = "Save it as PDF, DOCX, Markdown or text."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Word file or an encrypted one",
    b"{\\rtf": "an RTF file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
}
_CONTROLS = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_BREAKS = [re.compile(pattern) for pattern in (r"\n\n", r"[.!?]\s|[。！？]", r"\n", r"[\s，、；]")]

# pypdf's warnings quote the file.
logging.getLogger("pypdf").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Passage:
    page: int
    text: str


@dataclass(frozen=True)
class ParsedDocument:
    pages: int
    passages: list[Passage]


def read_document(name: str, data: bytes, *, encoding: str | None = None) -> ParsedDocument:
    """Slow for a large file, so keep it off the event loop."""
    _check_size(len(data))
    pages = _pages(name.lower(), data, encoding)
    _check_pages(len(pages))
    passages = [Passage(number, text) for number, page in enumerate(pages, 1) for text in split(page)]
    if not passages:
        raise InvalidRequestError("The document holds no text. Upload one that does.")
    return ParsedDocument(len(pages), passages)


def split(page: str) -> Iterator[str]:
    """Passages of at most `PASSAGE_BYTES`, each ended at the strongest break in its second half."""
    lines = "\n".join(line.rstrip() for line in storable(page).splitlines())
    text = re.sub(r"\n{3,}", "\n\n", lines).strip()
    start = 0
    while start < len(text):
        piece = text[start : start + PASSAGE_BYTES].encode()[:PASSAGE_BYTES].decode(errors="ignore")
        if start + len(piece) < len(text):
            ends = (
                match.end() for mark in _BREAKS for match in [*mark.finditer(piece, len(piece) // 2)][-1:]
            )
            piece = piece[: next(ends, None)]
        start += len(piece)
        if piece := piece.strip():
            yield piece


def _pages(name: str, data: bytes, encoding: str | None) -> list[str]:
    for signature, kind in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise InvalidRequestError(f"The document is {kind}. {_ADVICE}")
    if data.startswith(ZIP_SIGNATURES):
        return docx_pages(data, max_text_bytes=MAX_DOCUMENT_BYTES)
    if data.startswith(b"%PDF-") or (name.endswith(".pdf") and b"%PDF-" in data[:1024]):
        return _pdf_pages(data)
    if name.endswith((".pdf", ".docx")):
        raise InvalidRequestError(f"The document is damaged, or is not what its name says. {_ADVICE}")
    text = decode(data, encoding)
    if len(_CONTROLS.findall(sample := text[:4096])) > max(2, len(sample) // 20):
        raise InvalidRequestError(f"The document is not text. {_ADVICE}")
    return text.rstrip().split("\f", MAX_PAGES)


def _pdf_pages(data: bytes) -> list[str]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, LimitReachedError

    encrypted = InvalidRequestError("The PDF is encrypted. Save a copy without a password and upload that.")
    pages = []
    size = 0
    try:
        reader = PdfReader(BytesIO(data))
        if reader.is_encrypted:
            raise encrypted
        _check_pages(len(reader.pages))
        for page in reader.pages:
            pages.append(page.extract_text())
            _check_size(size := size + len(pages[-1]))
    except ThreadkeepError:
        raise
    except DependencyError:  # Raised on opening a file under AES, where no cipher library is installed.
        raise encrypted from None
    except LimitReachedError:
        raise TooLargeError("The PDF unpacks to too much data. Split it, or save it as text.") from None
    except Exception:  # On a damaged file, pypdf raises errors of every built-in kind.
        raise InvalidRequestError("The PDF is damaged or cut short. Save it again.") from None
    if not any(page.strip() for page in pages):
        raise InvalidRequestError(
            "The PDF holds no text, so it is probably scanned. Run OCR on it, or upload its text."
        )
    return pages


def _check_size(size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise TooLargeError(f"A document may hold at most {MAX_DOCUMENT_BYTES // MEGABYTE} MB. Split it.")


def _check_pages(pages: int) -> None:
    if pages > MAX_PAGES:
        raise TooLargeError(f"A document may have at most {MAX_PAGES:,} pages. Split it.")
