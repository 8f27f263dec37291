"""A message's images as the context rules see them, and the marker that stands for them in text."""

from collections.abc import Sequence
from dataclasses import dataclass

Entries = Sequence[str | None]
"""As a message stores them: for each image its id or its http(s) URL, or None once it is erased."""

STORED = "sha256:"


@dataclass(frozen=True, slots=True)
class Picture:
    url: str
    """`sha256:HEX` for a stored one. Else an http(s) URL, of which nothing more is known."""
    id: str | None = None
    width: int = 0
    height: int = 0
    size: int = 0

    @property
    def is_stored(self) -> bool:
        return self.url.startswith(STORED)


@dataclass(frozen=True, slots=True)
class ImageFile:
    """Bytes that have been checked."""

    data: bytes
    sha256: str
    media_type: str
    width: int
    height: int

    @property
    def picture(self) -> Picture:
        return Picture(STORED + self.sha256, None, self.width, self.height, len(self.data))


def ids_in(entries: Entries | None) -> set[str]:
    return {each for each in entries or () if each and ":" not in each}


def marked(text: str, images: Sequence[object] | None) -> str:
    """A message as all that reads only text sees it. Receipts are rebuilt with this wording."""
    return f"{text}{_marker(len(images), after_text=bool(text))}" if images else text


def unmarked(text: str, images: Sequence[object]) -> str:
    marker = _marker(len(images), after_text=False)
    return text.removesuffix(marker).removesuffix("\n") if images and text.endswith(marker) else text


def _marker(number: int, *, after_text: bool) -> str:
    return "\n" * after_text + ("[image omitted]" if number == 1 else f"[{number} images omitted]")
