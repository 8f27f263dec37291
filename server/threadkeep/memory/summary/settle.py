"""The one step that every new statement passes through. A summariser proposes, and here the server decides.

It dates each statement, makes and ends standing requests, and lets a change replace what it makes untrue.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.changes import Change, find_changes, may_change, may_drop, merged, within_reach
from threadkeep.memory.summary.citations import check_statement, inherited_sources
from threadkeep.memory.summary.claims import Claim, carried_claims, claims_of, names_given, split_carried
from threadkeep.memory.summary.dating import dated
from threadkeep.memory.summary.drafts import SummaryDraft
from threadkeep.memory.summary.revision import Revision
from threadkeep.memory.summary.sentences import Sentence, Transcript, quotation
from threadkeep.memory.summary.standing import asks, ended_requests, only_forbids
from threadkeep.objects import Intervention, Statement, Why
from threadkeep.text import cues
from threadkeep.text.dates import relative_dates
from threadkeep.text.sayings import (
    all_in,
    any_in,
    code_in,
    is_by_assistant,
    split_label,
    without_clauses,
    wording_of,
    words_of,
)
from threadkeep.text.wording import Wording
from threadkeep.text.words import unify

_MOST_CARRIED_CHARS = 160


@dataclass(frozen=True)
class Proposal:
    statement: Statement
    sentence: Sentence | None
    """The one that it quotes, or is closest to."""
    replaces: Sequence[Statement] = ()
    """What a model holds to be out of date."""


def settle(
    statements: Sequence[Statement],
    transcript: Transcript,
    proposals: Sequence[Proposal],
    dropped: Sequence[Statement] = (),
) -> SummaryDraft:
    """The summary after the proposals, and after the transcript's requests and changes, proposed or not."""
    settling = _Settling(statements, transcript)
    waiting: dict[Sentence | None, list[Proposal]] = {}
    for proposal in proposals:
        waiting.setdefault(proposal.sentence, []).append(proposal)
    for sentence in transcript.sentences:
        settling.take_sentence(sentence, waiting.get(sentence, []))
    for proposal in waiting.get(None, []):
        settling.take(proposal)
    settling.drop(dropped)
    revision = settling.revision
    return SummaryDraft(revision.statements, revision.removed, interventions=settling.interventions)


def settle_edit(
    statement: Statement, now: datetime, sources: Sequence[HistoryMessage] = (), old: Statement | None = None
) -> Statement:
    """A person's own statement: locked, checked, dated and marked.

    `now` and the sources' times are in the person's zone. A relative date that a source or the `old`
    statement has too keeps its meaning. Any other counts from now.
    """
    known = {each.words: each for each in dated(statement, sources).dates + (old.dates if old else ())}
    words = split_label(statement.text)[1]
    dates = {each.words: each for each in relative_dates(words, now.date())}
    dates |= {phrase: each for phrase, each in known.items() if phrase in words}
    standing = (asks(words) and not is_by_assistant(statement.text)) or bool(old and old.standing)
    kind = "constraint" if standing else statement.kind
    return statement.model_copy(
        update={
            "said_at": now,
            "dates": tuple(dates.values()),
            "standing": standing,
            "kind": kind,
            "locked": True,
            "supported": check_statement(statement.text, sources),
        }
    )


