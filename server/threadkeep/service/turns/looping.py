"""The prompts of a loop of calls. Each is the one before and the new step, for as long as that fits.

So providers' caches keep hitting, and thinking that a vendor ties to the prompt before it stays valid.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from threadkeep.context.budget import Budget
from threadkeep.context.build import Context, ContextInput, extend
from threadkeep.context.groups import Loop, step_start
from threadkeep.context.history import HistoryMessage
from threadkeep.providers.base import VendorState
from threadkeep.providers.catalog import Model
from threadkeep.store.turns.loops import LoopSoFar


def in_loop(source: ContextInput, so_far: LoopSoFar, model: Model) -> ContextInput:
    """With the newest step set apart from the history, if there still is one."""
    if (start := step_start(source.history)) is None:
        return source
    history = _with_states(source.history, so_far.states, model)
    return replace(source, history=history[:start], loop=Loop(so_far.request, history[start:]))


def carried_on(source: ContextInput, so_far: LoopSoFar, model: Model, budget: Budget) -> Context | None:
    """None if the earlier prompt no longer holds, or has no room for the step."""
    if not (so_far.earlier and source.loop):
        return None
    plan, parts, request = so_far.earlier.plan, so_far.earlier.parts, source.loop.request
    if request and request.seq not in [plan.request, *(each.seq for each in parts.recent)]:
        return None
    recent = [*_with_states(parts.recent, so_far.states, model), *source.loop.step]
    quoted_tokens = budget.unscaled(plan.token_counts().recalled)
    return extend(source, replace(parts, recent=recent), budget, quoted_tokens)


def states_to_send(
    shown: Sequence[HistoryMessage], states: Mapping[int, VendorState]
) -> dict[str, VendorState]:
    return {each.tool_calls[0].id: states[each.seq] for each in shown if each.state_tokens}


def _with_states(
    messages: Sequence[HistoryMessage], states: Mapping[int, VendorState], model: Model
) -> list[HistoryMessage]:
    return [
        replace(each, state_tokens=model.state_tokens(states[each.seq]))
        if each.seq in states and each.tool_calls and type(each) is HistoryMessage
        else each
        for each in messages
    ]
