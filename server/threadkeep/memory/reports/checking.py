"""The model proposes findings. The server looks for each quote, and decides what is supported."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from threadkeep.objects import Finding, Quote, storable
from threadkeep.store.reports.form import Form
from threadkeep.store.reports.sources import Said, Source
from threadkeep.text.cues import PLEA
from threadkeep.text.quotes import Quotable
from threadkeep.text.words import unify

_LABEL = re.compile(r"^\s*\[(?:page )?\d+\](?: (?:user|assistant)(?: \([^)]*\))?:)?")


class Evidence:
    """The sources whose words count."""

    def __init__(self, form: Form, sources: Iterable[Source]) -> None:
        self._is_scored = form.scored
        self._sources = [
            (source, Quotable(source.text))
            for source in sources
            if form.evidence == "anyone" or (isinstance(source, Said) and source.role == "user")
        ]

    def checked(self, answer: Mapping[str, Any]) -> list[Finding]:
        findings = []
        for each in answer["findings"]:
            proposed = [quote for quote in each["quotes"] if quote["text"].strip()]
            quotes = _once_each(
                self._looked_up(storable(quote["text"]), _number(quote)) for quote in proposed
            )
            is_supported = any(quote.verified for quote in quotes)
            finding = Finding(
                section=each["section"],
                title=_one_line(each["title"]),
                text=_one_line(each["text"]),
                score=each.get("score") if is_supported else None,
                supported=is_supported,
                quotes=quotes,
            )
            if finding.title or finding.text:
                findings.append(finding)
        return findings

    def _looked_up(self, text: str, number: int) -> Quote:
        """Where the words stand more than once, the place nearest to the one that the model gave."""
        for quote in map(Quotable, dict.fromkeys((text, _without_our_marks(text)))):
            holding = [(source, each) for source, each in self._sources if each.may_hold(quote)]
            for source, each in sorted(holding, key=lambda pair: abs(_place(pair[0]) - number)):
                if (words := each.words_for(quote)) and not (self._is_scored and PLEA.search(unify(words))):
                    if isinstance(source, Said):
                        return Quote(text=words, seq=source.seq, verified=True)
                    return Quote(text=words, document_id=source.document_id, page=source.page, verified=True)
        return Quote(text=text.strip())


def by_section(findings: Iterable[Finding], form: Form) -> list[Finding]:
    """In the template's order, with what was said twice said once."""
    distinct: dict[tuple[str, ...], Finding] = {}
    for each in findings:
        same = each.section, each.title.casefold(), each.text.casefold()
        if same not in distinct or each.supported > distinct[same].supported:
            distinct[same] = each
    return [each for section in form.sections for each in distinct.values() if each.section == section]


def by_criterion(findings: Sequence[Finding], criteria: Sequence[str]) -> list[Finding]:
    """At most one for each. Of several with scores the middle one stands, with the quotes of them all."""
    chosen = []
    for criterion in criteria:
        theirs = [each for each in findings if each.title == criterion]
        if scored := sorted((each for each in theirs if each.score), key=lambda each: each.score or 0):
            middle = scored[(len(scored) - 1) // 2]
            others = [quote for each in scored for quote in each.quotes if quote.verified]
            chosen.append(middle.model_copy(update={"quotes": _once_each([*middle.quotes, *others])}))
        else:
            chosen += sorted(theirs, key=lambda each: not each.supported)[:1]
    return chosen


def _without_our_marks(text: str) -> str:
    """A model that copies letter for letter also copies the prompt's label on a line, and its escapes."""
    return _LABEL.sub("", text).replace("&lt;", "<")


def _number(quote: Mapping[str, Any]) -> int:
    return int(quote.get("seq") or quote.get("page") or 0)


def _place(source: Source) -> int:
    return source.seq if isinstance(source, Said) else source.page


def _once_each(quotes: Iterable[Quote]) -> list[Quote]:
    return list({(quote.text, quote.seq, quote.document_id, quote.page): quote for quote in quotes}.values())


def _one_line(text: str) -> str:
    return " ".join(storable(text).split())
