"""Checks the images that users hand in. The bytes decide the type, never a name or a header."""

import hashlib
import re
import warnings
from base64 import b64decode
from io import BytesIO
from typing import NamedTuple

from PIL import Image, UnidentifiedImageError
from pydantic import TypeAdapter, ValidationError

from threadkeep.bodies import ImageUrl
from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ThreadkeepError, TooLargeError

MAX_IMAGE_BYTES = 20 * 1024 * 1024
MAX_PIXELS = 50_000_000

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_WEB_URL: TypeAdapter[str] = TypeAdapter(ImageUrl)

# Ours is the lower limit, and is checked before anything is decoded.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class Inline(NamedTuple):
    """The bytes of a `data:` URL, not yet checked."""

    data: bytes
    sha256: str


Given = ImageFile | str | ThreadkeepError
"""An image, an http(s) URL to pass on, or why it is neither."""


def unpack_url(url: str) -> Inline | str:
    """Blocking."""
    if opening := _DATA_URL.match(url):
        try:
            data = b64decode("".join(url[opening.end() :].split()).rstrip("=") + "==")
        except ValueError:
            raise InvalidRequestError("The `data:` URL is not valid base64.") from None
        return Inline(data, hashlib.sha256(data).hexdigest())
    try:
        return _WEB_URL.validate_python(url)
    except ValidationError:
        raise InvalidRequestError(
            "Give a `data:` URL in base64, or an http(s) URL of at most 8,192 characters."
        ) from None


def read_image(data: bytes) -> ImageFile:
    """Blocking."""
    if len(data) > MAX_IMAGE_BYTES:
        raise TooLargeError("The image is over the limit of 20 MB. Scale it down, or save it as JPEG.")
    try:
        with Image.open(BytesIO(data), formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise _too_many_pixels()
            # A camera's JPEG that carries a preview or a depth map opens as MPO, with several frames.
            kind = "JPEG" if image.format == "MPO" else str(image.format)
            if kind != "JPEG" and getattr(image, "is_animated", False):
                raise InvalidRequestError("The image is animated, which models refuse. Send one frame.")
            image.verify()
        # Only decoding shows that the pixels are all there. A JPEG does that at an eighth of its size.
        with Image.open(BytesIO(data), formats=_FORMATS) as image:
            image.draft(None, (1, 1))
            image.load()
    except ThreadkeepError:
        raise
    except Image.DecompressionBombError:
        raise _too_many_pixels() from None
    except UnidentifiedImageError:
        raise InvalidRequestError("The file is not a PNG, JPEG, WebP or GIF. Save it as one.") from None
    except Exception:  # Pillow's readers raise anything from OSError to SyntaxError
        raise InvalidRequestError("The image is damaged or cut short. Save it again.") from None
    return ImageFile(data, hashlib.sha256(data).hexdigest(), f"image/{kind.lower()}", width, height)


def _too_many_pixels() -> TooLargeError:
    return TooLargeError("The image is over the limit of 50 megapixels. Scale it down.")
