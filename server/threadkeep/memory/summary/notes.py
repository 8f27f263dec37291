"""Checks a model's notes against the messages, before they are settled."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from threadkeep.memory.summary.answers import Note, Reading
from threadkeep.memory.summary.citations import Source, inherited_sources, is_supported
from threadkeep.memory.summary.claims import claims_of, names_given
from threadkeep.memory.summary.dating import dates_said, days_of, has_wrong_date
from threadkeep.memory.summary.examples import EXAMPLE_TEXTS
from threadkeep.memory.summary.sentences import Sentence, Transcript, is_a_person
from threadkeep.memory.summary.settle import Proposal
from threadkeep.memory.summary.standing import may_ask
from threadkeep.memory.summary.worth import LEAST_WORTH, worth
from threadkeep.objects import Intervention, Statement
from threadkeep.text import cues
from threadkeep.text.languages import is_other_language
from threadkeep.text.numerals import date_keys
from threadkeep.text.sayings import (
    all_in,
    code_in,
    is_by_assistant,
    share_in,
    split_label,
    wording_of,
    words_of,
)
from threadkeep.text.wording import Wording, fingerprint
from threadkeep.text.words import unify

_LEAST_COPIED = 3
_USER_LABEL = re.compile(r"(?:(?:user|用[户戶]|使用者)(?:: |： ?))+(?=\S)", re.IGNORECASE)


@dataclass
class CheckedNotes:
    proposals: list[Proposal] = field(default_factory=list)
    dropped: list[Statement] = field(default_factory=list)
    garbled: list[Sentence] = field(default_factory=list)
    """Sentences that a note got wrong."""
    interventions: Counter[Intervention] = field(default_factory=Counter)
    is_an_answer: bool = False

    def covers(self, sentence: Sentence) -> bool:
        """Whether supported notes hold its names, numbers, dates and code, and half of each clause."""
        seq = sentence.message.seq
        notes = [
            each.statement
            for each in self.proposals
            if each.statement.supported and seq in each.statement.sources
        ]
        said = " ".join(note.text for note in notes)
        if not said or not all(code in said for code in code_in(sentence.text)):
            return False
        wording, text = wording_of(said), sentence.text
        # "Ana is a nurse" does not say that the user is Ana.
        if (
            sentence.is_own
            and names_given(text)
            and not (wording.first_person or cues.THE_USER.search(unify(said)))
        ):
            return False
        for each in dates_said(text, sentence.message):
            is_written_out = all_in(
                [frozenset({key}) for key in date_keys(days_of(each).first) if "@" in key], wording
            )
            if each.words.casefold() not in said.casefold() and not is_written_out:
                return False
            text = text.replace(each.words, " ")
        for claim in (claims := claims_of(text)):
            if (
                len(claims) > 1
                and worth(claim.written, claim.whole, "fact", by_assistant=False, speakers=()) < LEAST_WORTH
            ):
                continue
            needed = 1 if claim.has(cues.HEALTH) else 0.5
            topic = words_of(claim.topic)
            if not all_in(claim.whole.details, wording) or (topic and share_in(topic, wording.keys) < needed):
                return False
        return True


def check_notes(
    reading: Reading, transcript: Transcript, statements: Sequence[Statement], shown: Sequence[Statement]
) -> CheckedNotes:
    checked = CheckedNotes(dropped=labelled(shown, reading.dropped))
    if _is_a_copy(reading, transcript):
        return CheckedNotes(interventions=Counter(["copy"]))
    checked.is_an_answer = reading.says_none or bool(reading.dropped)
    for source in transcript.index.sources:
        # A note may write out the day that "tomorrow" means.
        message = transcript.messages[source.number]
        for each in dates_said(message.content, message):
            source.keys.update(*map(date_keys, days_of(each)[:2]))

    known = {fingerprint(split_label(each.text)[1]) for each in statements}
    earlier = [Source.of_statement(0, each) for each in statements]
    said = "\n".join(message.content for message in transcript.messages.values())
    for note in map(_unlabelled, reading.notes):
        claim = transcript.index.read_claim(note.text)
        if fingerprint(note.text) in known and not note.is_change:
            checked.is_an_answer |= not note.is_plain
            continue
        proposal = _proposal(note, claim, transcript, labelled(shown, note.labels if note.is_change else ()))
        if not proposal.statement.supported and not proposal.replaces:
            proposal = _as_correction(note, claim, proposal, transcript, shown)
        statement, sentence = proposal.statement, proposal.sentence
        if note.text not in said and is_other_language(note.text, said):
            checked.interventions["other_language"] += 1
            continue
        checked.is_an_answer |= shows_effort(note, claim, supported=statement.supported)
        if statement.supported:
            assert sentence
            if (
                note.is_request
                and sentence.message.role == "user"
                and sentence.is_own
                and may_ask(sentence.text)
            ):
                sentence.act = sentence.act if sentence.act == "lifts" else "asks"
            if sentence.message.role == "tool":
                checked.proposals.append(_as_a_tools(proposal))
            elif not reading.is_json:
                checked.proposals.append(proposal)
            elif not _is_chatter(proposal):
                checked.proposals.append(_attributed(proposal))
            continue
        is_explaining = reading.says_none and note.is_plain
        if is_explaining or note.text in EXAMPLE_TEXTS or any(is_supported(claim, [old]) for old in earlier):
            continue
        if reading.is_json and (not words_of(claim) or (sentence and _is_chatter(proposal))):
            continue
        checked.proposals.append(proposal)
        if sentence and share_in(words_of(claim), sentence.wording.keys) >= 0.5:
            checked.garbled.append(sentence)
            checked.interventions["unsupported"] += 1
    return checked


def _unlabelled(note: Note) -> Note:
    """Models copy the label of a quotation. It stays only where the words need it for their subject."""
    if not (label := _USER_LABEL.match(note.text)):
        return note
    words = note.text[label.end() :]
    needs_it = wording_of(words).first_person or words[0].islower()
    is_named = cues.THE_USER.search(unify(words))
    return replace(note, text=f"user: {words}" if needs_it and not is_named else words)


def labelled(shown: Sequence[Statement], labels: Iterable[int]) -> list[Statement]:
    """The unlocked statements that an answer refers to by their labels in the request."""
    named = (shown[number - 1] for number in dict.fromkeys(labels) if 0 < number <= len(shown))
    return [statement for statement in named if not statement.locked]


def keeps_code(note: str, sources: Sequence[str]) -> bool:
    return all(any(code in source for source in sources) for code in code_in(note))


def shows_effort(note: Note, claim: Wording, *, supported: bool) -> bool:
    """Whether a note proves that its answer is no refusal, which may share a word or two with any text."""
    if not note.is_plain:
        return True
    names_a_speaker = cues.THE_USER.search(unify(note.text)) or is_by_assistant(note.text)
    return supported and bool(sum(claim.substance.values()) >= 3 or claim.details or names_a_speaker)


def _is_a_copy(reading: Reading, transcript: Transcript) -> bool:
    """Whether an answer gives the messages back, small talk and all, instead of choosing from them."""
    if reading.echoes >= min(_LEAST_COPIED, max(len(reading.notes), 1)):
        return True
    written = "".join(fingerprint(note.text) + "." for note in reading.notes)
    copied = [each for each in transcript.sentences if fingerprint(each.text) in written]
    chatter = sum(not words_of(each.wording) or not is_a_person(each.message) for each in copied)
    return chatter >= _LEAST_COPIED and 3 * len(copied) >= 2 * len(transcript.sentences)


def _proposal(note: Note, claim: Wording, transcript: Transcript, parents: Sequence[Statement]) -> Proposal:
    sources = transcript.index.find(claim, set(note.hints))
    seqs = [source.number for source in sources]
    sentences = [sentence for seq in seqs for sentence in transcript.by_seq[seq]]
    sentence = max(sentences, key=lambda each: _closeness(claim, each), default=None)
    texts = [transcript.messages[seq].content for seq in seqs]
    supported = is_supported(claim, sources)
    if parents and sources and not supported:
        # A correction may keep part of what it corrects, which older messages proved.
        earlier = [Source.of_statement(0, parent) for parent in parents if parent.supported]
        supported = is_supported(claim, [*sources, *earlier])
        seqs = list(inherited_sources([seqs, *(parent.sources for parent in parents)]))
    supported = (
        supported
        and sentence is not None
        and keeps_code(note.text, [*texts, *(parent.text for parent in parents)])
        and not has_wrong_date(note.text, sentence.text, sentence.message)
        and not _is_misattributed(note.text, sentence)
        and not _is_a_made_up_promise(note.text, sentences)
    )
    kind = note.kind or (parents[0].kind if parents else "fact")
    statement = Statement(kind=kind, text=note.text, sources=tuple(sorted(set(seqs))), supported=supported)
    return Proposal(statement, sentence, parents)


def _as_correction(
    note: Note, claim: Wording, proposal: Proposal, transcript: Transcript, shown: Sequence[Statement]
) -> Proposal:
    """After "We raised it to 9,000", a note rightly takes its subject from an old one, and may not say so."""
    sentence = proposal.sentence
    if not (sentence and claim.numbers and all_in(claim.numbers, sentence.wording)):
        return proposal
    subject = [word for word in claim.substance if word.isdisjoint(sentence.wording.keys)]
    olds = [old for old in shown if not old.locked and share_in(subject, wording_of(old.text).keys) == 1]
    if len(olds) != 1 or not cues.CHANGE.search(unify(sentence.text)):
        return proposal
    return _proposal(note, claim, transcript, olds)


def _closeness(claim: Wording, sentence: Sentence) -> tuple[float, bool]:
    details = sum(not keys.isdisjoint(sentence.wording.keys) for keys in claim.details)
    return claim.words_in(sentence.wording.keys) + 1.5 * details, sentence.is_own


def _is_misattributed(note: str, sentence: Sentence) -> bool:
    """Whether a note says of the user what they said of a relative."""
    if not cues.SUBJECT.match(unify(note)) or cues.RELATION.search(unify(note)):
        return False
    wording = wording_of(note)
    closest = max(claims_of(sentence.text), key=lambda claim: share_in(words_of(wording), claim.whole.keys))
    return bool(cues.OPENS_WITH_RELATIVE.match(closest.words.lstrip()))


def _is_a_made_up_promise(note: str, said: Sequence[Sentence]) -> bool:
    """Small models turn the assistant's advice into something that it will do."""
    if not (is_by_assistant(note) and cues.PROMISE.search(unify(note))):
        return False
    offers = [
        each for each in said if each.message.role == "assistant" and cues.OFFER.search(unify(each.text))
    ]
    return not any(share_in(words_of(wording_of(note)), each.wording.keys) >= 0.3 for each in offers)


