"""Produces one claimed reply: prepares its prompt, streams it to subscribers, and stores how it ended."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import UTC, datetime
from typing import TypeVar, assert_never

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from threadkeep import metrics
from threadkeep.errors import ProviderError, ThreadkeepError, UnavailableError, public_error
from threadkeep.frames import DeltaFrame, StatusFrame, WaitState
from threadkeep.logs import log
from threadkeep.objects import MAX_MESSAGE_BYTES, Error, Status
from threadkeep.providers.base import (
    Call,
    Finished,
    FinishReason,
    PromptTooLargeError,
    Reasoning,
    Retrying,
    Text,
)
from threadkeep.service.folds.folder import Folder
from threadkeep.service.live.bus import Changed
from threadkeep.service.resources import Resources
from threadkeep.service.turns.prompting import Occasion, Prompter, count_text
from threadkeep.store.audit.receipts import NewReceipt
from threadkeep.store.summaries.folds import finish_turn
from threadkeep.store.turns.replies import STOPPED, Claim, Ending, begin_reply, release_reply

T = TypeVar("T")


def no_text_error(reason: FinishReason) -> ProviderError:
    return ProviderError(
        {
            "complete": "The model answered with no text. Ask again.",
            "truncated": "The model used up its output limit before it wrote any text. "
            "Raise the output reserve, or turn thinking down.",
            "filtered": "The provider's filter stopped the reply before any text. Reword the message.",
        }[reason]
    )


class RunningReply:
    def __init__(self, resources: Resources, folder: Folder, claim: Claim) -> None:
        self.lease = claim.lease
        self.seq = claim.lease.seq
        self.length = 0
        self.saved_length = 0
        self.renewed_at = time.monotonic()
        self.waiting_for: WaitState | None = None
        self._resources = resources
        self._folder = folder
        self._claim = claim
        self._pieces: list[str] = []
        self._bytes_left = MAX_MESSAGE_BYTES
        self._calls: list[Call] = []
        self._prompter: Prompter | None = None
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

        usage = next((call.usage for call in reversed(self._calls) if call.usage), None)
        reply = self._claim.reply.model_copy(
            update={"content": self.text, "status": status, "error": error, "usage": usage}
        )
        prompter = self._prompter
        tokens = await count_text(prompter.budget.count, reply.content) if prompter else None
        ending = Ending(
            reply=reply,
            tokens=tokens,
            tokenizer=prompter.budget.count.name if prompter else None,
            receipt=self._unsaved_receipt,
            calls=self._calls,
            token_factors=prompter.token_factors if prompter else {},
        )
        fold_seconds = (
            resources.settings.lease_seconds if prompter and prompter.fold_is_due(tokens or 0) else None
        )
        finish = await self._persistently(
            lambda: resources.database.write(
                finish_turn, self.lease, conversation.owner, ending, fold_seconds
            )
        )
        if finish is None:
            resources.bus.publish(conversation.id, Changed())
            return True
        resources.bus.publish_messages(conversation.id, reply)
        if finish.fold:
            self._folder.run(finish.fold)
        resources.recall.note_new_text(conversation)
        metrics.TURNS.labels(status).inc()
        log.info(
            "reply", conversation=conversation.id, seq=self.seq, status=status, error=error and error.code
        )
        return finish.has_more

    def _outcome(self) -> tuple[Status, Error | None]:
        if self._generating.cancelled():
            return self._stopped_as, STOPPED if self._stopped_as == "interrupted" else None
        try:
            return self._generating.result()
        except Exception as error:
            if not isinstance(error, ThreadkeepError):
                log.exception("reply_crashed", conversation=self.lease.conversation_id, seq=self.seq)
            return "interrupted" if self._pieces else "failed", public_error(error).as_object()

    async def _generate(self) -> tuple[Status, Error | None]:
        claim = self._claim
        occasion = Occasion(
            claim.reply.created_at, claim.instructions, claim.passages, self.seq, claim.reply.reply_to
        )
        prompter = self._prompter = await self._persistently(
            lambda: Prompter.load(self._resources, claim.conversation, occasion, claim.past)
        )
        while True:
            try:
                return await self._stream(prompter)
            except PromptTooLargeError as error:
                if self._pieces:
                    raise
                prompter.shrink(error)
                self._announce("retrying")

    async def _stream(self, prompter: Prompter) -> tuple[Status, Error | None]:
        context = await self._persistently(
            lambda: prompter.prepare(self._folder, lambda: self._announce("summarizing"))
        )
        self._unsaved_receipt = receipt = prompter.receipt(context)
        events = prompter.model.stream(
            context.messages, input_tokens=receipt.plan.tokens[-1], purpose="reply", calls=self._calls
        )
        reason: FinishReason = "complete"
        async with aclosing(events):
            async for event in events:
                match event:
                    case Text(text):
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
                        if usage:
                            prompter.learn(usage)
                    case _:
                        assert_never(event)
        if self._pieces:
            return reason, None
        return "filtered" if reason == "filtered" else "failed", no_text_error(reason).as_object()

    async def _begin(self, text: str, receipt: NewReceipt) -> bool:
        """No client sees text until it is stored with its receipt, so a reply run again repeats none."""
        if not await self._persistently(
            lambda: self._resources.database.write(begin_reply, self.lease, text, receipt)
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

    def _announce(self, state: WaitState) -> None:
        self.waiting_for = None if self._pieces else state
        self._resources.bus.publish(self.lease.conversation_id, StatusFrame(seq=self.seq, state=state))

    async def _persistently(self, work: Callable[[], Awaitable[T]]) -> T:
        """Outlasts a short loss of the database. After that the lease has run out anyway."""
        try:
            return await work()
        except UnavailableError:
            retrying = AsyncRetrying(
                retry=retry_if_exception_type(UnavailableError),
                wait=wait_exponential(0.1, max=2),
                stop=stop_after_delay(self._resources.settings.lease_seconds),
                reraise=True,
            )
        async for attempt in retrying:
            with attempt:
                result = await work()
        return result
