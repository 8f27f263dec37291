"""Brings stored images within a vendor's limits. One that is within them goes byte for byte."""

import asyncio
import io
import threading
from dataclasses import replace
from typing import TYPE_CHECKING

from threadkeep.providers.base import ChatRequest, Image, ImageLimits, ImageRefusedError
from threadkeep.text.memo import memoized

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

_REMEMBERED = 32
_JPEG_QUALITY = 85
_SMALLEST_SIDE = 64
_converting = threading.Lock()
"""One at a time, since the largest image takes hundreds of megabytes while it is decoded."""


async def fitted_images(request: ChatRequest, limits: ImageLimits) -> dict[str, Image]:
    urls = request.image_urls
    stored = {url: (request.images or {})[url] for url in urls if url.startswith("sha256:")}
    if not stored:
        return {}
    # In powers of two, so that one more image seldom changes those before it.
    share = limits.total_bytes >> (len(urls) - 1).bit_length()
    limits = replace(limits, each_bytes=min(limits.each_bytes, share))
    return await asyncio.to_thread(lambda: {url: _fitted(url, each, limits) for url, each in stored.items()})


@memoized(_REMEMBERED)
def _conversion_of(url: str, limits: ImageLimits) -> list[Image]:
    """A place to keep it, since it is sent again on every turn. The original is not held."""
    return []


def _fitted(url: str, image: Image, limits: ImageLimits) -> Image:
    import PIL.Image  # only here, since most processes never see an image

    try:
        with PIL.Image.open(io.BytesIO(image.data), formats=("PNG", "JPEG", "WEBP", "GIF")) as picture:
            if (
                image.media_type in limits.media_types
                and len(image.data) <= limits.each_bytes
                and max(picture.size) <= limits.side
                and not (picture.format == "GIF" and getattr(picture, "is_animated", False))
            ):
                return image
            if not (kept := _conversion_of(url, limits)):
                with _converting:
                    kept[:] = kept or [_converted(picture, limits)]
            return kept[0]
    except (OSError, ValueError, SyntaxError, EOFError, PIL.Image.DecompressionBombError):
        raise ImageRefusedError from None


def _converted(picture: "Picture", limits: ImageLimits) -> Image:
    """The first frame, upright, on white. A drawing stays lossless if that fits."""
    import PIL.Image
    import PIL.ImageOps

    is_photo = picture.format in ("JPEG", "MPO")
    side = min(limits.side, max(picture.size))
    picture.draft(None, (side, side))
    if picture.mode.startswith("I"):
        picture = picture.point(lambda value: value / 256)  # or 16 bits would be clipped to white
    upright = PIL.ImageOps.exif_transpose(picture).convert("RGBA")
    upright.thumbnail((side, side))
    flat = PIL.Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    while True:
        kind, written = "jpeg" if is_photo else "png", io.BytesIO()
        flat.save(written, kind, quality=_JPEG_QUALITY)
        if written.tell() <= limits.each_bytes or side <= _SMALLEST_SIDE:
            return Image(f"image/{kind}", written.getvalue())
        if is_photo:
            side = side * 2 // 3
            flat.thumbnail((side, side))
        is_photo = True
