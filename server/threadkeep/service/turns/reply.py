"""Produces one claimed reply: prepares its prompt, streams it to subscribers, and stores how it ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Literal, ParamSpec, TypeVar, assert_never

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from threadkeep import metrics
from threadkeep.bodies import MAX_CALLS
from threadkeep.context.layout.steps import NAMES
from threadkeep.errors import ProviderError, ThreadkeepError, UnavailableError, public_error
from threadkeep.frames import DeltaFrame, StatusFrame, WaitState
from threadkeep.logs import log
from threadkeep.objects import MAX_MESSAGE_BYTES, Error, Status, ToolCall, Usage
from threadkeep.providers.base import (
    Call,
    Finished,
    FinishReason,
    Reasoning,
    Retrying,
    Text,
    VendorState,
)
from threadkeep.providers.catalog import Model
from threadkeep.providers.model import Completion
from threadkeep.providers.structured import ResponseSchema, UnusableAnswerError
from threadkeep.service.folds.folder import Folder
from threadkeep.service.live.bus import Changed
from threadkeep.service.profiles import Profiles
from threadkeep.service.resources import Resources, count_text, factor_key
from threadkeep.service.turns.continuing import going_on
from threadkeep.service.turns.gaps import GapCloser
from threadkeep.service.turns.prompt import Prompt
from threadkeep.service.turns.prompting import Prompter
from threadkeep.service.turns.stepping import Stepper
from threadkeep.service.turns.structuring import answer_by, schema_of, with_room_to_repair
from threadkeep.store.audit.receipts import NewReceipt
from threadkeep.store.turns.replies import (
    STOPPED,
    Claim,
    Ending,
    ReplyEnded,
    SourceErased,
    begin_reply,
    begin_step,
    check_may_send,
    finish_turn,
    release_reply,
)

P = ParamSpec("P")
T = TypeVar("T")
Outcome = tuple[Status, Error | None]

_PARAGRAPH = "\n\n"
_MAX_REBUILDS = 5


def no_text_error(reason: FinishReason) -> ProviderError:
    return ProviderError(
        {
            "complete": "The model answered with no text. Ask again.",
            "truncated": "The model used up its output limit before it wrote any text. "
            "Raise the output reserve, or turn thinking down.",
            "filtered": "The provider's filter stopped the reply before any text. Reword the message.",
        }[reason],
        reason="filtered" if reason == "filtered" else "bad_answer",
    )


class RunningReply:
    def __init__(self, resources: Resources, folder: Folder, profiles: Profiles, claim: Claim) -> None:
        self.lease = claim.lease
        self.seq = claim.lease.seq
        self.length = 0
        self.saved_length = 0
        self.renewed_at = time.monotonic()
        self.waiting_for: StatusFrame | None = None
        self._resources = resources
        self._folder = folder
        self._profiles = profiles
        self._claim = claim
        self._pieces: list[str] = []
        self._bytes_left = MAX_MESSAGE_BYTES
        self._calls: list[Call] = []
        self._tool_calls: list[ToolCall] = []
        self._vendor_state: VendorState | None = None
        self._gaps = GapCloser(resources, folder, lambda: self._announce("summarizing"))
        self._prompt: Prompt | None = None
        self._token_factors: dict[str, float] = {}
        self._unsaved_receipt: NewReceipt | None = None
        self._stopped_as: Status = "cancelled"
        self._generating = asyncio.create_task(self._generate())

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def stop(self, status: Status = "cancelled") -> None:
        # A second cancel would interrupt the provider call's own cleanup.
        if not self._generating.cancelling():
            self._stopped_as = status
            self._generating.cancel()

    async def finish(self) -> bool:
        """Waits for the reply to end, and stores that. Returns whether another may be waiting."""
        await asyncio.wait([self._generating])
        status, error = self._outcome()
        resources, conversation = self._resources, self._claim.conversation
        if status == "interrupted" and not self._pieces:
            await resources.database.write(release_reply, self.lease)
            return False

        begun = self._claim.options.begun
        if begun and begun.seq and not self._pieces and self._unsaved_receipt:
            # The reply that this one took the place of must not be lost with it.
            self._pieces.append(begun.text)
            status = "interrupted" if status == "failed" else status

        usages = [call.usage for call in self._calls if call.usage]
        reply = self._claim.reply.model_copy(
            update={
                "content": self.text,
                "status": status,
                "error": error,
                "usage": sum(usages, Usage()) if usages else None,
                "tool_calls": self._tool_calls if status == "complete" else [],
            }
        )
        prompt = self._prompt
        tokens = await count_text(prompt.budget.count, reply.content) if prompt else None
        called = sum(
            prompt.budget.count.call(each.name, each.arguments) for each in reply.tool_calls if prompt
        )
        is_due = prompt.makes_a_fold_due((tokens or 0) + called) if prompt else self._gaps.has_met_a_gap
        ending = Ending(
            reply=reply,
            tokens=tokens,
            tokenizer=prompt.budget.count.name if prompt else None,
            receipt=self._unsaved_receipt,
            calls=self._calls,
            token_factors=self._token_factors,
            fold_lease_seconds=resources.settings.lease_seconds if is_due else None,
            vendor_state=self._vendor_state,
            is_in_a_loop=bool(prompt and prompt.context.source.loop),
            due_through_seq=(
                prompt.past.conversation.summary_through_seq
                if prompt and not prompt.context.parts.has_omitted
                else None
            ),
        )
        finish = await self._persistently(
            resources.database.write, finish_turn, self.lease, conversation.owner, ending
        )
        if finish is None:
            resources.bus.publish(conversation.id, Changed())
            return True
        resources.bus.publish_messages(conversation.id, reply)
        if finish.fold:
            self._folder.run(finish.fold)
        if finish.fold or (prompt and prompt.opens_a_sitting):
            self._profiles.fold_soon(conversation)
        resources.recall.note_new_text(conversation)
        metrics.TURNS.labels(status).inc()
        log.info(
            "reply", conversation=conversation.id, seq=self.seq, status=status, error=error and error.code
        )
        return finish.has_more

    def _outcome(self) -> Outcome:
        if self._generating.cancelled():
            return self._stopped_as, STOPPED if self._stopped_as == "interrupted" else None
        try:
            return self._generating.result()
        except Exception as error:
            if not isinstance(error, ThreadkeepError):
                log.exception("reply_crashed", conversation=self.lease.conversation_id, seq=self.seq)
            return "interrupted" if self._pieces else "failed", public_error(error).as_object()

    async def _generate(self) -> Outcome:
        conversation, reply, options = self._claim.conversation, self._claim.reply, self._claim.options
        overrides = conversation.overrides.under(options.settings)
        model, budget = await self._resources.model_with(overrides, conversation.token_factors)
        prompter = Prompter(
            self._resources,
            model,
            self._gaps,
            conversation.id,
            reply.created_at,
            options,
            self.seq,
            reply.reply_to,
        )
        schema, budget, shrinks = await schema_of(options), with_room_to_repair(budget, options), 0
        stepper, rebuilds = Stepper(self._resources, model), 0
        prompt = await self._persistently(prompter.build_to_send, budget)
        while True:
            self._prompt = prompt
            try:
                ended = await (
                    self._answer_by(schema, model, prompt) if schema else self._stream(model, prompt)
                )
            except ReplyEnded:
                return "cancelled", None
            except SourceErased:
                if self._pieces or (rebuilds := rebuilds + 1) > _MAX_REBUILDS:
                    return "cancelled", None
                prompt = stepper.first(await self._persistently(prompter.build_to_send, budget))
                continue
            except ProviderError as error:
                if self._pieces:
                    raise
                if model.is_outgrown_by(error):
                    return await self._generate()
                budget, shrinks = prompt.next_try(error, shrinks)
                self._announce("retrying")
                prompt = stepper.first(await self._persistently(prompter.build_to_send, budget))
                continue
            if not isinstance(ended, Completion):
                return ended
            self._announce("thinking", "searching")
            prompt = await self._persistently(stepper.after, prompt, ended)
            write, receipt = self._resources.database.write, prompt.receipt(model)
            if not await self._persistently(
                write, begin_step, self.lease, receipt, has_text=bool(self._pieces)
            ):
                return "cancelled", None

    async def _stream(self, model: Model, prompt: Prompt) -> Outcome | Completion:
        """How the reply ends, or else a step for the server to run."""
        receipt, start = prompt.receipt(model), self.length
        self._unsaved_receipt = None if start else receipt
        events = self._guarded(model, receipt).stream(
            prompt.context.messages,
            input_tokens=receipt.plan.tokens[-1],
            purpose="reply",
            calls=self._calls,
            **prompt.extras,
        )
        if (begun := self._claim.options.begun) and not start:
            events = going_on(begun.text, events, lead=begun.text)
        reason: FinishReason = "complete"
        async with aclosing(events):
            async for event in events:
                match event:
                    case Text(text):
                        if start and self.length == start:
                            text = _PARAGRAPH + text  # after what it said before a step
                        # A provider that ignores its output limit must not fill the database.
                        fitting = text.encode()[: self._bytes_left].decode(errors="ignore")
                        if not self._pieces and not await self._begin(fitting, receipt):
                            return "cancelled", None
                        if fitting:
                            self._add(fitting)
                        if fitting != text:
                            return "truncated", None
                    case Reasoning():
                        self._announce("thinking")
                    case Retrying():
                        self._announce("retrying")
                    case Finished(reason, usage):
                        self._learn_from(usage, model, prompt)
                        if prompt.is_a_step(event.tool_calls):
                            said = self.text[start:].strip()
                            return Completion(
                                said, reason, usage or Usage(), event.tool_calls, event.vendor_state
                            )
                        if event.tool_calls and not self._take_calls(event.tool_calls, event.vendor_state):
                            reason = "truncated"
                    case _:
                        assert_never(event)
        if self.length > start or self._tool_calls:
            return reason, None
        unanswered: Status = "interrupted" if start else "failed"
        return unanswered if reason == "complete" else reason, no_text_error(reason).as_object()

    async def _answer_by(self, schema: ResponseSchema, model: Model, prompt: Prompt) -> Outcome | Completion:
        """The text is held back until it is valid, and then goes out as one delta."""
        self._unsaved_receipt = receipt = prompt.receipt(model)
        earlier = len(self._calls)
        try:
            answer = await answer_by(
                schema,
                self._resources,
                self._guarded(model, receipt),
                prompt,
                receipt.plan,
                "reply",
                self._calls,
                lambda: self._announce("retrying"),
            )
        except UnusableAnswerError as error:
            return error.status, error.as_object()
        finally:
            # Only the first answer was to the prompt that was counted.
            first = next((call for call in self._calls[earlier:] if not call.failed), None)
            if first:
                self._learn_from(first.usage, model, prompt)
        if prompt.is_a_step(answer.tool_calls):
            return Completion("", "complete", answer.usage, answer.tool_calls, answer.vendor_state)
        if answer.tool_calls:
            # Any text beside them is not the JSON that was asked for.
            fits = self._take_calls(answer.tool_calls, answer.vendor_state)
            if self._tool_calls:
                return "complete", None
            return "failed", no_text_error("complete" if fits else "truncated").as_object()
        if not await self._begin(answer.text, receipt):
            return "cancelled", None
        self._add(answer.text)
        return "complete", None

    def _guarded(self, model: Model, receipt: NewReceipt) -> Model:
        read = self._resources.database.read
        return model.guarded(lambda: self._persistently(read, check_may_send, self.lease, receipt.plan))

    def _take_calls(self, calls: Sequence[ToolCall], state: VendorState | None) -> bool:
        """False if they are more than a message holds, and then none is taken."""
        # The caller could not run a memory tool, which a model may call after it was last offered.
        withheld = NAMES if self._prompt and self._prompt.memory else ()
        taken = self._claim.options.kept_of([call for call in calls if call.name not in withheld])
        if len(taken) > MAX_CALLS or sum(len(each.arguments.encode()) for each in taken) > MAX_MESSAGE_BYTES:
            return False
        self._tool_calls, self._vendor_state = taken, state if len(taken) == len(calls) else None
        return True

    def _learn_from(self, usage: Usage | None, model: Model, prompt: Prompt) -> None:
        if prompt.with_images:
            return  # The provider's count does not say how much of it was text.
        reported = usage.input_tokens if usage and not usage.estimated else 0
        learnt = prompt.budget.corrected(prompt.context.tokens.total, reported)
        self._token_factors = {factor_key(model): learnt.factor}

    async def _begin(self, text: str, receipt: NewReceipt) -> bool:
        """No client sees text until it is stored with its receipt, so a reply run again repeats none."""
        if not await self._persistently(
            self._resources.database.write, begin_reply, self.lease, text, receipt
        ):
            return False
        self._unsaved_receipt = self.waiting_for = None
        self.saved_length = len(text)
        metrics.FIRST_TOKEN_SECONDS.observe(
            (datetime.now(UTC) - self._claim.reply.created_at).total_seconds()
        )
        return True

    def _add(self, text: str) -> None:
        delta = DeltaFrame(seq=self.seq, offset=self.length, text=text)
        self._resources.bus.publish(self.lease.conversation_id, delta)
        self._pieces.append(text)
        self.length += len(text)
        self._bytes_left -= len(text.encode())

    def _announce(self, state: WaitState, activity: Literal["searching"] | None = None) -> None:
        frame = StatusFrame(seq=self.seq, state=state, activity=activity)
        self.waiting_for = None if self._pieces else frame
        self._resources.bus.publish(self.lease.conversation_id, frame)

    async def _persistently(
        self, work: Callable[P, Awaitable[T]], *arguments: P.args, **named: P.kwargs
    ) -> T:
        """Outlasts a short loss of the database. After that the lease has run out anyway."""
        try:
            return await work(*arguments, **named)
        except UnavailableError:
            retrying = AsyncRetrying(
                retry=retry_if_exception_type(UnavailableError),
                wait=wait_exponential(0.1, max=2),
                stop=stop_after_delay(self._resources.settings.lease_seconds),
                reraise=True,
            )
        return await retrying(work, *arguments, **named)
