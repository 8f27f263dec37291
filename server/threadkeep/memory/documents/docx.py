"""The text of a DOCX file by page, with the tables, text boxes and headers in which résumés keep theirs."""

import re
from collections.abc import Iterator
from io import BytesIO
from xml.etree.ElementTree import Element, ParseError, parse
from zipfile import ZipFile

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.memory.documents.files import MEGABYTE, open_zip

_MAX_UNPACKED_BYTES = 200 * MEGABYTE
_BODY = re.compile(r"word/document\d*\.xml")
_MARGINS = re.compile(r"word/(header|footer|footnotes|endnotes)\d*\.xml")
_CHARACTERS = {"tab": "\t", "cr": "\n", "noBreakHyphen": "-"}
# Tab stops, text that a tracked change took away, and the copy of a text box kept for old readers.
_NOT_TEXT = {"tabs", "del", "moveFrom", "Fallback"}
# Word marks where it last broke the page, which repeats any break that the author asked for just before.
_RENDERED_BREAK = "\x00"
_PAGE_BREAK = re.compile(r"\f\s*\x00|[\f\x00]")


def docx_pages(data: bytes, *, max_text_bytes: int) -> list[str]:
    headers, body, footers = _parts(data, max_text_bytes)
    return _PAGE_BREAK.split("\n".join((*headers, body, *footers)))


def docx_body(data: bytes, *, max_text_bytes: int) -> str:
    """Without its pages, and so without their headers and footers."""
    return _parts(data, max_text_bytes)[1].replace(_RENDERED_BREAK, "").replace("\f", "\n")


def is_docx(archive: ZipFile) -> bool:
    return any(map(_BODY.fullmatch, archive.namelist()))


def _parts(data: bytes, max_text_bytes: int) -> tuple[list[str], str, list[str]]:
    with open_zip(BytesIO(data), max_bytes=_MAX_UNPACKED_BYTES) as archive:
        body = next(filter(_BODY.fullmatch, archive.namelist()), None)
        if body is None:
            raise InvalidRequestError("The zip is not a DOCX file. Upload PDF, DOCX, Markdown or text.")
        margins = sorted(filter(_MARGINS.fullmatch, archive.namelist()))
        if sum(archive.getinfo(part).file_size for part in (body, *margins)) > max_text_bytes:
            raise TooLargeError(f"The DOCX's text unpacks to over {max_text_bytes // MEGABYTE} MB. Split it.")
        headers = dict.fromkeys(_part_text(archive, part) for part in margins if "header" in part)
        footers = dict.fromkeys(_part_text(archive, part) for part in margins if "header" not in part)
        return list(headers), _part_text(archive, body), list(footers)


def _part_text(archive: ZipFile, name: str) -> str:
    try:
        with archive.open(name) as part:
            return "".join(_text(parse(part).getroot()))
    except (ParseError, RecursionError, LookupError, ValueError):
        raise InvalidRequestError("The DOCX file is damaged. Save it again.") from None


def _text(element: Element) -> Iterator[str]:
    tag = _tag(element)
    if tag == "t":
        yield element.text or ""
    elif tag in _CHARACTERS:
        yield _CHARACTERS[tag]
    elif tag == "br":
        yield "\f" if "page" in element.attrib.values() else "\n"
    elif tag == "pageBreakBefore":
        yield "" if {"0", "false", "off"} & {*element.attrib.values()} else "\f"
    elif tag == "lastRenderedPageBreak":
        yield _RENDERED_BREAK
    elif tag == "tr":
        cells = ["".join(_text(cell)).strip("\n") for cell in element if _tag(cell) in ("tc", "sdt")]
        # A row that runs over a page's end bears the mark in each of its cells.
        before, mark, after = " | ".join(cells).partition(_RENDERED_BREAK)
        yield f"{before}{mark}{after.replace(_RENDERED_BREAK, '')}\n"
    elif tag not in _NOT_TEXT:
        for child in element:
            yield from _text(child)
        if tag == "p":
            yield "\n"


def _tag(element: Element) -> str:
    """Without its namespace, which differs between the strict and the usual form of DOCX."""
    return element.tag.rpartition("}")[2]
