"""One try at a report. It asks only for the answers that earlier tries did not get."""

import asyncio
import hashlib
import json
from typing import Any

from threadkeep.context.budget import Budget
from threadkeep.errors import NotFoundError, ThreadkeepError, UnavailableError, public_error
from threadkeep.logs import log
from threadkeep.memory.reports.checking import Evidence
from threadkeep.memory.reports.prompts import Asking
from threadkeep.memory.reports.writing import Plan
from threadkeep.objects import Finding, PromptMessage
from threadkeep.providers.base import Call, PromptTooLargeError
from threadkeep.providers.catalog import Models
from threadkeep.providers.structured import CutOffAnswerError, ResponseSchema, complete_structured
from threadkeep.service.resources import MAX_SHRINKS
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.reports import runs
from threadkeep.store.reports.runs import ReportLease
from threadkeep.store.reports.sources import read_material


class ReportRun:
    def __init__(self, database: Database, models: Models, lease: ReportLease, max_repairs: int) -> None:
        self._database, self._models, self._lease, self._max_repairs = database, models, lease, max_repairs
        self._done = 0
        self._last_request_tokens = 0

    async def run(self) -> None:
        lease = self._lease
        try:
            await self._database.write(runs.complete_report, lease, await self._write())
        except (NotFoundError, UnavailableError):
            # It is gone, or the database is away and whoever next claims it goes on.
            return
        except Exception as error:
            if not isinstance(error, ThreadkeepError):
                log.exception("report_crashed", conversation=lease.conversation_id)
            await self._database.write(runs.fail_report, lease, public_error(error).as_object())

    async def _write(self) -> list[Finding]:
        read, lease = self._database.read, self._lease
        conversation = await read(get_conversation, lease.conversation_id)
        begun = await read(runs.read_begun, lease)
        material = await read(read_material, conversation.id, begun.order.form, begun.read)
        self._owner, self._answers = conversation.owner, begun.answers
        self._evidence = await asyncio.to_thread(Evidence, begun.order.form, material.sources)
        model = await self._models.for_reports(conversation.overrides)
        self._model = model.guarded(lambda: read(runs.check_held, lease))
        self._budget = Budget(model.window, model.output_reserve, model.count, begun.token_factor)
        shrinks = 0
        while True:
            plan = await asyncio.to_thread(Plan, begun.order, material, self._budget)
            await self._database.write(runs.note_plan, lease, model.id, self._budget.factor, plan.calls)
            self._done = 0
            try:
                return await plan.write(self._ask)
            except PromptTooLargeError as error:
                if model.is_outgrown_by(error):
                    return await self._write()
                if (shrinks := shrinks + 1) > MAX_SHRINKS:
                    raise
                self._budget = self._budget.shrunk(
                    self._last_request_tokens, error.prompt_tokens, error.limit_tokens
                )

    async def _ask(self, request: list[PromptMessage], asking: Asking) -> list[Finding]:
        self._done += 1
        digest = hashlib.sha256(json.dumps([self._model.id, request]).encode()).digest()
        if digest not in self._answers:
            try:
                answer = await self._call(request, asking.schema())
            except CutOffAnswerError:
                answer = await self._call(asking.briefly(request), asking.schema(brief=True))
            self._answers[digest] = findings = await asyncio.to_thread(self._evidence.checked, answer)
            await self._database.write(runs.save_step, self._lease, digest, findings, self._done)
        return self._answers[digest]

    async def _call(self, request: list[PromptMessage], shape: dict[str, Any]) -> Any:
        schema = await ResponseSchema.accept(shape)
        self._last_request_tokens = self._model.count.request(request)
        calls: list[Call] = []
        try:
            answer = await complete_structured(
                self._model,
                request,
                schema,
                input_tokens=self._budget.scaled(self._last_request_tokens),
                purpose="ask",
                calls=calls,
                max_repairs=self._max_repairs,
            )
        finally:
            if calls:
                await asyncio.shield(self._database.write(runs.meter, self._lease, self._owner, calls))
        return answer.parsed