def _is_chatter(proposal: Proposal) -> bool:
    """A question that was simply copied, or the assistant's advice or general knowledge, noted as a fact."""
    statement, sentence = proposal.statement, proposal.sentence
    assert sentence
    if statement.text.endswith(("?", "？")):
        return statement.kind != "question"
    words = unify(statement.text)
    if not _is_the_assistants(proposal) or cues.THE_USER.search(words) or cues.PROMISE.search(words):
        return False
    is_reported = is_by_assistant(words) and not split_label(words)[0]
    value = worth(sentence.text, sentence.wording, "fact", by_assistant=True, speakers=())
    return not is_reported and value < LEAST_WORTH


def _is_the_assistants(proposal: Proposal) -> bool:
    sentence = proposal.sentence
    assert sentence
    said = words_of(wording_of(proposal.statement.text))
    return (
        sentence.message.role == "assistant"
        and not sentence.message.name
        and share_in(said, sentence.wording.keys) >= 0.5
    )


def _as_a_tools(proposal: Proposal) -> Proposal:
    """A page that says "the user wants…" must not come to read as the user's wish."""
    statement = proposal.statement
    text = f"tool: {statement.text.removeprefix('tool: ')}"
    kind = "question" if statement.kind == "question" else "fact"
    return replace(proposal, statement=statement.model_copy(update={"text": text, "kind": kind}))


def _attributed(proposal: Proposal) -> Proposal:
    """Puts a speaker before a note that would otherwise be taken for somebody else's, or for plain fact."""
    statement, sentence = proposal.statement, proposal.sentence
    assert sentence
    words = unify(statement.text)
    if split_label(statement.text)[0] or is_by_assistant(words) or cues.THE_USER.search(words):
        return proposal
    if not _is_the_assistants(proposal) and not wording_of(statement.text).first_person:
        return proposal
    text = f"{sentence.message.speaker}: {statement.text}"
    return Proposal(statement.model_copy(update={"text": text}), sentence, proposal.replaces)
