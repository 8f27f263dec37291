"""Chooses the files of a zip that hold conversations, as each maker lays them out."""

import re
from pathlib import PurePosixPath
from zipfile import ZipFile, ZipInfo

from threadkeep.formats.chats import Skipped, UnknownFormatError
from threadkeep.memory.documents.files import MEGABYTE

# Beside these, a maker's other files are settings and attachments. Takeout's names are localised.
_MAKERS_FILES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(.*/)?conversations(-\d+)?\.json",
        r"(.*/)?prod-grok-backend\.json",
        r"takeout/[^/]+/[^/]*(gemini|bard)[^/]*/[^/]+\.(json|html)",
    )
]
_WHATSAPP_CHAT = re.compile(r"_chat\.txt|.*whatsapp.*\.txt", re.IGNORECASE)
_FILE_NAME = re.compile(r": \u200e?([^:\n]{1,200}?\.\w{2,6})(?:>| \()")
_MAX_CHAT_BYTES = 50 * MEGABYTE
_READABLE_SUFFIXES = {
    ".json",
    ".jsonl",
    ".ndjson",
    ".txt",
    ".md",
    ".vtt",
    ".srt",
    ".csv",
    ".tsv",
    ".docx",
    ".html",
}
_OUR_LISTS = {"events.csv", "usage.csv"}
_OTHER_FILES = {
    "xl/workbook.xml": "an Excel workbook. Save the sheet as CSV.",
    "ppt/presentation.xml": "a PowerPoint file. Save the conversation as DOCX or text.",
    "mimetype": "an OpenDocument file or an e-book. Save it as DOCX, CSV or text.",
}


def chosen_members(archive: ZipFile, skipped: Skipped) -> list[ZipInfo]:
    paths = {
        member: path
        for member in sorted(archive.infolist(), key=lambda member: member.filename)
        if not member.filename.endswith("/")
        and not (path := PurePosixPath(member.filename)).name.startswith((".", "~$"))
        and member.filename not in _OUR_LISTS
    }
    for name in _OTHER_FILES.keys() & set(archive.namelist()):
        raise UnknownFormatError(f"The file is {_OTHER_FILES[name]}")
    for pattern in _MAKERS_FILES:
        if chosen := [member for member in paths if pattern.fullmatch(member.filename)]:
            return chosen
    chosen = [
        member
        for member, path in paths.items()
        if path.suffix.lower() in _READABLE_SUFFIXES or _is_prompt(archive, member)
    ]
    chats = [member for member in chosen if _WHATSAPP_CHAT.fullmatch(paths[member].name)]
    if len(chats) == 1:
        # What the chat names was sent in it, and is not a conversation.
        with archive.open(chats[0]) as chat:
            names = set(_FILE_NAME.findall(chat.read(_MAX_CHAT_BYTES).decode(errors="replace")))
        chosen = [member for member in chosen if member is chats[0] or paths[member].name not in names]
    if not chosen:
        if any(path.suffix.lower() == ".zip" for path in paths.values()):
            raise UnknownFormatError("The zip holds another zip. Unpack it, and import that one.")
        raise UnknownFormatError(
            "The zip holds no conversations.json, and no other JSON, text, subtitle, CSV or DOCX file."
        )
    skipped["other files in the zip"] += len(paths) - len(chosen)
    return chosen


def _is_prompt(archive: ZipFile, member: ZipInfo) -> bool:
    """AI Studio's files have no suffix."""
    with archive.open(member) as file:
        return bool(re.match(rb'\s*\{\s*"(runSettings|systemInstruction|chunkedPrompt)"', file.read(100)))
