"""What a turn and an `ask` share when they have a `response_schema`."""

from collections.abc import Callable
from dataclasses import replace

from threadkeep.bodies import TurnOptions
from threadkeep.context.budget import Budget
from threadkeep.objects import Purpose
from threadkeep.providers.base import Call
from threadkeep.providers.catalog import Model
from threadkeep.providers.structured import (
    REPAIR_TOKENS,
    ResponseSchema,
    StructuredCompletion,
    complete_structured,
)
from threadkeep.service.resources import Resources
from threadkeep.service.turns.prompt import Prompt
from threadkeep.store.audit.receipts import Plan


async def schema_of(options: TurnOptions) -> ResponseSchema | None:
    """Raises `InvalidRequestError` for one that is not sound."""
    return None if options.response_schema is None else await ResponseSchema.accept(options.response_schema)


def with_room_to_repair(budget: Budget, options: TurnOptions) -> Budget:
    if options.response_schema is None:
        return budget
    return replace(budget, output_reserve=budget.output_reserve + REPAIR_TOKENS)


async def answer_by(
    schema: ResponseSchema,
    resources: Resources,
    model: Model,
    prompt: Prompt,
    plan: Plan,
    purpose: Purpose,
    calls: list[Call],
    on_repair: Callable[[], None] = lambda: None,
) -> StructuredCompletion:
    return await complete_structured(
        model,
        prompt.context.messages,
        schema,
        input_tokens=plan.token_counts().total,
        purpose=purpose,
        calls=calls,
        max_repairs=resources.settings.max_schema_retries,
        on_repair=on_repair,
        **prompt.extras,
    )
