"""A prompt that is ready to send: its receipt, and what follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise

from threadkeep.bodies import TurnOptions
from threadkeep.context import layout
from threadkeep.context.budget import Budget
from threadkeep.context.build import Context
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout.calls import CutMessage
from threadkeep.context.layout.steps import NAMES, TOOLS, Step
from threadkeep.context.ranges import runs
from threadkeep.context.showing import shown_in
from threadkeep.errors import ContextOverflowError, ProviderError
from threadkeep.objects import RecallScope, ToolCall
from threadkeep.providers.base import Image, PromptTooLargeError, VendorState
from threadkeep.providers.catalog import Model
from threadkeep.providers.model import Extras
from threadkeep.service.resources import MAX_SHRINKS
from threadkeep.service.turns.looping import states_to_send
from threadkeep.service.turns.seeing import tokens_of_shown, with_fewer_images
from threadkeep.store.audit.digests import tools_digest
from threadkeep.store.audit.receipts import NewReceipt, Plan, PlannedStep, Shown, ShownProfile, to_reference
from threadkeep.store.profiles.reads import Known
from threadkeep.store.turns.history import Recollection
from threadkeep.text.tokens import MESSAGE_OVERHEAD

_SHARES = ("system", "summary", "recent", "recalled", "current", "profile", "tools")
_OF_A_STEP = (
    "model",
    "parameters",
    "window",
    "budget",
    "tokens",
    "tools",
    "tool_tokens",
    "image_tokens",
    "recent",
    "skipped",
    "steps",
    "memory_tools",
)


@dataclass(frozen=True)
class MemoryUse:
    """The memory tools' part in a prompt."""

    base: Context
    """The prompt without any step. Its `tools` include the room that was kept for them."""
    offered: RecallScope | None
    """None once the model must answer."""
    steps: Sequence[Step] = ()
    states: Mapping[str, VendorState] = field(default_factory=dict)


