"""Checks that a stored report claims no more than its sources show."""

from typing import Any

from sqlalchemy import Connection, Row, select

from threadkeep.context.pictures import marked
from threadkeep.context.ranges import contains
from threadkeep.objects import Quote
from threadkeep.store.conversations.documents import pages_of
from threadkeep.store.db.schema import messages
from threadkeep.store.reports.records import to_report


def report_fault(connection: Connection, row: Row[Any]) -> str | None:
    findings = to_report(row).findings
    if findings and row.status != "complete":
        return "has findings, but is not complete"
    quotes = [quote for finding in findings for quote in finding.quotes if quote.verified]
    pages = {
        (id, page): text
        for id in {quote.document_id for quote in quotes}.intersection(row.document_ids)
        for page, text in pages_of(connection, row.conversation_id, str(id))
    }

    def source_of(quote: Quote) -> str:
        if not contains(row.seqs, quote.seq or 0):
            return pages.get((quote.document_id, quote.page or 0), "")
        roles = {"role": "user"} if row.form["evidence"] == "user" else {}
        said = select(messages.c.content, messages.c.images).filter_by(
            conversation_id=row.conversation_id, seq=quote.seq, **roles
        )
        return marked(*connection.execute(said).first() or ("", None))

    if any(quote.seq and quote.document_id for quote in quotes):
        return "has a quote with two places"
    if any(not quote.text or quote.text not in source_of(quote) for quote in quotes):
        return "has a verified quote that is not in its source"
    for finding in findings:
        is_supported = any(quote.verified for quote in finding.quotes)
        if finding.supported != is_supported or (finding.score and not is_supported):
            return "has a finding that claims evidence which it lacks"
    return None
