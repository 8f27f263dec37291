"""Which images a model is shown, what they cost it, and what to do when it refuses them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from threadkeep.context.budget import Budget
from threadkeep.context.build import Context, rewritten
from threadkeep.context.history import HistoryMessage
from threadkeep.context.pictures import Picture
from threadkeep.context.showing import showing_all, shown_in, with_earlier_images
from threadkeep.errors import ProviderError
from threadkeep.providers.base import TransientProviderError
from threadkeep.providers.catalog import Model
from threadkeep.providers.structured import UnusableAnswerError


def image_tokens(model: Model, pictures: Iterable[Picture | None]) -> int:
    """By the vendor's rule. Raises if the model is known not to take one of them."""
    wanted = list(filter(None, pictures))
    model.check(images=[each.url for each in wanted])
    return _cost(model, wanted)


def tokens_of_shown(model: Model, messages: Iterable[HistoryMessage]) -> int:
    return _cost(model, shown_in(messages))


def with_images(context: Context, model: Model, budget: Budget) -> Context:
    """Earlier images get only what the text has left, and nothing if any text was left out."""
    recent, has_current = context.parts.recent, context.source.current is not None
    if not any(each.images for each in recent):
        return context
    if context.parts.has_omitted or context.statements_left_out or context.passages_left_out:
        budget = replace(budget, earlier_images="none")
    chosen = show(recent, has_current, context.tokens.total, model, budget)
    return rewritten(context, chosen, budget)


def still_fits(context: Context, model: Model, budget: Budget) -> bool:
    """Whether the images that an earlier step of a loop was shown can be sent with this one too."""
    shown = shown_in(context.parts.recent)
    return not shown or (
        all(_may_send(each, model, budget) for each in shown)
        and budget.scaled(context.tokens.total) + _cost(model, shown) <= budget.window - budget.output_reserve
    )


def show(
    messages: Sequence[HistoryMessage], has_current: bool, text_tokens: int, model: Model, budget: Budget
) -> list[HistoryMessage]:
    """All the images of the current message, which is the last, and the earlier ones that fit."""

    def cost(picture: Picture) -> int | None:
        return _cost(model, [picture]) if _may_send(picture, model, budget) else None

    chosen = [*messages[:-1], showing_all(messages[-1])] if has_current else list(messages)
    spent = budget.scaled(text_tokens) + tokens_of_shown(model, chosen)
    return with_earlier_images(chosen, budget.window - budget.output_reserve - spent, cost)


def with_fewer_images(
    budget: Budget, earlier: Iterable[HistoryMessage], error: ProviderError
) -> Budget | None:
    """For another try, if an image that an earlier message showed may be what the provider refused.

    Servers have no common words for that, and an image that one will not take must not end the conversation.
    """
    shown = shown_in(earlier)
    if not shown or isinstance(error, TransientProviderError | UnusableAnswerError):
        return None
    # A URL may have gone dead since.
    return replace(budget, earlier_images="none" if all(each.is_stored for each in shown) else "stored")


def _may_send(earlier: Picture, model: Model, budget: Budget) -> bool:
    if earlier.is_stored:
        return budget.earlier_images != "none" and model.takes_images is not False
    return budget.earlier_images == "all" and model.takes_image_urls is not False


def _cost(model: Model, pictures: Iterable[Picture]) -> int:
    return sum(model.image_tokens(each.width, each.height) for each in pictures)
