"""Image parts, as OpenAI's clients send them."""

from collections.abc import Sequence
from typing import Any

from threadkeep.bodies import NewMessage
from threadkeep.context.pictures import marked
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.memory.images import Given
from threadkeep.objects import MAX_IMAGES
from threadkeep.store.turns.submission import WithImages


def image_urls_in(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else ()
    return [_url_of(part.get("image_url")) for part in parts if is_image(part)]


def is_image(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "image_url"


def _url_of(image: Any) -> str:
    """Some clients give the URL bare. `detail` is not passed on, since it changes what an image costs."""
    if isinstance(url := image.get("url") if isinstance(image, dict) else image, str):
        return url
    raise ValueError("an `image_url` part needs a `url`")


def with_images(text: str, name: str | None, given: Sequence[Given], *, is_newest: bool) -> NewMessage:
    """A user's message. Clients resend an image that was refused, so after its turn it is a marker."""
    faults = [each for each in given if isinstance(each, ThreadkeepError)]
    if is_newest and faults:
        raise type(faults[0])(f"An `image_url` cannot be used. {faults[0]}")
    if is_newest and len(given) > MAX_IMAGES:
        raise InvalidRequestError(f"A message may have at most {MAX_IMAGES} `image_url` parts.")
    usable = (each for each in given if not isinstance(each, ThreadkeepError))
    urls = [each if isinstance(each, str) else each.picture.url for each in usable][:MAX_IMAGES]
    # Its parts have been checked, and its text may be blank.
    return WithImages.model_construct(
        role="user", content=marked(text, given[len(urls) :]), name=name, images=urls
    )
