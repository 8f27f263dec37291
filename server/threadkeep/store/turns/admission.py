"""The one transaction that takes a turn in. Whatever refuses the turn also undoes all that it did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, select

from threadkeep.context.budget import Budget
from threadkeep.context.build import ContextInput, free_tokens
from threadkeep.context.groups import Loop, step_start
from threadkeep.context.history import HistoryMessage
from threadkeep.context.layout.instructions import instructions_of
from threadkeep.context.pictures import Picture, ids_in, marked
from threadkeep.errors import ConflictError, InvalidRequestError, ThreadkeepError
from threadkeep.objects import ConversationSettings, Message, Turn
from threadkeep.store.audit.usage import check_daily_cap
from threadkeep.store.conversations.appending import Staged
from threadkeep.store.conversations.images import mark_used
from threadkeep.store.conversations.messages import (
    append_messages,
    check_open,
    find_messages,
    get_message,
    key_conflict,
    says_the_same,
)
from threadkeep.store.conversations.records import (
    ConversationRecord,
    get_conversation,
    lock_conversation,
    revise,
)
from threadkeep.store.conversations.rewinding import check_epoch, check_seq, rewind
from threadkeep.store.conversations.sealed_keys import sealed
from threadkeep.store.conversations.staging import Abandoned
from threadkeep.store.conversations.updates import update_conversation
from threadkeep.store.db.prepared import Prepared
from threadkeep.store.db.schema import messages
from threadkeep.store.turns.chaining import Chained, place_chained
from threadkeep.store.turns.history import history_by_seq, pinned_in, recollect
from threadkeep.store.turns.long_histories import NewConversation, append_unseen
from threadkeep.store.turns.marks import add_marks
from threadkeep.store.turns.pictures import named_pictures, pictures_of
from threadkeep.store.turns.queue import queue_turn
from threadkeep.store.turns.replies import Claim
from threadkeep.store.turns.resending import place_resent
from threadkeep.store.turns.submission import Placement, Resent, Submission

_SEQ_OF_KEY = Prepared(
    select(messages.c.seq)
    .filter_by(conversation_id=bindparam("id"))
    .where(messages.c.key.in_([bindparam("key"), bindparam("sealed")]))
)


@dataclass(frozen=True)
class Terms:
    """What was worked out before the lock, from the settings that the conversation was assumed to have."""

    assumed: ConversationSettings
    budget: Budget
    factor_key: str
    tokens: int
    """The size of the submission's content, with the marker of its images."""
    lease_seconds: float
    daily_cap: int | None
    tool_tokens: int = 0
    refusal: ThreadkeepError | None = None
    """Why the model of these settings cannot take the turn."""
    image_tokens: Callable[[Sequence[Picture]], int] = lambda _: 0
    """What these images cost that model. Raises if it does not take them."""


class OtherSettings(Exception):
    def __init__(self, actual: ConversationSettings) -> None:
        self.actual = actual


@dataclass(frozen=True)
class Accepted:
    conversation: ConversationRecord
    turn: Turn
    is_new: bool = False
    claim: Claim | None = None
    """Set if no reply is ahead of this one."""
    cancelled: list[int] | None = None
    """The replies that a rewind ended, if there was one."""
    is_unnamed: bool = False
    """As in `Placement`."""
    became_a_group: bool = False


