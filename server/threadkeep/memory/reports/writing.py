"""Writes a report: reads each piece, then merges the findings, in a number of calls known at the start."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from threadkeep.context.budget import Budget
from threadkeep.errors import ContextOverflowError, TooLargeError
from threadkeep.memory.reports.checking import by_criterion, by_section
from threadkeep.memory.reports.pieces import divide
from threadkeep.memory.reports.prompts import CUT_LINE, Asking, escaped, note_of, text_of
from threadkeep.objects import Finding, PromptMessage
from threadkeep.providers.structured import REPAIR_TOKENS, UnusableAnswerError
from threadkeep.store.reports.form import CRITERION, OPEN
from threadkeep.store.reports.runs import Order
from threadkeep.store.reports.sources import Material
from threadkeep.text.report_words import words_in

MAX_CALLS = 2000

Ask = Callable[[list[PromptMessage], Asking], Awaitable[list[Finding]]]
"""Makes one call, and returns its checked findings."""

_TOKENS_A_FINDING, _TOKENS_A_NOTE = 180, 70
_MOST_FINDINGS, _MOST_MERGED_AT_ONCE = 20, 8
_LEAST_ROOM = 200
_BACKGROUND_SHARE = 1 / 4


class Plan:
    """Slow to make for a long conversation, so keep that off the event loop."""

    def __init__(self, order: Order, material: Material, budget: Budget) -> None:
        self._order, self._count = order, budget.count
        most = min(max(budget.unscaled(budget.output_reserve) // _TOKENS_A_FINDING, 1), _MOST_FINDINGS)
        asking = Asking(
            order.form,
            order.language,
            order.created_at.astimezone(material.zone).date(),
            (),
            max(most, len(order.form.sections)),
        )
        self._askings = [
            replace(asking, criteria=order.criteria[start : start + most])
            for start in range(0, len(order.criteria), most)
        ] or [asking]
        empty = [
            request
            for each in self._askings
            for request in (each.to_read([], CUT_LINE, MAX_CALLS, MAX_CALLS), each.to_merge([]))
        ]
        self._room = budget.tokens - max(map(self._count.request, empty)) - REPAIR_TOKENS
        if self._room < _LEAST_ROOM:
            raise ContextOverflowError(
                f"A window of {budget.window} tokens leaves this report no room to read. "
                "Use a larger window, or shorter criteria."
            )
        self._background = self._start_of_documents(material)
        room = self._room - self._count(escaped(self._background))
        self._pieces = list(divide(material.sources, room, self._count))
        findings_a_call = len(self._askings[0].criteria) or asking.most_findings
        self._at_once = min(max(self._room // (findings_a_call * _TOKENS_A_NOTE), 2), _MOST_MERGED_AT_ONCE)

        calls = left = len(self._pieces)
        while left > 1:
            calls += (left := math.ceil(left / self._at_once))
        self.calls = calls * len(self._askings)
        if self.calls > MAX_CALLS:
            raise TooLargeError(
                f"This report would take {self.calls:,} calls, and the limit is {MAX_CALLS:,}. "
                "Use a larger window, or fewer criteria."
            )

    async def write(self, ask: Ask) -> list[Finding]:
        findings = []
        for asking in self._askings:
            level = [
                await ask(asking.to_read(piece, self._background, part, len(self._pieces)), asking)
                for part, piece in enumerate(self._pieces, 1)
            ]
            while len(level) > 1:
                groups = [
                    level[start : start + self._at_once] for start in range(0, len(level), self._at_once)
                ]
                level = [await self._merged(group, asking, ask) for group in groups]
            findings += [each for found in level for each in found]
        if not self._order.criteria:
            return by_section(findings, self._order.form)
        found = {each.title: each for each in by_criterion(findings, self._order.criteria)}
        return [found.get(criterion) or self._unshown(criterion) for criterion in self._order.criteria]

    async def _merged(self, group: Sequence[list[Finding]], asking: Asking, ask: Ask) -> list[Finding]:
        """What does not fit the request goes on unmerged, as does a section or criterion that it loses."""
        findings = [each for found in group for each in found]
        if asking.criteria:
            # A part with nothing on a criterion must not count against the candidate.
            group = [[each for each in found if each.supported] for found in group]
        if sum(map(bool, group)) < 2:
            return findings
        offered = [each for found in group for each in found]
        notes, left_out = await asyncio.to_thread(self._notes, offered)
        merged = []
        with suppress(UnusableAnswerError):
            merged = await ask(asking.to_merge(notes), asking) if notes else []
        if not merged:
            return findings
        shown = [each for each in offered if each not in left_out]
        if asking.criteria:
            # A criterion that it was shown nothing on could only be scored with another's quote.
            merged = [each for each in merged if each.score and each.title in {one.title for one in shown}]
            settled = {each.title for each in merged}
            unmerged = [each for each in findings if each.title not in settled or each in left_out]
            return by_criterion([*merged, *unmerged], asking.criteria)
        lost = {name for name in asking.form.sections if _has_lost(name, shown, merged)}
        return [
            *(each for each in merged if each.section not in lost),
            *(each for each in findings if each.section in lost or each in left_out),
        ]

    def _notes(self, findings: Sequence[Finding]) -> tuple[list[str], list[Finding]]:
        for most_quotes in (2, 1):
            notes, left_out, room = [], [], self._room
            for finding in findings:
                note = note_of(finding, most_quotes)
                if (size := self._count(escaped(note)) + 1) <= room:
                    notes.append(note)
                    room -= size
                else:
                    left_out.append(finding)
            if not left_out:
                break
        return notes, left_out

    def _start_of_documents(self, material: Material) -> str:
        room = int(self._room * _BACKGROUND_SHARE)
        pieces = divide(material.background, room, self._count)
        return "\n".join([text_of(next(pieces, [])), *[CUT_LINE] * bool(next(pieces, None))])

    def _unshown(self, criterion: str) -> Finding:
        text = words_in(self._order.language).no_evidence
        return Finding(section=CRITERION, title=criterion, text=text, supported=False, quotes=[])


def _has_lost(section: str, shown: Sequence[Finding], merged: Sequence[Finding]) -> bool:
    """Whether a merge left the section with no finding, or with none of its evidence."""
    before, after = (
        [each.supported for each in found if each.section == section] for found in (shown, merged)
    )
    return any(before) > any(after) if after else bool(before) and section != OPEN
