"""Says what a file is, when it is in no format that can be imported."""

import re
from itertools import dropwhile

from threadkeep.formats.chats import UnknownFormatError
from threadkeep.formats.readers.transcript import row_of

_SIGNATURES = {
    rb"%PDF-": "a PDF. Export the conversation as text. "
    "To let a conversation use a PDF, upload it as a document.",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Word or Excel file. Save it as DOCX, CSV or text.",
    rb"\{\\rtf": "an RTF file. Save it as DOCX or text.",
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|.{257}ustar[\x00 ]": (
        "an archive, but not a zip. Unpack it first."
    ),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP": "an image. Export the conversation as text.",
    rb"ID3[\x02-\x04]|OggS\x00|fLaC|RIFF....(WAVE|AVI)|\x00...ftyp|\x1aE\xdf\xa3": (
        "a recording. Import its transcript."
    ),
    rb"SQLite format 3\x00": "a database. Export the conversations from the program that keeps it.",
}
_MARKUP = re.compile(r"\s*<(!doctype|html|head|body|\?xml)\b", re.IGNORECASE)
_WRAPPED_JSON = re.compile(r'\s*(```|//|/\*|#).{0,200}\n[\s\[]{0,80}\{\s*"')
_OTHER_SUBTITLES = re.compile(
    r"\s*(\[Script Info\]|\d+:\d\d:\d\d\.\d{3},\d+:\d\d:\d\d\.\d{3}\n)", re.IGNORECASE
)
_HEADING = re.compile(r'"?\w[\w ()#/-]{0,30}"?')


def refuse_other_files(head: bytes) -> None:
    if not head.removeprefix(b"\xef\xbb\xbf").strip():
        raise UnknownFormatError("The file is empty. Export or save it again.")
    for signature, what in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise UnknownFormatError(f"The file is {what}")


def refuse_other_text(text: str) -> None:
    """These hold colons, so they could pass for a transcript."""
    if not text.strip():
        raise UnknownFormatError("The file holds no text. Export or save it again.")
    if _MARKUP.match(text):
        raise UnknownFormatError(
            "The file is a web page or XML, and not Gemini's `MyActivity.html`. "
            "Import the export's JSON, or save the conversation as text."
        )
    if _OTHER_SUBTITLES.match(text):
        raise UnknownFormatError("The file holds subtitles as ASS or SBV. Convert them to WebVTT or SRT.")
    if _WRAPPED_JSON.match(text):
        raise UnknownFormatError("The file is JSON under a comment or in a code fence. Take those lines out.")
    # A spreadsheet pads its title rows with empty cells.
    lines = list(dropwhile(lambda line: line.endswith((",,", ";;")), text[:4096].strip().split("\n")))[:3]
    if len(lines) < 3:
        return
    for separator in ",;\t":
        headings = lines[0].split(separator)
        if (
            len(headings) > 1
            and all(_HEADING.fullmatch(each) for each in headings)
            and all(line.count(separator) >= len(headings) - 1 and not row_of(line).key for line in lines)
        ):
            raise UnknownFormatError(
                "The file is a table, but it is unclear which columns hold the speaker and the text. "
                "Give them the headings `speaker` and `text`."
            )
