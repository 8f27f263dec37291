"""Reads a PDF, DOCX, Markdown or text file into passages that know their page."""

import re
from dataclasses import dataclass

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.memory.documents.docx import docx_pages
from threadkeep.memory.documents.files import MEGABYTE, ZIP_SIGNATURES, decode
from threadkeep.memory.documents.pdf import pdf_pages
from threadkeep.text.documents import Passage, split_page

MAX_DOCUMENT_BYTES = 50 * MEGABYTE
MAX_PAGES = 2000

_ADVICE = "Save it as PDF, DOCX, Markdown or text."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Word file or an encrypted one",
    b"{\\rtf": "an RTF file",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
}
_CONTROLS = re.compile("[\x01-\x08\x0e-\x1a\x1c-\x1f\ufffd]")


@dataclass(frozen=True)
class ParsedDocument:
    pages: int
    passages: list[Passage]


def read_document(name: str, data: bytes, *, encoding: str | None = None) -> ParsedDocument:
    """Slow for a large file, so keep it off the event loop."""
    _check_size(len(data))
    return _divided(_pages(name.lower(), data, encoding))


def read_paste(text: str) -> ParsedDocument:
    """Text stays text, whatever it is named or begins with."""
    _check_size(len(text.encode()))
    return _divided(_text_pages(text))


def _divided(pages: list[str]) -> ParsedDocument:
    _check_pages(len(pages))
    passages = [each for number, page in enumerate(pages, 1) for each in split_page(number, page)]
    if not passages:
        raise InvalidRequestError("The document holds no text. Upload one that does.")
    return ParsedDocument(len(pages), passages)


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
    return _text_pages(text)


def _text_pages(text: str) -> list[str]:
    return text.rstrip().split("\f", MAX_PAGES)


def _pdf_pages(data: bytes) -> list[str]:
    pages = pdf_pages(data, max_pages=MAX_PAGES, max_chars=MAX_DOCUMENT_BYTES)
    _check_pages(len(pages))
    _check_size(sum(map(len, pages)))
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