def accept_turn(
    connection: Connection, submission: Submission, terms: Terms, staged: Staged | None = None
) -> Accepted:
    actor, target = submission.actor, submission.target
    if isinstance(target, Chained):
        place = place_chained(connection, actor, target, terms.budget.count)
    elif isinstance(target, Resent):
        hidden_id = staged.holder_id if isinstance(staged, NewConversation) else None
        place = place_resent(connection, actor, target, terms.budget.count, hidden_id)
    else:
        place = _place(connection, lock_conversation(connection, target, actor.owner), submission)
    conversation, cancelled = place.conversation, None
    if staged and (place.earlier or not place.unseen):
        raise Abandoned
    if place.earlier:
        return Accepted(conversation, place.earlier)
    check_open(conversation)
    for user in {conversation.user, target.user if isinstance(target, Resent) else None}:
        check_daily_cap(connection, actor.owner, user, terms.daily_cap)
    submission = _as_placed(submission, place)
    budget = _settle(connection, place, submission, terms)
    if place.is_the_users and isinstance(target, Resent):
        conversation = update_conversation(connection, conversation.id, actor, {"user": target.user}, budget)
    is_a_guest = isinstance(target, Resent) and target.joins_others_in(conversation)
    if became_a_group := is_a_guest and not conversation.overrides.group:
        settings = {**(conversation.settings or {}), "isolated": True, "group": True}
        conversation = update_conversation(connection, conversation.id, actor, {"settings": settings}, budget)

    if place.rewind_to is not None:
        rewound = rewind(
            connection, conversation.id, actor, place.rewind_to, None, budget.count, is_edit=True
        )
        conversation, cancelled = rewound.conversation, rewound.cancelled
    results: list[Message] = []
    if place.unseen:
        added = append_unseen(connection, conversation, place.unseen, budget, staged, is_new=place.is_new)
        add_marks(connection, conversation.id, {added[n].seq: mark for n, mark in place.marks.items()})
        conversation = get_conversation(connection, conversation.id)
        results = added if submission.results else []
        if place.content is None and added[-1].tool_call_id:
            _check_step_fits(connection, conversation, submission, terms, budget)
            place = replace(place, answers=added[-1].seq)
    if place.notes:
        append_messages(connection, conversation.id, None, place.notes, [None] * len(place.notes), budget)
        conversation = get_conversation(connection, conversation.id)
    turn, claim = queue_turn(
        connection, conversation, submission, place, (terms.tokens, budget.count.name), terms.lease_seconds
    )
    turn.results = results
    return Accepted(conversation, turn, True, claim, cancelled, place.is_unnamed, became_a_group)


def _as_placed(submission: Submission, place: Placement) -> Submission:
    options = submission.options
    if place.asides:
        options = options.model_copy(update={"passages": [*options.passages, *place.asides]})
    if place.continues and options.begun:
        options = options.model_copy(
            update={"begun": options.begun.model_copy(update={"seq": place.continues})}
        )
    return submission if options is submission.options else replace(submission, options=options)


def _check_step_fits(
    connection: Connection,
    conversation: ConversationRecord,
    submission: Submission,
    terms: Terms,
    budget: Budget,
) -> None:
    """Results are cut to fit, but even the markers of very many may not."""
    past = recollect(connection, conversation.id, None, budget.count, budget.tokens)
    source = ContextInput(
        system=conversation.system,
        pinned=past.pinned,
        instructions=instructions_of(submission.options),
        now=datetime.now(UTC),
        tool_tokens=terms.tool_tokens,
        loop=Loop(None, past.messages[step_start(past.messages) :]),
    )
    free_tokens(source, budget)


def _place(connection: Connection, conversation: ConversationRecord, submission: Submission) -> Placement:
    # A repeat comes first: the edit that it repeats has itself raised the epoch.
    if earlier := _find_turn(connection, conversation.id, submission):
        return Placement(conversation, earlier)
    check_epoch(conversation, submission.epoch)
    place = Placement(
        conversation, system=conversation.system, content=submission.content, images=submission.images
    )
    if submission.replaces is None:
        return replace(place, unseen=submission.results) if submission.results else place
    if submission.results:
        raise InvalidRequestError("A turn with `replaces` takes no `tool_results`.")
    old = _replaced(connection, conversation, submission.replaces, is_edit=submission.content is not None)
    return replace(place, rewind_to=old.seq - 1, name=old.name, pinned=old.pinned, answers=old.reply_to)


