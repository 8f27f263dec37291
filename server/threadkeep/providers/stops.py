"""Ends a reply at a stop sequence, since not every model takes them, or as many as were given."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from threadkeep.providers.base import Finished, ProviderEvent, Text


async def until_a_stop(
    events: AsyncGenerator[ProviderEvent, None], stops: Sequence[str]
) -> AsyncGenerator[ProviderEvent, None]:
    """Text that may be the start of one is held back until the next piece tells."""
    held = ""
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Text):
                text = held + event.text
                found = [at for stop in stops if (at := text.find(stop)) >= 0]
                certain = min(found) if found else _start_of_doubt(text, stops)
                held = text[certain:]
                if certain:
                    yield Text(text[:certain])
                if found:
                    break
            else:
                if held and isinstance(event, Finished):
                    yield Text(held)
                yield event
        else:
            return
    yield Finished("complete", None)


def _start_of_doubt(text: str, stops: Sequence[str]) -> int:
    starts = range(max(0, len(text) - max(map(len, stops))), len(text))
    return next((at for at in starts if any(stop.startswith(text[at:]) for stop in stops)), len(text))