class _Settling:
    def __init__(self, statements: Sequence[Statement], transcript: Transcript) -> None:
        self.revision = Revision(statements)
        self.interventions: Counter[Intervention] = Counter()
        self._transcript = transcript
        self._origins: dict[str, Sentence] = {}
        self._requests: list[Sentence] = []
        self._claims: dict[str, Sequence[Claim]] = {}

    def take_sentence(self, sentence: Sentence, proposals: Sequence[Proposal]) -> None:
        if sentence.act and self._take_request(sentence):
            # The user's own words stand for a request, so that no retelling gains their authority.
            self._requests.append(sentence)
            return
        if self._is_an_echo(sentence):
            return
        is_unnoted = sentence.is_own and not any(each.statement.supported for each in proposals)
        if is_unnoted and may_change(sentence.text, has_value=bool(sentence.wording.numbers)):
            self.take(Proposal(sentence.quoted(), sentence), only_as_change=True)
        for proposal in proposals:
            self.take(proposal)

    def take(self, proposal: Proposal, *, only_as_change: bool = False) -> None:
        statement, sentence = proposal.statement, proposal.sentence
        statement = self._dated(statement, proposal.replaces)
        same = self.revision.same_as(statement.text)
        if same and same.dates == statement.dates:
            return
        changes = self._changes(statement, proposal) if statement.supported and sentence else []
        if only_as_change and not changes:
            return
        self.interventions["wrong_replacement"] += len(
            {old.id for old in proposal.replaces} - {change.old.id for change in changes}
        )
        self._add(self._successor(statement, changes), sentence)
        for old in {change.old.id: change.old for change in changes}.values():
            self._take_out(old, [each.claim.number for each in changes if each.old is old], "replaced")

    def drop(self, statements: Iterable[Statement]) -> None:
        for old in filter(self.revision.holds, statements):
            own = (each for each in self._transcript.sentences if each.is_own)
            if may_drop(old, [claim for each in own for claim in claims_of(each.text)]):
                self.revision.remove([old], "resolved")
            else:
                self.interventions["wrong_replacement"] += 1

    def _is_an_echo(self, sentence: Sentence) -> bool:
        """The assistant's "I'll use Celsius" would outlive the request that it answers."""
        return sentence.message.role == "assistant" and any(
            sentence.message.seq == request.message.seq + 1
            and any_in(words_of(request.wording), sentence.wording)
            for request in self._requests[-10:]
        )

    def _take_request(self, sentence: Sentence) -> bool:
        """Whether the sentence made or ended a standing request."""
        assert sentence.act
        statement = self._dated(sentence.quoted())
        same = self.revision.same_as(statement.text)
        if same and same.standing:
            return True
        standing = [old for old in self.revision.statements if old.standing and not old.locked]
        ended = ended_requests(standing, sentence.text, sentence.act)
        # Even a plain command stands, once it takes the place of a standing request.
        is_request = (
            sentence.act != "lifts" and not only_forbids(sentence.text) if ended else sentence.act == "asks"
        )
        if is_request:
            replaces = tuple(old.id for old, _ in ended)
            marks = {"kind": "constraint", "standing": True, "replaces": replaces}
            self._add(statement.model_copy(update=marks), sentence)
        for old, clauses in ended:
            self._take_out(old, clauses, "replaced" if is_request else "resolved")
        return is_request or bool(ended)

    def _changes(self, statement: Statement, proposal: Proposal) -> list[Change]:
        sentence = proposal.sentence
        assert sentence
        proposed = proposal.replaces
        if not sentence.is_own:
            proposed = [old for old in proposed if old.kind == "question" or is_by_assistant(old.text)]
        suspects = {old.id: old for old in proposed if self.revision.holds(old)}
        has_value = bool(sentence.wording.numbers or statement.dates or code_in(sentence.text))
        words = (
            statement.text if statement.text.endswith(sentence.text) else f"{statement.text} {sentence.text}"
        )
        if sentence.is_own and may_change(words, has_value=has_value):
            near = within_reach(words, self.revision.statements, has_value=has_value)
            suspects |= {old.id: old for old in near if not is_by_assistant(old.text)}
        earlier = [
            (old, claim)
            for old in suspects.values()
            if not (old.locked or old.standing or self._origins.get(old.id) is sentence)
            for claim in (*self._claims_of(old), *carried_claims(old.text))
        ]
        if not earlier:
            return []
        claims = list(self._claims_of(statement))
        if split_label(statement.text)[1] != sentence.text:
            # A note may leave out the "now" that shows a change, or the "if" that shows none.
            note = wording_of(statement.text)
            spoken = self._claims_of(self._dated(sentence.quoted()))
            told = [
                each for each in spoken if each.whole.details and all_in(each.tail.details, note)
            ] or spoken
            claims = [] if all(each.has(cues.UNSURE) for each in told) else claims
            claims += [each for each in told if all_in(each.tail.details or each.topic.substance, note)]
        found = merged(
            change
            for claim in reversed(claims)
            for change in find_changes(claim, earlier, context=_context(sentence, claim), proposed=proposed)
        )
        # A successor that had to carry this much would say less than the two statements do.
        said = wording_of(statement.text)
        return [change for change in found if len(change.carried(said)) <= _MOST_CARRIED_CHARS]

    def _successor(self, statement: Statement, changes: Sequence[Change]) -> Statement:
        """With what it needs of the old words to stand alone: "We raised it to 9,000. [The budget is …]"."""
        if not changes:
            return statement
        update: dict[str, object] = {"replaces": tuple(dict.fromkeys(change.old.id for change in changes))}
        if statement.kind == "fact" and changes[0].old.kind != "question":
            update["kind"] = changes[0].old.kind
        said = wording_of(statement.text)
        carried = {words: change.old for change in changes if (words := change.carried(said))}
        if not carried:
            return statement.model_copy(update=update)
        parents = list(carried.values())
        update["text"] = f"{statement.text} [{'; '.join(carried)}]"
        update["sources"] = inherited_sources([statement.sources, *(old.sources[::-1] for old in parents)])
        update["supported"] = all(old.supported for old in parents)
        kept = [each for words, old in carried.items() for each in old.dates if each.words in words]
        update["dates"] = tuple(dict.fromkeys([*statement.dates, *kept]))
        return statement.model_copy(update=update)

    def _take_out(self, old: Statement, clauses: Sequence[int], why: Why) -> None:
        """Removes a statement. What its other clauses say goes on as a statement of its own."""
        self.revision.remove([old], why)
        rest = without_clauses(split_carried(old.text)[0], clauses)
        if rest and not self.revision.same_as(rest):
            kept = old.model_dump(exclude={"id"}) | {"text": rest, "replaces": (old.id,)}
            kept["dates"] = [each for each in old.dates if each.words in rest]
            words = split_label(rest)[1]
            kept["standing"] = old.standing and not (cues.SUBJECT.match(unify(words)) and not asks(words))
            self.revision.add(Statement(**kept))

    def _add(self, statement: Statement, sentence: Sentence | None) -> None:
        self.revision.add(statement)
        if sentence:
            self._origins[statement.id] = sentence

    def _dated(self, statement: Statement, parents: Sequence[Statement] = ()) -> Statement:
        messages = self._transcript.messages
        sources = [messages[seq] for seq in statement.sources if seq in messages]
        inherits = len(sources) < len(statement.sources)
        return dated(statement, sources, parents if inherits else ())

    def _claims_of(self, statement: Statement) -> Sequence[Claim]:
        if statement.id not in self._claims:
            dates = tuple(each.words for each in statement.dates)
            self._claims[statement.id] = claims_of(statement.text, dates, self._users_names)
        return self._claims[statement.id]

    @cached_property
    def _users_names(self) -> tuple[str, ...]:
        said = (quotation(each.message, each.text) for each in self._transcript.sentences if each.is_own)
        texts = (*(each.text for each in self.revision.statements), *said)
        return tuple(dict.fromkeys(name for text in texts for name in names_given(text)))


def _context(sentence: Sentence, claim: Claim) -> Iterator[Wording]:
    """What an "it" could refer to: earlier words of the message, or a question just asked. Nearest first."""
    yield from (each.topic for each in reversed(claims_of(sentence.text)[: claim.number]))
    earlier = sentence.previous
    if earlier and (earlier.message is sentence.message or earlier.text.endswith(("?", "？"))):
        yield from (each.topic for each in reversed(claims_of(earlier.text)))
