"""The sentences of a fold's messages, each with what the server knows of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from threadkeep.context.history import HistoryMessage
from threadkeep.memory.summary.citations import Source, SourceIndex
from threadkeep.memory.summary.standing import Act, find_acts, own_words
from threadkeep.objects import Kind, Statement
from threadkeep.text import cues
from threadkeep.text.wording import Wording
from threadkeep.text.words import unify

# So far into one message, the text was pasted.
_LONGEST_TYPED_CHARS = 20_000


def quotation(message: HistoryMessage, sentence: str) -> str:
    return f"{message.speaker}: {sentence}"


def is_a_person(message: HistoryMessage) -> bool:
    """An assistant with a name is one, as in an imported chat between two people."""
    return message.role == "user" or (message.role == "assistant" and bool(message.name))


@dataclass(slots=True)
class RestOfMessage(HistoryMessage):
    """What earlier folds left of a long message. A quotation that they saw open may go on in it."""

    read_before: str = ""


@dataclass(eq=False)
class Sentence:
    message: HistoryMessage
    start: int
    end: int
    wording: Wording
    is_own: bool
    """A person's own words: not the assistant's, and not quoted or pasted."""
    act: Act | None
    previous: "Sentence | None"

    @property
    def place(self) -> tuple[int, int]:
        return self.message.seq, self.start

    @cached_property
    def text(self) -> str:
        return self.message.content[self.start : self.end]

    @cached_property
    def kind(self) -> Kind:
        if self.message.role == "tool":
            return "fact"
        words = unify(self.text)
        return next((kind for kind, cue in cues.KINDS.items() if cue.search(words)), "fact")

    def quoted(self) -> Statement:
        return Statement(
            kind=self.kind,
            text=quotation(self.message, self.text),
            sources=(self.message.seq,),
            supported=True,
        )


class Transcript:
    def __init__(self, messages: Sequence[HistoryMessage]) -> None:
        self.messages = {message.seq: message for message in messages}
        self.index = SourceIndex(map(Source.of_message, messages))
        self.sentences: list[Sentence] = []
        self.by_seq: dict[int, list[Sentence]] = {}
        # Between two people, "Never give up!" asks nothing of an assistant.
        is_between_people = any(message.role == "assistant" and message.name for message in messages)
        for message, source in zip(messages, self.index.sources, strict=True):
            before = message.read_before if isinstance(message, RestOfMessage) else ""
            may_be_own = is_a_person(message) and len(before) < _LONGEST_TYPED_CHARS
            own = own_words(before + message.content)[len(before) :] if may_be_own else ""
            spans = [(start, end) for start, end, _ in source.sentences]
            only_explicit = is_between_people or bool(before)
            acts = find_acts(own, spans, only_explicit=only_explicit) if message.role == "user" else {}
            first = len(self.sentences)
            for start, end, wording in source.sentences:
                previous = self.sentences[-1] if self.sentences else None
                is_own = any(map(str.isalnum, own[start:end]))
                self.sentences.append(
                    Sentence(message, start, end, wording, is_own, acts.get(start), previous)
                )
            self.by_seq[message.seq] = self.sentences[first:]
