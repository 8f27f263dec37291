"""A report as a file to hand on: Markdown, or HTML with no script."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from threadkeep.errors import ConflictError
from threadkeep.formats.markup import HTML_PAGES, inline
from threadkeep.objects import Finding, Quote, Report
from threadkeep.store.conversations.documents import list_documents
from threadkeep.store.conversations.records import get_conversation
from threadkeep.store.db.database import Database
from threadkeep.store.reports.records import get_report
from threadkeep.text.report_words import ReportWords, words_in

ReportFormat = Literal["markdown", "html"]


@dataclass(frozen=True)
class _Shown:
    report: Report
    words: ReportWords
    subject: str | None
    byline: str
    document_names: dict[str, str]

    def sections(self) -> Iterator[tuple[str, list[Finding]]]:
        for name, heading in self.report.headings.items():
            yield heading, [each for each in self.report.findings if each.section == name]

    def place_of(self, quote: Quote) -> str:
        if not quote.verified:
            return self.words.unverified
        if quote.document_id:
            return self.words.page.format(name=self.document_names[quote.document_id], page=quote.page)
        return self.words.message.format(seq=quote.seq)


def report_file(
    database: Database, conversation_id: str, owner: str | None, report_id: str, format: ReportFormat
) -> str:
    """Blocking."""
    with database.transaction(write=False) as connection:
        report = get_report(connection, conversation_id, owner, report_id)
        conversation = get_conversation(connection, conversation_id)
        names = {each.id: each.name for each in list_documents(connection, conversation_id, None)}
    if report.status != "complete":
        raise ConflictError(f"Only a complete report has a file, and this one's status is `{report.status}`.")
    words = words_in(report.language)
    byline = words.written_by.format(
        model=report.model, day=report.created_at.astimezone(conversation.zone).date()
    )
    shown = _Shown(report, words, conversation.title, byline, names)
    if format == "html":
        return HTML_PAGES.get_template("report.html").render(shown=shown, report=report, words=words)
    return "\n\n".join(_markdown(shown)) + "\n"


def _markdown(shown: _Shown) -> Iterator[str]:
    words = shown.words
    yield f"# {inline(' · '.join(filter(None, (shown.report.title, shown.subject))))}"
    yield f"*{shown.report.notice}* {inline(shown.byline)}"
    for heading, findings in shown.sections():
        yield f"## {inline(heading)}"
        if not findings:
            yield words.nothing
        for finding in findings:
            yield f"### {inline(finding.title)}" + (f" · {finding.score}/5" if finding.score else "")
            yield inline(finding.text) + ("" if finding.supported else f" *({words.unsupported})*")
            for quote in finding.quotes:
                yield f"> “{inline(quote.text)}” *({inline(shown.place_of(quote))})*"
