"""What a conversation should hold, worked out from the API's rules with no server and no database.

Each method named for a request returns its HTTP status, and changes nothing if that is an error.
"""

from dataclasses import dataclass, field


@dataclass
class Message:
    role: str
    content: str
    status: str = "complete"
    reply_to: int | None = None
    pinned: bool = False
    retired: bool = False


@dataclass(frozen=True)
class Note:
    """A statement of the summary. A person wrote it if it is `locked`."""

    text: str
    sources: frozenset[int]
    locked: bool = False

    def is_like(self, other):
        return (self.text, self.sources) == (other.text, other.sources)


@dataclass(frozen=True)
class Version:
    """When to fold is the server's choice, and what to note is the summariser's, so these are observed."""

    through_seq: int = 0
    notes: frozenset[Note] = frozenset()
    covers: frozenset[int] = frozenset()
    """The messages up to `through_seq` that were live when it was made."""
    written: frozenset[Note] = frozenset()
    removed: frozenset[Note] = frozenset()
    """These two are the edits that were in force."""
    is_erased: bool = False

    @property
    def cites(self):
        return {seq for note in self.notes for seq in note.sources}


@dataclass(frozen=True)
class Rewind:
    retired: set[int]
    pins: set[int]
    version: int


@dataclass
class ExpectedChat:
    messages: dict[int, Message] = field(default_factory=dict)
    last_seq: int = 0
    epoch: int = 0
    rewinds: list[Rewind] = field(default_factory=list)
    """Those not yet undone, oldest first."""
    versions: dict[int, Version] = field(default_factory=lambda: {0: Version()})
    base: Version | None = None
    """The version that the next one must go on from, after a step that goes back."""
    written: set[Note] = field(default_factory=set)
    """People's statements that no one has removed, whether or not their sources are live."""
    removed: set[Note] = field(default_factory=set)
    """What people have removed or replaced, whether or not its sources are live."""
    are_back: set[Note] = field(default_factory=set)
    """What they have put back since."""

    @property
    def live(self):
        return {seq: message for seq, message in self.messages.items() if not message.retired}

    @property
    def pins(self):
        return {seq for seq, message in self.messages.items() if message.pinned}

    @property
    def citable(self):
        return {seq for seq, message in self.live.items() if message.status != "erased"}

    @property
    def version(self):
        return max(self.versions)

    @property
    def summary(self):
        return self.versions[self.version]

    @property
    def locked(self):
        return {note for note in self.written if note.sources <= self.citable}

    @property
    def struck(self):
        return {note for note in self.removed if note.sources <= self.citable}

    # Messages

    def add(self, role, content, **fields):
        self.last_seq += 1
        self.messages[self.last_seq] = Message(role, content, **fields)
        return self.last_seq

    def turn(self, content, reply, replaces=None, epoch=None):
        """`reply` is the text and the status that the reply will end with."""
        if epoch not in (None, self.epoch):
            return 409
        old = Message("", "")
        if replaces is not None:
            if replaces > self.last_seq:
                return 422
            if replaces not in self.live:
                return 409
            old = Message(**vars(self.messages[replaces]))
            if old.role != ("user" if content else "assistant"):
                return 422
            self.rewind(replaces - 1)
        asked = self.add("user", content, pinned=old.pinned) if content else old.reply_to
        self.add("assistant", reply[0], status=reply[1], reply_to=asked)
        return 200

    def pin(self, seq, pinned):
        if (message := self.messages.get(seq)) is None:
            return 404
        if pinned and (message.retired or not message.content):
            return 409
        self.epoch += message.pinned != pinned
        message.pinned = pinned
        return 200

    def erase(self, seq):
        if (message := self.messages.get(seq)) is None:
            return 404
        if message.status != "erased":
            message.content, message.status, message.pinned = "", "erased", False
            self.epoch += 1
            self.removed = {note for note in self.removed if seq not in note.sources}
            for number, version in self.versions.items():
                if seq in version.covers | version.cites:
                    self.versions[number] = Version(is_erased=True)
            if self.summary.is_erased:
                self._go_on_from(self.version)
        return 204

    # Going back

    def rewind(self, seq, epoch=None):
        if epoch not in (None, self.epoch):
            return 409
        if seq > self.last_seq:
            return 422
        if (rewind := self._retire_after(seq)).retired:
            self.rewinds.append(rewind)
        self._go_on_from(self.version)
        return 200

    def unrewind(self, epoch=None):
        if epoch not in (None, self.epoch) or not self.rewinds:
            return 409
        undone = self.rewinds.pop()
        self._retire_after(max(undone.retired))
        for seq in undone.retired:
            message = self.messages[seq]
            message.retired, message.pinned = False, seq in undone.pins and message.status != "erased"
        self._go_on_from(undone.version)
        return 200

    def fork(self, seq):
        """Becomes the fork, which has only the live messages and one summary version."""
        if seq > self.last_seq:
            return 422
        self.messages = {each: message for each, message in self.live.items() if each <= seq}
        self.last_seq, self.rewinds, self.written, self.removed = seq, [], self.locked, self.struck
        self._go_on_from(self.version)
        self.versions = {0: Version()}
        return 201

    def _retire_after(self, seq):
        later = {each for each in self.live if each > seq}
        rewind = Rewind(later, self.pins & later, self.version)
        for each in later:
            self.messages[each].retired, self.messages[each].pinned = True, False
        self.epoch += 1
        return rewind

    # The summary

    def observe(self, number, through_seq, notes):
        covers = self._live_up_to(through_seq)
        edits = frozenset(self.written), frozenset(self.removed)
        self.versions[number] = Version(through_seq, frozenset(notes), covers, *edits)
        self.base = None

    def edit_summary(self, base_version, add=(), remove=()):
        """To replace a statement is to remove it, and to add one with its sources."""
        if base_version != self.version:
            return 409
        if not set(remove) <= self.summary.notes or any(not note.sources <= self.citable for note in add):
            return 422
        self.written = self.written - set(remove) | set(add)
        self.removed |= set(remove)
        self.are_back -= set(remove)
        self.base = Version(self.summary.through_seq, self.summary.notes - set(remove))
        return 201

    def put_back(self, note):
        """One that a person removed. It is locked if the summary has not read its sources."""
        if note.sources - self.citable or any(note.is_like(each) for each in self.summary.notes):
            return 422
        self.are_back |= {each for each in self.removed if note.is_like(each)}
        self.removed -= self.are_back
        if note.locked or max(note.sources, default=0) > self.summary.through_seq:
            note = Note(note.text, note.sources, locked=True)
            self.written.add(note)
        self.base = Version(self.summary.through_seq, self.summary.notes | {note})
        return 201

    def restore(self, number, keep_corrections=False):
        version = self.versions.get(number)
        if version is None or version.is_erased:
            return 404
        if not self.is_true_now(version) or not (keep_corrections or version.cites <= self.citable):
            return 409
        if keep_corrections:
            self.written |= version.written - self.removed
            self.removed |= version.removed - self.are_back - self.written
        else:
            self.written = self.written - self.locked | {note for note in version.notes if note.locked}
            back = {note for note in version.removed if note.sources <= self.citable}
            self.removed = self.removed - self.struck | back
            self.are_back -= back
        self.base = version
        return 201

    def _go_on_from(self, newest):
        usable = [n for n, version in self.versions.items() if n <= newest and self.is_true_now(version)]
        self.base = self.versions[max(usable)] if self.version else None

    def is_true_now(self, version):
        return not version.is_erased and version.covers == self._live_up_to(version.through_seq)

    def _live_up_to(self, seq):
        return frozenset(each for each in self.live if each <= seq)
