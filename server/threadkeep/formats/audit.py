"""The audit report: one HTML file, with no script, that needs no server."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO

from threadkeep.formats.markup import HTML_PAGES
from threadkeep.objects import Intervention, ReceiptBrief, Summary
from threadkeep.store.audit.events import list_events
from threadkeep.store.audit.rebuilding import list_receipts
from threadkeep.store.audit.verifying import Verdict, verify_conversation
from threadkeep.store.conversations.messages import messages_at
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.summaries.reads import get_summary
from threadkeep.store.summaries.versions import version_numbers

_EVERYTHING = 10**9
_SEQS_PER_QUERY = 5000
_CHART_WIDTH, _CHART_HEIGHT = 800, 200
_CAUSES: dict[Intervention, str] = {
    "copy": "The answer copied the messages",
    "loop": "The answer repeated itself",
    "cut_off": "The answer was cut off",
    "other_language": "Notes in another language, left out",
    "wrong_replacement": "Replacements and removals refused",
    "unsupported": "Notes that failed their check",
    "missed": "Missed by the model, and kept word for word",
}


@dataclass(frozen=True)
class Change:
    """A version, holding only the statements that it added."""

    summary: Summary
    size: int


@dataclass(frozen=True)
class Chart:
    receipts: Sequence[ReceiptBrief]
    width: int = _CHART_WIDTH
    height: int = _CHART_HEIGHT

    @property
    def top(self) -> int:
        return max(receipt.budget for receipt in self.receipts)

    def line(self, figure: str) -> str:
        top = self.top
        values = [
            each.budget if figure == "budget" else getattr(each.tokens, figure) for each in self.receipts
        ]
        heights = [self.height * (1 - value / top) for value in values]
        # One reply alone is drawn as a level line.
        points = [f"{self._x(place):.1f},{y:.1f}" for place, y in enumerate(heights)]
        return " ".join([*points, f"{self.width},{heights[-1]:.1f}"])

    def folds(self) -> list[float]:
        versions = [receipt.summary_version for receipt in self.receipts]
        return [round(self._x(n), 1) for n in range(1, len(versions)) if versions[n] != versions[n - 1]]

    def _x(self, place: int) -> float:
        return self.width * place / max(1, len(self.receipts) - 1)


def write_report(database: Database, conversation_id: str, owner: str | None, file: IO[bytes]) -> Verdict:
    """Returns what `verify` found, which the report shows first."""
    with database.transaction(write=False) as connection:
        conversation = get_conversation(connection, conversation_id, owner)
        latest = get_summary(connection, conversation_id, None)
        changes = [
            _change(get_summary(connection, conversation_id, None, version))
            for version in reversed(version_numbers(connection, conversation_id))
        ]
        seqs = sorted(
            {seq for change in changes for each in change.summary.statements for seq in each.sources}
        )
        sources = {
            message.seq: message
            for start in range(0, len(seqs), _SEQS_PER_QUERY)
            for message in messages_at(connection, conversation_id, seqs[start : start + _SEQS_PER_QUERY])
        }
        receipts = list_receipts(connection, conversation_id, None, before=None, limit=_EVERYTHING).data
        events = list_events(connection, conversation.owner, conversation_id, 0, _EVERYTHING).data
        verify_conversation(connection, conversation_id, verdict := Verdict())

    written = {each.id: each.text for change in changes for each in change.summary.statements}
    pieces = HTML_PAGES.get_template("audit.html").generate(
        conversation=conversation,
        latest=latest,
        flagged=[each for each in latest.statements if not (each.supported or each.locked)],
        own=[each for each in latest.statements if each.locked],
        sound=[each for each in latest.statements if each.supported and not each.locked],
        written=written,
        changes=changes,
        causes=_CAUSES,
        zone=conversation.zone,
        sources=sources,
        chart=Chart(receipts) if receipts else None,
        events=events,
        verdict=verdict,
        now=datetime.now(UTC),
    )
    file.writelines(piece.encode() for piece in pieces)
    return verdict


def _change(summary: Summary) -> Change:
    added = [each for each in summary.statements if each.id in summary.added]
    return Change(summary.model_copy(update={"statements": added, "text": ""}), len(summary.statements))