@dataclass(frozen=True)
class Prompt:
    context: Context
    past: Recollection
    budget: Budget
    options: TurnOptions
    known: Known | None = None
    states: Mapping[int, VendorState] | None = None
    carried_on: Plan | None = None
    """That of the loop's last prompt, if this one only adds a step to it."""
    files: Mapping[str, Image] | None = None
    memory: MemoryUse | None = None

    def is_a_step(self, calls: Sequence[ToolCall]) -> bool:
        """Whether the server answers these calls, rather than the caller."""
        if not (calls and self.memory and self.memory.offered):
            return False
        return not self.options.tools or any(call.name in NAMES for call in calls)

    @cached_property
    def with_images(self) -> list[HistoryMessage]:
        return [each for each in self.context.parts.recent if each.shown]

    @property
    def image_ids(self) -> list[str]:
        return sorted({each.id for each in shown_in(self.with_images) if each.id})

    @property
    def extras(self) -> Extras:
        """What the request holds besides its messages."""
        extras: Extras = {"sampling": self.options.sampling}
        if self.options.tools:
            extras.update({"tools": self.options.tools, "tool_choice": self.options.tool_choice})
        if self.states:
            extras["vendor_state"] = states_to_send(self.context.parts.recent, self.states)
        if memory := self.memory:
            extras["vendor_state"] = {**(extras.get("vendor_state") or {}), **memory.states}
            if memory.offered:
                extras["tools"] = [*self.options.tools, *TOOLS[memory.offered]]
        if self.files:
            extras["images"] = self.files
        return extras

    def receipt(self, model: Model) -> NewReceipt:
        context, conversation, budget = self.context, self.past.conversation, self.budget
        parts = context.parts
        apart = [request] if (request := parts.request_apart) else []
        # Scaled as running totals, so that the shares still add up after rounding.
        totals = list(map(budget.scaled, accumulate(vars(context.tokens)[name] for name in _SHARES)))
        *shares, profile_tokens, tool_tokens = (high - low for low, high in pairwise([0, *totals]))
        image_tokens = tokens_of_shown(model, self.with_images)
        plan = Plan(
            layout=layout.LAYOUT_VERSION,
            revision=conversation.revision,
            model=model.id,
            parameters=model.parameters,
            window=budget.window,
            budget=model.budget,
            tokens=(*shares, totals[-1] + image_tokens),
            profile=self._shown_profile(profile_tokens),
            version=conversation.summary_version,
            through=conversation.summary_through_seq,
            left_out=[statement.id for statement in context.statements_left_out],
            pinned=[message.seq for message in parts.pinned],
            recent=runs(message.seq for message in parts.recent),
            omitted=self.past.gap_before(parts.recent) if parts.has_omitted else [],
            skipped=[message.seq for message in parts.recent if message.is_blank],
            recalled=[
                *(to_reference(quotation.source, conversation.id) for quotation in parts.quotations),
                *(
                    ("d", each.id, passage.page, position)
                    for each in parts.readings
                    for position, passage in enumerate(each.opening)
                ),
            ],
            documents=self._shown_documents(),
            read=[(each.id, len(each.opening)) for each in parts.readings],
            passages_left_out=context.passages_left_out,
            told_left_out=parts.passages_left_out,
            idle_seconds=parts.idle_seconds,
            zone=conversation.zone.key,
            tools=tools_digest(self.options),
            tool_tokens=tool_tokens,
            images=[(each.seq, index) for each in self.with_images for index in each.shown],
            image_ids=self.image_ids,
            image_tokens=image_tokens,
            request=request.seq if request else None,
            cut=[(each.seq, each.chars) for each in (*apart, *parts.recent) if type(each) is CutMessage],
        )
        if memory := self.memory:
            plan.steps = [PlannedStep.of(step, conversation.id) for step in memory.steps]
            plan.memory_tools = memory.offered
        if earlier := self.carried_on:
            profile = earlier.profile and earlier.profile.model_copy(update={"tokens": profile_tokens})
            plan = earlier.model_copy(
                update={name: getattr(plan, name) for name in _OF_A_STEP} | {"profile": profile}
            )
        return NewReceipt(plan, layout.prompt_sha256(context.messages))

    def _shown_documents(self) -> list[tuple[str, Shown]]:
        attached = self.context.parts.attached
        shown: dict[str, Shown] = {each.id: "whole" for each in attached.whole}
        shown |= {each.id: "named" for each in attached.named}
        return [(each.id, shown.get(each.id, "unnamed")) for each in self.past.documents]

    def _shown_profile(self, tokens: int) -> ShownProfile | None:
        known, shown = self.known, {statement.id for statement in self.context.parts.profile}
        if not (known and shown):
            return None
        return ShownProfile(
            id=known.profile_id,
            version=known.version,
            left_out=[each.id for each in known.statements if each.id not in shown],
            sayings=[each.sources[0] for each in known.unread if each.id in shown],
            tokens=tokens,
        )

    @property
    def opens_a_sitting(self) -> bool:
        """It is the conversation's first turn, or the first after a break."""
        source = self.context.source
        return not source.loop and (
            bool(source.idle_seconds) or not (source.history or source.summarised_through)
        )

    def next_try(self, error: ProviderError, shrinks_so_far: int) -> tuple[Budget, int]:
        """After the provider refused this prompt: the budget, and the shrinks. Raises if nothing can help."""
        earlier = [each for each in self.with_images if each is not self.context.source.current]
        if budget := with_fewer_images(self.budget, earlier, error):
            return budget, shrinks_so_far
        if not isinstance(error, PromptTooLargeError):
            raise error
        if shrinks_so_far >= MAX_SHRINKS:
            raise ContextOverflowError(
                f"The provider still finds the prompt too large after it was cut {MAX_SHRINKS} times. "
                f"Set THREADKEEP_CONTEXT_WINDOW to the model's real window. {error}"
            )
        counted = self.context.tokens.total + self.budget.taken_by_images(self.context.source.image_tokens)
        return self.budget.shrunk(counted, error.prompt_tokens, error.limit_tokens), shrinks_so_far + 1

    def makes_a_fold_due(self, reply_tokens: int) -> bool:
        parts, shares = self.context.parts, self.context.tokens
        if self.carried_on and self.carried_on.version != self.past.conversation.summary_version:
            return False  # The summary that the loop will go on from is ready.
        tokens = (
            shares.profile + shares.summary + shares.recent + shares.current + reply_tokens + MESSAGE_OVERHEAD
        )
        counted = parts.recent if self.budget.max_messages else ()
        spoken = sum(not message.is_blank for message in counted) + bool(reply_tokens)
        room = self.past.room(self.budget) - self.context.source.tool_tokens
        return parts.has_omitted or self.budget.fold_is_due(room, tokens, spoken)
