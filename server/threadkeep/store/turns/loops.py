"""Loads what the next step of a loop of calls is built from."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from threadkeep.bodies import TurnOptions
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout import LAYOUT_VERSION, PromptParts
from threadkeep.context.layout.instructions import instructions_of
from threadkeep.store.audit.rebuilding import parts_of, turn_of
from threadkeep.store.audit.receipts import Plan
from threadkeep.store.db.schema import messages, receipts
from threadkeep.store.turns.history import Recollection, history_by_seq
from threadkeep.store.turns.steadiness import has_only_folded
from threadkeep.store.turns.vendor_states import State, states_after


@dataclass(frozen=True)
class EarlierPrompt:
    plan: Plan
    parts: PromptParts


@dataclass(frozen=True)
class LoopSoFar:
    request: HistoryMessage | None
    states: dict[int, State]
    """By the `seq` of their calls."""
    earlier: EarlierPrompt | None
    """The prompt that the newest call answered, if all that it showed still holds."""


def load_loop(
    connection: Connection, past: Recollection, call_seq: int, options: TurnOptions, now: datetime
) -> LoopSoFar:
    id = past.conversation.id
    asked = select(messages.c.seq).filter_by(conversation_id=id, role="user", retired=False)
    seq = connection.scalar(asked.where(messages.c.seq < call_seq).order_by(messages.c.seq.desc()).limit(1))
    request = history_by_seq(connection, id, [seq], live=True).get(seq) if seq else None
    first = max(seq or 0, past.first_seq(past.messages) - 1)
    earlier = _earlier_prompt(connection, past, call_seq, options, now)
    if earlier and earlier.plan.recent:
        first = max(seq or 0, min(first, earlier.plan.recent[0][0] - 1))
    return LoopSoFar(request, states_after(connection, id, first), earlier)


def _earlier_prompt(
    connection: Connection, past: Recollection, call_seq: int, options: TurnOptions, now: datetime
) -> EarlierPrompt | None:
    conversation = past.conversation
    intact = select(receipts.c.plan).filter_by(conversation_id=conversation.id, seq=call_seq)
    if not (stored := connection.scalar(intact.where(receipts.c.sha256.is_not(None)))):
        return None
    plan, (before, _) = Plan.model_validate(stored), turn_of(connection, conversation.id, call_seq)
    shown = dict(plan.documents)
    is_unchanged = (
        (plan.layout, plan.revision, plan.zone)
        == (LAYOUT_VERSION, conversation.revision, conversation.zone.key)
        and (instructions_of(before), before.passages) == (instructions_of(options), options.passages)
        and not plan.steps
        and plan.pinned == [message.seq for message in past.pinned]
        and list(shown) == [each.id for each in past.documents]
        and all(each.pinned in (None, shown[each.id] == "whole") for each in past.documents)
        # A gap is not kept once there is a summary to close it.
        and not (plan.omitted and (past.has_newer_summary or plan.version != conversation.summary_version))
        and has_only_folded(connection, conversation.id, plan.version)
        and (not plan.profile or has_only_folded(connection, plan.profile.id, plan.profile.version))
    )
    parts = parts_of(connection, conversation.id, plan, options, now) if is_unchanged else None
    return EarlierPrompt(plan, parts) if parts else None
