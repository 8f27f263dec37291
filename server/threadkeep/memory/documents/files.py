"""Opens the files that users hand in: text in its common encodings, and zips that may be bombs."""

import codecs
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END
from pathlib import PureWindowsPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import chardet

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.objects import storable

MEGABYTE = 1024 * 1024
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (the form field `encoding`)."

_MAX_NAME_CHARS = 200
_WESTERN_LEAD = 0.005
"""A lone £ fits several code pages about equally. Such a tie goes to the commonest."""


def base_name(name: str | None) -> str:
    """A file's name without its folders, fit to store and to print."""
    printable = "".join(filter(str.isprintable, storable(PureWindowsPath(name or "").name)))
    return printable[-_MAX_NAME_CHARS:] or "file"


def check_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise InvalidRequestError(
            f"There is no encoding {encoding[:40]!r}. Use a name such as utf-8, utf-16, big5 or gbk."
        ) from None
    name = codecs.lookup(encoding).name
    # The supersets that Windows really writes.
    return {"big5": "cp950", "gbk": "gb18030", "gb2312": "gb18030"}.get(name, name)


def detect_encoding(data: bytes) -> str:
    # Among all eras, a few accents in English are taken for a DOS code page.
    guesses = chardet.detect_all(
        data.replace(b"\x1b[", b""),  # A terminal's colour codes would be taken for a binary file.
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) or 1,
        prefer_superset=True,
        compat_names=False,
    )
    found = max(guesses, key=lambda each: each["confidence"] + _WESTERN_LEAD * (each["encoding"] == "cp1252"))
    if not found["encoding"]:
        raise InvalidRequestError(f"The file is not text in a known encoding. {ENCODING_ADVICE}")
    return found["encoding"]


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, with Unix line ends."""
    encoding = encoding or detect_encoding(data)
    try:
        text = data.decode(check_encoding(encoding))
    except UnicodeError:
        raise InvalidRequestError(f"The file is not in {encoding}. {ENCODING_ADVICE}") from None
    return storable(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@contextmanager
def open_zip(file: IO[bytes], *, max_bytes: int) -> Iterator[ZipFile]:
    """Refuses by the directory alone. Read members in pieces: then none yields more than it declared."""
    size = file.seek(0, SEEK_END)
    try:
        with ZipFile(file) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > max_bytes:
                raise TooLargeError(
                    f"The file unpacks to more than {max_bytes // MEGABYTE:,} MB. "
                    "Take out its images and other media, or split it."
                )
            # zipfile unpacks the other methods with no bound on memory.
            if any(m.flag_bits & 1 or m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for m in members):
                raise InvalidRequestError(
                    "The zip is encrypted or uses an unusual compression. Unpack it and use its files."
                )
            # zipfile would seek there unchecked.
            if not all(0 <= member.header_offset < size for member in members):
                raise BadZipFile
            yield archive
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InvalidRequestError("The file is damaged or cut short. Download or save it again.") from None
