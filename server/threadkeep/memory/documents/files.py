"""Opens the files that users hand in: text in its common encodings, and zips that may be bombs."""

import codecs
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from charset_normalizer import from_bytes

from threadkeep.errors import InvalidRequestError, TooLargeError
from threadkeep.objects import storable

MEGABYTE = 1024 * 1024
ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (the form field `encoding`)."

# cp950 and gb18030 are the supersets of Big5 and GBK that Windows really writes.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp950", "gb18030", "cp1252"]
_MAX_NAME_CHARS = 200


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
    return {"big5": "cp950", "gbk": "gb18030", "gb2312": "gb18030"}.get(name, name)


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text, with Unix line ends."""
    if encoding:
        try:
            text = data.decode(check_encoding(encoding))
        except UnicodeError:
            raise InvalidRequestError(f"The file is not in {encoding}. {ENCODING_ADVICE}") from None
    elif matches := from_bytes(data, cp_isolation=_ENCODINGS, preemptive_behaviour=False):
        # Best first, but text is hardly ever valid UTF-8 by chance.
        text = str(max(matches, key=lambda match: "utf_8" in match.could_be_from_charset))
    else:
        raise InvalidRequestError(f"The file is not text in a known encoding. {ENCODING_ADVICE}")
    return storable(text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


@contextmanager
def open_zip(file: IO[bytes], *, max_bytes: int) -> Iterator[ZipFile]:
    """Refuses by the directory alone. Read members in pieces: then none yields more than it declared."""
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
            yield archive
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InvalidRequestError("The file is damaged or cut short. Download or save it again.") from None
