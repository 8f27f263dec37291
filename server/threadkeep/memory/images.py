"""Checks the images that users hand in. The bytes decide the type, never a name or a header."""

import hashlib
import warnings
from io import BytesIO

from PIL import Image, UnidentifiedImageError

from threadkeep.context.pictures import ImageFile
from threadkeep.errors import InvalidRequestError, ThreadkeepError, TooLargeError

MAX_IMAGE_BYTES = 20 * 1024 * 1024
MAX_PIXELS = 50_000_000

_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")

# Ours is the lower limit, and is checked before anything is decoded.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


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
