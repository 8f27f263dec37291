"""Chooses the images that a prompt carries. The text is chosen first, with a marker for each of them."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from threadkeep.context.history import HistoryMessage
from threadkeep.context.pictures import Picture, marked, unmarked

# The most that every vendor takes at their full size.
MAX_SHOWN = 20
# Earlier images are read from the database, and sent, on every turn.
MAX_EARLIER_BYTES = 32 * 1024 * 1024


def showing(message: HistoryMessage, indexes: Collection[int]) -> HistoryMessage:
    """With these of its images in place of their marker. An erased or unknown one is passed over."""
    shown = [index for index, each in enumerate(message.images) if each and index in indexes]
    if not shown:
        return message
    text = marked(unmarked(message.content, message.images), message.images[len(shown) :])
    return replace(message, content=text, tokens=None, shown=shown)


def showing_all(message: HistoryMessage) -> HistoryMessage:
    return showing(message, range(len(message.images)))


def shown_in(messages: Iterable[HistoryMessage]) -> list[Picture]:
    return [picture for each in messages if each.shown for picture in each.shown_images]


def with_earlier_images(
    messages: Sequence[HistoryMessage], tokens: int, cost: Callable[[Picture], int | None]
) -> list[HistoryMessage]:
    """Shows the newest images that fit in `tokens`. One that has no `cost` is of a kind that is not sent."""
    result = list(messages)
    number, size = MAX_SHOWN - len(shown_in(messages)), MAX_EARLIER_BYTES
    for place in reversed(range(len(messages))):
        message, indexes = messages[place], []
        # A message that was cut has lost its marker.
        if message.shown or unmarked(message.content, message.images) == message.content:
            continue
        for index, picture in reversed(list(enumerate(message.images))):
            if picture and (price := cost(picture)) is not None:
                tokens, number, size = tokens - price, number - 1, size - picture.size
                if min(tokens, number, size) >= 0:
                    indexes.append(index)
        result[place] = showing(message, indexes)
    return result
