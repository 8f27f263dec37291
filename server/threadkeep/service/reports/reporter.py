"""Takes orders for reports, keeps their leases, and takes over those whose process has died."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from threadkeep.bodies import NewReport
from threadkeep.context.budget import Budget
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.memory.reports.catalog import ReportTemplates
from threadkeep.memory.reports.writing import Plan
from threadkeep.objects import Report
from threadkeep.providers.catalog import Models
from threadkeep.service.reports.run import ReportRun
from threadkeep.service.resources import factor_of
from threadkeep.service.tasks import Tasks
from threadkeep.settings import Settings
from threadkeep.store.audit.events import Actor
from threadkeep.store.audit.usage import check_daily_cap
from threadkeep.store.conversations.messages import find_messages
from threadkeep.store.conversations.records import ConversationRecord, get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.reports import runs
from threadkeep.store.reports.records import get_report
from threadkeep.store.reports.runs import Order, ReportLease
from threadkeep.store.reports.sources import Material, read_material
from threadkeep.text.language_tags import known_tag, tag_of_text

MAX_RUNNING = 4
"""In one process. Each holds all its text in memory, so the others wait."""

_POLL_SECONDS = 0.5
_SAMPLE_SOURCES, _SAMPLE_CHARS = 50, 500


class Reporter:
    """Needs no server, so the command line uses it too."""

    def __init__(self, settings: Settings, database: Database, models: Models) -> None:
        self.templates = ReportTemplates(settings.templates_dir)
        self._settings, self._database, self._models = settings, database, models
        self._tasks = Tasks()
        self._running: dict[ReportLease, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(MAX_RUNNING)
        self._is_stopping = False

    def start(self, only_in: str | None = None) -> None:
        """`only_in` is the one conversation whose reports it may take over."""
        self._tasks.repeat(self.renew_leases, self._settings.lease_seconds / 3)
        self._tasks.repeat(partial(self._adopt, only_in), self._settings.lease_seconds / 3)

    def end_waits(self) -> None:
        """So that each caller learns its report's id before the server stops."""
        self._is_stopping = True

    async def aclose(self) -> None:
        """What is unfinished is left for the next process to take at once."""
        leases = list(self._running)
        await self._tasks.aclose()
        for lease in leases:
            with suppress(ThreadkeepError):
                await self._database.write(runs.renew_report, lease, 0)

    async def begin(self, conversation_id: str, actor: Actor, request: NewReport) -> str:
        """Returns the report's id. A repeat of a failed report's key tries it again."""
        conversation = await self._database.read(get_conversation, conversation_id, actor.owner)
        try:
            language = request.language and await asyncio.to_thread(known_tag, request.language)
        except ValueError as error:
            raise InvalidRequestError(f"`language` {error}.") from None
        id = request.key and await self._database.read(
            runs.find_repeat, conversation_id, request.key, request.template, request.criteria, language
        )
        if not id or (await self._database.read(get_report, conversation_id, None, id)).status == "failed":
            self._models.check_allowed(conversation.overrides)
            cap = self._settings.user_tokens_per_day
            await self._database.read(check_daily_cap, actor.owner, conversation.user, cap)
        id = id or await self._add(conversation, actor, request, language)
        # The server's own task, so that a caller who leaves cannot strand the claim.
        await asyncio.shield(self._tasks.spawn(self._claim(conversation_id, id, if_failed=True)))
        return id

    async def wait(self, conversation_id: str, report_id: str, seconds: float) -> Report:
        """Until it is no longer running, or for that long."""
        deadline = time.monotonic() + seconds
        while True:
            report = await self._database.read(get_report, conversation_id, None, report_id)
            left = deadline - time.monotonic()
            if report.status != "running" or left <= 0 or self._is_stopping:
                return report
            pause = min(left, _POLL_SECONDS)
            own = [task for lease, task in self._running.items() if lease[:2] == (conversation_id, report_id)]
            await (asyncio.wait(own, timeout=pause) if own else asyncio.sleep(pause))

    async def renew_leases(self) -> None:
        """Also stops the reports that have been erased or deleted, before they send any more."""
        for lease, task in list(self._running.items()):
            if not await self._database.write(runs.renew_report, lease, self._settings.lease_seconds):
                task.cancel()

    async def _add(
        self, conversation: ConversationRecord, actor: Actor, request: NewReport, language: str | None
    ) -> str:
        template = self.templates.get(request.template)
        material = await self._database.read(read_material, conversation.id, template)
        if not material.sources:
            raise InvalidRequestError(
                f"This report reads the {template.reads}, and the conversation has none."
            )
        language = language or await self._language_of(conversation, material)
        criteria = template.criteria_for(request.criteria, language)
        order = Order(request.template, template.form_in(language), criteria, language, datetime.now(UTC))
        model = await self._models.for_reports(conversation.overrides)
        budget = Budget(
            model.window, model.output_reserve, model.count, factor_of(model, conversation.token_factors)
        )
        plan = await asyncio.to_thread(Plan, order, material, budget)
        planned = {"model": model.id, "token_factor": budget.factor, "calls_planned": plan.calls}
        return await self._database.write(
            runs.add_report, conversation.id, actor, request.key, order, material, **planned
        )

    async def _language_of(self, conversation: ConversationRecord, material: Material) -> str:
        """That of the newest messages or, if nobody has spoken yet, of the documents."""
        newest = await self._database.read(
            find_messages, conversation.id, limit=_SAMPLE_SOURCES, newest_first=True
        )
        texts = [each.content for each in newest if each.content and not each.retired]
        texts = texts or [each.text for each in material.sources[:_SAMPLE_SOURCES]]
        return await asyncio.to_thread(tag_of_text, "\n".join(text[:_SAMPLE_CHARS] for text in texts))

    async def _adopt(self, only_in: str | None) -> None:
        for conversation_id, id in await self._database.read(runs.unclaimed_reports):
            if only_in in (None, conversation_id):
                await self._claim(conversation_id, id)

    async def _claim(self, conversation_id: str, id: str, *, if_failed: bool = False) -> None:
        seconds = self._settings.lease_seconds
        if lease := await self._database.write(
            runs.claim_report, conversation_id, id, seconds, if_failed=if_failed
        ):
            self._running[lease] = task = self._tasks.spawn(self._run(lease))
            task.add_done_callback(lambda _: self._running.pop(lease))

    async def _run(self, lease: ReportLease) -> None:
        async with self._slots:
            await ReportRun(self._database, self._models, lease, self._settings.max_schema_retries).run()
