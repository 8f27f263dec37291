"""Uses a conversation's memory without adding to it: a preview of a prompt, or an answer to a question."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from threadkeep.bodies import TurnRequest
from threadkeep.context.budget import Budget
from threadkeep.context.history import HistoryMessage
from threadkeep.context.pictures import marked
from threadkeep.errors import InvalidRequestError, ProviderError, UnavailableError
from threadkeep.objects import Answer, Receipt, Usage
from threadkeep.providers.base import Call
from threadkeep.providers.catalog import Model
from threadkeep.providers.model import Completion
from threadkeep.providers.structured import CutOffAnswerError, RefusedAnswerError, ResponseSchema
from threadkeep.service.resources import Resources, count_text
from threadkeep.service.tasks import Tasks
from threadkeep.service.turns.gaps import GapCloser
from threadkeep.service.turns.prompt import Prompt
from threadkeep.service.turns.prompting import Prompter
from threadkeep.service.turns.reply import no_text_error
from threadkeep.service.turns.stepping import Stepper
from threadkeep.service.turns.structuring import answer_by, schema_of, with_room_to_repair
from threadkeep.store.audit.receipts import NewReceipt, show_options
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.turns import answers
from threadkeep.store.turns.pictures import named_pictures

_LOOK_AGAIN_SECONDS = 0.2


async def preview(
    resources: Resources, conversation_id: str, owner: str, request: TurnRequest, *, may_embed: bool
) -> Receipt:
    question = _Question(resources, conversation_id, owner, request, await schema_of(request.options))
    conversation = await resources.database.read(get_conversation, conversation_id, owner)
    prompter, model, budget = await question.set_up(conversation, datetime.now(UTC), may_embed=may_embed)
    prompt = await prompter.build(budget)
    return question.shown(prompt, prompt.receipt(model))


async def ask(resources: Resources, conversation_id: str, owner: str, request: TurnRequest) -> Answer:
    if request.tools:
        raise InvalidRequestError("`ask` takes no `tools`, since it stores no call to answer. Send a turn.")
    question = _Question(resources, conversation_id, owner, request, await schema_of(request.options))
    answer = await (question.answer_once() if request.key else question.answer())
    if question.schema and answer.status == "complete":
        answer.parsed = json.loads(answer.content)
    return answer


@dataclass(frozen=True)
class _Question:
    resources: Resources
    conversation_id: str
    owner: str
    request: TurnRequest
    schema: ResponseSchema | None

    async def set_up(
        self, conversation: ConversationRecord, now: datetime, *, may_embed: bool = True
    ) -> tuple[Prompter, Model, Budget]:
        resources, content, options = self.resources, self.request.text, self.request.options
        model, budget = await resources.model_for(conversation)
        message = None
        if content is not None:
            text = marked(content, ids := self.request.images)
            tokens = await count_text(budget.count, text, stop_after=budget.tokens)
            message = HistoryMessage("user", text, created_at=now, tokens=tokens)
            if ids:
                message.images = await resources.database.read(named_pictures, conversation.id, ids)
        prompter = Prompter(
            resources,
            model,
            GapCloser(resources),
            conversation.id,
            now,
            options,
            unstored=message,
            may_embed=may_embed,
        )
        return prompter, model, with_room_to_repair(budget, options)

    def shown(self, prompt: Prompt, new: NewReceipt) -> Receipt:
        receipt = new.plan.receipt(self.conversation_id, prompt.context.messages, new.sha256)
        return show_options(receipt, self.request.options)

    async def answer(self) -> Answer:
        answer, receipt, as_read = await self._find(datetime.now(UTC))
        await self.resources.database.read(answers.check_sources_stand, as_read, receipt.plan)
        return answer

    async def answer_once(self) -> Answer:
        """Of the requests with this key, in any process, one asks the model and the others wait for it."""
        database, seconds = self.resources.database, self.resources.settings.lease_seconds
        this = (self.conversation_id, self.owner, self.request)
        while not isinstance(found := await database.read(answers.look_up, *this), Answer):
            if not found and (lease := await database.write(answers.claim_key, *this, seconds)):
                return await self._find_and_keep(lease)
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        return found

    async def _find_and_keep(self, lease: answers.AnswerLease) -> Answer:
        database, seconds = self.resources.database, self.resources.settings.lease_seconds
        upkeep = Tasks()
        upkeep.repeat(lambda: database.write(answers.renew, lease, seconds), seconds / 4)
        try:
            answer, receipt, as_read = await self._find(lease.asked_at)
            await database.write(answers.keep_answer, lease, as_read, answer, receipt)
        except BaseException:
            with suppress(UnavailableError):  # then the lease runs out
                await database.write(answers.release, lease)
            raise
        finally:
            await upkeep.aclose()
        return answer

    async def _find(self, now: datetime) -> tuple[Answer, NewReceipt, ConversationRecord]:
        conversation = await self.resources.database.read(get_conversation, self.conversation_id, self.owner)
        self.resources.models.check_allowed(conversation.overrides)
        await self.resources.check_may_spend(self.owner, conversation.user)
        prompter, model, budget = await self.set_up(conversation, now)
        calls: list[Call] = []
        read = self.resources.database.read
        stepper, usage, shrinks = Stepper(self.resources, model), Usage(), 0
        try:
            prompt = await prompter.build_to_send(budget)
            while True:
                receipt = prompt.receipt(model)
                guard = partial(read, answers.check_sources_stand, prompt.past.conversation, receipt.plan)
                try:
                    said = await self._call(model.guarded(guard), prompt, receipt, calls)
                except ProviderError as error:
                    if model.is_outgrown_by(error):
                        return await self._find(now)
                    budget, shrinks = prompt.next_try(error, shrinks)
                    prompt = stepper.first(await prompter.build_to_send(budget))
                    continue
                usage += said.usage
                if not prompt.is_a_step(said.tool_calls):
                    break
                prompt = await stepper.after(prompt, said)
        finally:
            if calls:
                await self.resources.database.write(record_calls, self.owner, self.conversation_id, calls)
        answer = Answer(
            content=said.text, status=said.reason, usage=usage, receipt=self.shown(prompt, receipt)
        )
        return answer, receipt, prompt.past.conversation

    async def _call(self, model: Model, prompt: Prompt, receipt: NewReceipt, calls: list[Call]) -> Completion:
        if self.schema:
            try:
                valid = await answer_by(
                    self.schema, self.resources, model, prompt, receipt.plan, "ask", calls
                )
            except CutOffAnswerError as error:
                return Completion("", "truncated", error.usage)
            except RefusedAnswerError as error:
                return Completion("", "filtered", error.usage)
            return Completion(valid.text, "complete", valid.usage, valid.tool_calls, valid.vendor_state)
        tokens = receipt.plan.token_counts().total
        answer = await model.complete(
            prompt.context.messages, input_tokens=tokens, purpose="ask", calls=calls, **prompt.extras
        )
        if not (answer.text.strip() or prompt.is_a_step(answer.tool_calls)):
            raise no_text_error(answer.reason)
        return answer