def _replaced(
    connection: Connection, conversation: ConversationRecord, seq: int, *, is_edit: bool
) -> Message:
    check_seq(conversation, seq, "replaces")
    old = next(
        iter(find_messages(connection, conversation.id, messages.c.seq == seq, ~messages.c.retired)), None
    )
    if old is None:
        raise ConflictError(f"Message {seq} has been retired. Read the conversation again first.")
    if old.role != ("user" if is_edit else "assistant"):
        raise InvalidRequestError(
            f"Message {seq} has the role `{old.role}`. With `content`, `replaces` names a user's message "
            "to edit; with none, a reply to regenerate."
        )
    return old


def _find_turn(connection: Connection, conversation_id: str, submission: Submission) -> Turn | None:
    """The turn that this key already made. The same key with other content is a conflict."""
    key = submission.key
    found = key and _SEQ_OF_KEY.first(connection, id=conversation_id, key=key, sealed=sealed(key))
    if not found:
        return None
    bearer = get_message(connection, conversation_id, found.seq).model_copy(update={"key": key})
    results = _results_before(connection, conversation_id, bearer.seq, submission)
    if submission.content is None:
        if bearer.role == "assistant":
            return Turn(message=None, reply=bearer, results=results)
    elif bearer.status == "erased" or _says_the_same(connection, conversation_id, bearer, submission):
        for reply in find_messages(
            connection, conversation_id, messages.c.seq == bearer.seq + 1, messages.c.reply_to == bearer.seq
        ):
            return Turn(message=bearer, reply=reply, results=results)
    raise key_conflict()


def _says_the_same(
    connection: Connection, conversation_id: str, bearer: Message, submission: Submission
) -> bool:
    """An image that has been erased since makes no difference."""
    if bearer.content != submission.content or bearer.images == list(submission.images):
        return bearer.content == submission.content
    stored = history_by_seq(connection, conversation_id, [bearer.seq])[bearer.seq]
    return list(stored.images) == pictures_of(connection, conversation_id, submission.images)


def _results_before(
    connection: Connection, conversation_id: str, seq: int, submission: Submission
) -> list[Message]:
    if not (sent := submission.results):
        return []
    stored = find_messages(connection, conversation_id, messages.c.seq.between(seq - len(sent), seq - 1))
    if len(stored) < len(sent) or not all(map(says_the_same, stored, sent)):
        raise key_conflict()
    return stored


def _settle(connection: Connection, place: Placement, submission: Submission, terms: Terms) -> Budget:
    """Stores the turn's system prompt and settings, and refuses a message that no prompt could hold."""
    conversation, budget = place.conversation, terms.budget
    if conversation.overrides != terms.assumed:
        raise OtherSettings(conversation.overrides)
    if terms.refusal:
        raise terms.refusal
    budget = replace(budget, factor=(conversation.token_factors or {}).get(terms.factor_key, budget.factor))
    kept = conversation.last_seq if place.rewind_to is None else place.rewind_to
    pinned = [message for message in pinned_in(connection, conversation) if message.seq <= kept]
    now = datetime.now(UTC)
    current, image_tokens = None, 0
    if submission.content is not None:
        text = marked(submission.content, submission.images)
        current = HistoryMessage("user", text, 0, place.name, now, terms.tokens)
        if place.images:
            image_tokens = terms.image_tokens(named_pictures(connection, conversation.id, place.images))
            mark_used(connection, conversation.id, ids_in(place.images))
    is_revised = revise(
        connection, conversation, place.system, vars(terms.assumed.under(submission.settings))
    )
    if current and place.pinned:
        pinned.append(current)
    if is_revised or place.pinned:
        budget.check_standing(place.system, pinned)
    instructions = instructions_of(submission.options)
    source = ContextInput(
        (),
        current,
        place.system,
        pinned,
        instructions=instructions,
        now=now,
        tool_tokens=terms.tool_tokens,
        image_tokens=image_tokens,
    )
    free_tokens(source, budget)
    return budget
