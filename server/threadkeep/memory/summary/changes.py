"""Which earlier claim a later one makes untrue.

A missed change leaves two dated statements, and a false one loses a fact. So every rule asks for the same
subject, and any doubt leaves both.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from threadkeep.memory.summary.claims import Claim, Value, topic_of
from threadkeep.objects import Statement
from threadkeep.text import cues
from threadkeep.text.memo import memoized
from threadkeep.text.sayings import Span, all_in, any_in, code_in, share_in, split_label, wording_of, words_of
from threadkeep.text.slots import is_same_filling, may_be_news, slots_hinted
from threadkeep.text.wording import Keys, Wording
from threadkeep.text.words import unify

# Amounts further apart than this factor measure different things, unless the words say otherwise.
_FURTHEST_FACTOR = 5
# A clause with more is a calculation or a list, and has no one value to change.
_MOST_VALUES = 3
_FIGURE = re.compile(r"\d(?:[\d,.]*\d)?(?:k\b|[千万]| (?:thousand|million))?")


@dataclass(frozen=True)
class Change:
    old: Statement
    claim: Claim
    stale: Sequence[Span] = ()
    """The parts of the claim that are untrue now. With none, all of it is."""
    is_certain: bool = True
    """If not, it counts only when no other claim could be meant."""

    def carried(self, successor: Wording) -> str:
        """The claim with its stale parts left blank, if it says anything that the successor does not."""
        if not self.stale:
            return ""
        written, words = self.claim.written, self.claim.words
        spans = _joined(self.stale, words)
        for start, end in reversed(spans):
            written, words = f"{written[:start]}…{written[end:]}", f"{words[:start]} {words[end:]}"
        is_of_its_attribute = self.claim.attribute and spans[0][0] <= self.claim.tail_span[0]
        own = words[spans[0][0] :] if is_of_its_attribute else words
        earlier = self.claim.carried
        parts = [earlier] if not all_in(words_of(topic_of(earlier)), successor) else []
        known = successor.keys | wording_of(" ".join(parts)).keys
        if any(word.isdisjoint(known) for word in words_of(topic_of(own))):
            parts.insert(0, written.replace("[", "(").replace("]", ")").strip(" .。!！"))
        return "; ".join(parts)


@memoized(2048)
def may_change(text: str, *, has_value: bool) -> bool:
    """A quick test that most sentences fail."""
    words = unify(text)
    is_equation = (has_value or cues.ONE_OF_A_KIND.search(words)) and cues.COPULA.search(words)
    return bool(is_equation or cues.MAY_CHANGE.search(words) or may_be_news(words))


def within_reach(text: str, statements: Iterable[Statement], *, has_value: bool) -> list[Statement]:
    """The statements that a text could change. Only those need to be read closely."""
    said, attributes = wording_of(text), _attributes(text)
    words = {key for word in words_of(said) for key in word} - wording_of(split_label(text)[0]).keys
    may_refer_back = has_value and cues.CHANGE.search(unify(text))
    return [
        old
        for old in statements
        if not words.isdisjoint((held := wording_of(old.text)).keys)
        or (may_refer_back and (held.numbers or old.dates))
        or (attributes and attributes & _attributes(old.text))
    ]


def find_changes(
    new: Claim,
    earlier: Sequence[tuple[Statement, Claim]],
    *,
    context: Iterable[Wording] = (),
    proposed: Sequence[Statement] = (),
) -> list[Change]:
    """`context` is what was said just before, nearest first. A model has `proposed` some as out of date."""
    # "I sold my bike too" adds to the news, and not to the bikes.
    is_news = new.has(cues.ENDING) or new.has(cues.IN_ITS_PLACE)
    words = cues.AS_WELL.sub(" ", new.words) if is_news else new.words
    if cues.UNSURE.search(words) or words.rstrip().endswith("?"):
        return []
    tells = _Tells(new)
    if not (proposed or tells.anything) or len(new.values) > _MOST_VALUES:
        return []
    vacated = [Change(old, claim, stale) for old, claim in earlier if (stale := _vacated(claim, new, tells))]
    earlier = [pair for pair in earlier if len(pair[1].values) <= _MOST_VALUES]
    return merged([*vacated, *_by_words(new, tells, earlier, context, proposed)])


def merged(changes: Iterable[Change]) -> list[Change]:
    """One for each claim, since a sentence can change two things in it."""
    found: dict[tuple[str, int], Change] = {}
    for change in changes:
        other = found.get(key := (change.old.id, change.claim.number), change)
        stale = sorted({*change.stale, *other.stale}) if change.stale and other.stale else []
        found[key] = replace(change, stale=stale)
    # What changed in the brackets must not be carried on as it was.
    recarried = {change.old.id for change in found.values() if change.claim.is_carried}
    return [
        replace(each, claim=replace(each.claim, carried="")) if each.old.id in recarried else each
        for each in found.values()
    ]


def _by_words(
    new: Claim,
    tells: "_Tells",
    earlier: Sequence[tuple[Statement, Claim]],
    context: Iterable[Wording],
    proposed: Sequence[Statement],
) -> list[Change]:
    earlier = [pair for pair in earlier if not pair[1].is_carried]
    if tells.change and new.values and not words_of(new.head) and not _named_by_tail(new):
        says_more = new.topic.substance or new.topic.names
        return [] if says_more else _of_unnamed_subject(new, earlier, context, proposed)
    found = [
        change
        for old, claim in earlier
        if claim.holder == new.holder and (change := _change(old, claim, new, tells, old in proposed))
    ]
    certain = [change for change in found if change.is_certain]
    return certain or (found if len(found) == 1 else [])


def may_drop(old: Statement, said: Sequence[Claim]) -> bool:
    """Whether anything was said that lets a model drop a statement with no successor."""
    if old.kind == "question":
        return True
    topic = list(topic_of(old.text).substance)
    is_vital = old.standing or cues.HEALTH.search(old.text)
    return any(
        share_in(topic, claim.whole.keys) >= 0.5
        and (claim.has(cues.ENDING) or (claim.has(cues.SETTLED) and not is_vital))
        and not claim.has(cues.UNSURE)
        and _relatives(claim.words) == _relatives(old.text)
        for claim in said
    )


class _Tells:
    """The signs of change in a claim, found once for all that it is compared with."""

    def __init__(self, new: Claim) -> None:
        self.change = new.has(cues.CHANGE)
        self.ending = new.has(cues.ENDING)
        self.denial = new.has(cues.DENIAL)
        self.decision = new.has(cues.KINDS["decision"]) and not new.has(cues.KINDS["question"])
        swap = cues.SWAP.search(new.words)
        self.given_up = topic_of(f"of {swap[swap.lastindex or 0]}") if swap else None
        # As the second half of "My brother saw a doctor and quit smoking".
        self.of_another = (
            new.speaker is None
            and bool(self.ending or new.attribute)
            and not (new.holder or cues.NEW_SUBJECT.match(new.words.lstrip()))
        )
        is_now = (self.change or new.has(cues.IN_ITS_PLACE)) and not self.denial
        self.slots = {slot: each for slot, each in new.slots.items() if is_now or each.is_news}
        ended = cues.GIVEN_UP.search(new.words) if new.speaker else None
        is_own = ended and not cues.RELATION.search(new.words, 0, ended.start())
        self.ended = words_of(_at(new, ended.span(ended.lastindex or 0))) if ended and is_own else []
        self.anything = bool(
            new.attribute
            or self.slots
            or self.ended
            or new.is_equation
            or swap
            or self.change
            or self.ending
            or self.denial
            or self.decision
        )


def _change(old: Statement, claim: Claim, new: Claim, tells: _Tells, is_proposed: bool) -> Change | None:
    if old.kind == "question" and claim.has(cues.KINDS["question"]) | is_proposed:
        asked = words_of(topic_of(cues.KINDS["question"].sub(" ", claim.words)))
        answer = topic_of(cues.KINDS["decision"].sub(" ", new.words))
        is_answered = (
            any_in(asked, answer) if is_proposed else tells.decision and share_in(asked, answer.keys) >= 0.5
        )
        return Change(old, claim, is_certain=is_proposed) if is_answered else None
    if tells.of_another and claim.whole.first_person:
        return None
    if is_proposed and words_of(claim.topic) and all_in(words_of(claim.topic), new.whole):
        return Change(old, claim)
    if new.attribute == "home" and claim.attribute != "home" and (town := _town_left(claim, new)):
        return Change(old, claim, [town])
    if _is_pastime_ended(claim, tells):
        return Change(old, claim)
    if tells.ending and (_is_job_left(claim, new) or _is_habit_ended(claim, new)):
        return Change(old, claim)
    if not any_in(words_of(new.topic), claim.whole) and not (new.attribute and claim.attribute):
        return None
    if tells.given_up and (stale := _given_up(claim, new, tells.given_up)):
        return Change(old, claim, stale)
    if tells.given_up and tells.given_up.numbers:
        return None
    if tells.ending or (tells.denial and not tells.given_up):
        return Change(old, claim) if _is_ended(claim, new, tells) else None
    if new.attribute or claim.attribute:
        return Change(old, claim, [claim.tail_span]) if _is_moved(claim, new) else None
    if claim.has(cues.DENIAL) or claim.has(cues.ENDING):
        return Change(old, claim) if _is_opposite(claim, new) else None
    is_said = tells.change or is_proposed
    is_same = _same_words(claim.head, new.head)
    is_restated = new.is_equation and claim.is_equation and len(new.values) == len(claim.values)
    is_restated &= not code_in(new.words[: new.tail_span[0]])
    if not (is_said or (is_same and is_restated and words_of(new.head))):
        return None
    if is_same and new.has(cues.ADDRESS) and _is_renamed(claim, new, tells, is_proposed):
        return Change(old, claim, [claim.tail_span])
    if stale := _stale_values(claim, new, is_same=is_same):
        return Change(old, claim, stale, is_same) if _has_its_subject(claim, new, is_said) else None
    if is_same and not (claim.values or new.values) and _is_renamed(claim, new, tells, is_proposed):
        return Change(old, claim, [claim.tail_span])
    return None


def _given_up(claim: Claim, new: Claim, given_up: Wording) -> list[Span]:
    """Where a claim has the X of "from X to Y" or "Y instead of X"."""
    if not words_of(given_up) or not any_in(words_of(given_up)[:1], claim.whole):
        return []
    if given_up.numbers:
        stale = [
            _figure(claim, value)
            for value in claim.values
            if any_in(given_up.numbers, _at(claim, value.span))
        ]
        subject = [*new.head.substance, *new.head.names]
        is_about_it = all_in(subject, claim.whole) and (
            subject or new.has(cues.CHANGE_VERB) or new.has(cues.CHANGE)
        )
        return stale if is_about_it and all_in(given_up.numbers, claim.whole) else []
    if any_in(words_of(given_up), claim.head) and not claim.has(cues.LIGHT_VERB):
        is_in_use = claim.has(cues.HAS_A_ROLE) or claim.has(cues.KINDS["decision"])
    else:
        is_in_use = bool(claim.attribute or claim.is_equation or claim.has(cues.LIGHT_VERB))
    if not (is_in_use and (new.has(cues.CHANGE_VERB) or any_in(claim.head.substance, new.whole))):
        return []
    return [span for span in claim.word_spans() if any_in(words_of(given_up), _at(claim, span))]


def _is_ended(claim: Claim, new: Claim, tells: _Tells) -> bool:
    ended, held = words_of(new.topic), [*claim.topic.substance, *claim.topic.names]
    if not ended or not all_in(ended, claim.whole) or claim.has(cues.DENIAL) or claim.has(cues.ENDING):
        return False
    if not tells.ending:
        return _is_opposite(claim, new)
    # Ending "allergic to peanuts" must not end "allergic to peanuts and shellfish".
    is_strict = claim.has(cues.ADDS_MORE) or claim.has(cues.HEALTH) or "," in claim.words
    return share_in(held, new.whole.keys) >= (1 if is_strict else 0.5)


def _is_job_left(claim: Claim, new: Claim) -> bool:
    if claim.attribute != "employer" or not new.has(cues.LEFT_A_JOB) or new.has(cues.DENIAL):
        return False
    return any_in(words_of(topic_of(cues.LEFT_A_JOB.sub(" ", new.words))), claim.tail)


def _is_habit_ended(claim: Claim, new: Claim) -> bool:
    """As "I gave up coffee in July" ends "I drink three cups of coffee every day"."""
    if any(claim.has(cue) for cue in (cues.DENIAL, cues.ENDING, cues.KINDS["goal"])):
        return False
    held, ended = (cues.HOW_OFTEN.sub(" ", cues.AS_WELL.sub(" ", each.words)) for each in (claim, new))
    if cues.ADDS_MORE.search(held) or "," in held.strip(", "):
        return False
    if new.has(cues.DENIAL) and new.words.isascii() and not new.has(cues.NO_MORE):
        return False
    if (vices := _vices(claim.words)) and vices == _vices(new.words) and not new.has(cues.ONE_DRINK):
        return bool(cues.SUBJECT.search(claim.words)) and not claim.has(cues.HEALTH)
    habit, given_up = topic_of(held), topic_of(ended)
    least = 1 if claim.has(cues.HEALTH) else 0.5
    is_named = bool(words_of(given_up)) and all_in(words_of(given_up), habit)
    # Half of the characters says little in Chinese, where the verb shows what the habit is.
    if is_named and (taken := cues.TAKEN.search(claim.words)) and not claim.has(cues.HEALTH):
        return any_in(words_of(given_up), wording_of(taken[1]))
    return is_named and share_in([*habit.substance, *habit.names], given_up.keys) >= least


def _vacated(claim: Claim, new: Claim, tells: _Tells) -> list[Span]:
    """Where a claim has what the new one takes the place of, or names as given up."""
    if claim.speaker != new.speaker or not (tells.slots or tells.ended) or not claim.slots:
        return []
    stale = []
    for slot, before in claim.slots.items():
        if not before.is_held or claim.has(cues.WOULD_BE):
            continue
        value = claim.words[slice(*before.span)]
        if now := tells.slots.get(slot):
            is_over = not (now.is_held and is_same_filling(value, new.words[slice(*now.span)]))
        else:
            is_over = bool(tells.ended) and all_in(tells.ended, _at(claim, before.span))
        if is_over:
            stale.append(before.span)
    # "Since school" is not true of what took its place.
    return stale and stale + [match.span() for match in cues.HOW_LONG.finditer(claim.words)]


def _is_pastime_ended(claim: Claim, tells: _Tells) -> bool:
    """As "I gave up running" ends "I run five miles every morning"."""
    done = cues.PASTIME.match(claim.words) if tells.ended else None
    if not done or any(claim.has(cue) for cue in (cues.ADDS_MORE, cues.DENIAL, cues.ENDING, cues.HEALTH)):
        return False
    pastime = _at(claim, done.span(done.lastindex or 0))
    is_habit = claim.has(cues.HOW_OFTEN) or not claim.words.isascii()
    return is_habit and "," not in claim.words and all_in(tells.ended, pastime)


def _town_left(claim: Claim, new: Claim) -> Span | None:
    found = cues.PLACE_OF_WORK.search(claim.words)
    if not found or new.has(cues.DENIAL) or not (new.has(cues.CHANGE) or new.has(cues.SINCE)):
        return None
    span = found.span(found.lastindex or 0)
    is_a_town = not cues.NOT_A_HOME.search(claim.words, *span) and (new.tail.names or not new.words.isascii())
    return span if is_a_town and not any_in(words_of(_at(claim, span)), new.whole) else None


def _is_opposite(claim: Claim, new: Claim) -> bool:
    """Whether the two differ only in a "not"."""
    verbs = [{match.group()[:2] for match in cues.LIGHT_VERB.finditer(each.words)} for each in (claim, new)]
    is_alike = claim.attribute == new.attribute and claim.whole.first_person <= (
        new.whole.first_person or new.has(cues.THE_USER)
    )
    return is_alike and verbs[0] == verbs[1] and _same_words(claim.topic, new.topic)


def _is_moved(claim: Claim, new: Claim) -> bool:
    if claim.attribute != new.attribute or claim.has(cues.UNSURE) or claim.has(cues.DENIAL):
        return False
    if new.attribute == "trade" or not new.words.isascii():
        now, before = (each.tail.names or list(each.tail.substance) for each in (new, claim))
    else:
        now, before = new.tail.names, claim.tail.names
    return bool(now and before) and not all_in(now, claim.tail) and not all_in(before, new.tail)


def _is_renamed(claim: Claim, new: Claim, tells: _Tells, is_proposed: bool) -> bool:
    """Whether a value that is a name or a word has become another."""
    now, before = words_of(new.tail), words_of(claim.tail)
    if not (now and before and words_of(new.head)) or all_in(now, claim.tail) or all_in(before, new.tail):
        return False
    are_names = bool(new.tail.names and claim.tail.names)
    if new.is_equation and claim.is_equation and cues.ONE_OF_A_KIND.search(new.words[: new.tail_span[0]]):
        # "My manager is Helen" is no less true after "My manager is tired" or "My manager is in Oslo".
        is_word = not (new.tail.names or claim.tail.names) and new.has(cues.ANY_WORD_NAMES_IT)
        return (are_names or is_word) and _opening(claim) == _opening(new)
    is_put_alike = _opening(claim) == _opening(new) or not new.is_equation
    return are_names and is_put_alike and (tells.change or (is_proposed and new.is_equation))


def _has_its_subject(claim: Claim, new: Claim, is_said: bool) -> bool:
    subject = words_of(new.head) or _named_by_tail(new)
    if not subject or not all_in(subject, claim.whole) or not all_in(claim.head.numbers, new.whole):
        return False
    # "A ticket to Rome is 90" leaves "A ticket to Oslo is 70", and "now 3 dogs" leaves "2 cats".
    ours, theirs = _only_in(new, claim), _only_in(claim, new)
    if ours & set(new.topic.names) and theirs & set(claim.topic.names):
        return False
    is_counted_alike = not (ours & set(_after_value(new)) and theirs & set(_after_value(claim)))
    is_coded = any(value.sort == "code" for value in new.values)
    return is_coded or (is_counted_alike and (is_said or not (ours and theirs)))


def _only_in(one: Claim, other: Claim) -> set[Keys]:
    return {word for word in (*one.topic.substance, *one.topic.names) if word.isdisjoint(other.whole.keys)}


def _after_value(claim: Claim) -> list[Keys]:
    return list(topic_of(claim.words[claim.values[0].span[1] :]).substance)


def _stale_values(claim: Claim, new: Claim, *, is_same: bool) -> list[Span]:
    before, now = ([value for value in each.values if value.sort == "date"] for each in (claim, new))
    stale = [value.span for value in before] if now and _keys(now) != _keys(before) else []
    if _keys(now) < _keys(before):
        stale = []
    codes = [[value for value in each.values if value.sort == "code"] for each in (claim, new)]
    if is_same and len(codes[0]) == len(codes[1]) == 1 and codes[0][0].keys != codes[1][0].keys:
        stale.append(codes[0][0].span)
    amounts = [value for value in claim.values if value.sort == "amount"]
    for value in new.values:
        alike = [each for each in amounts if value.sort == "amount" and _is_alike(each, value, is_same)]
        if alike and value.keys not in [each.keys for each in alike]:
            closest = min(alike, key=lambda each: (each.unit != value.unit, _distance(each, value)))
            stale.append(closest.span if value.unit else _figure(claim, closest))
    return sorted(set(stale))


def _figure(claim: Claim, value: Value) -> Span:
    """An amount without its unit, which a successor that gives none still needs."""
    figure = _FIGURE.search(claim.words, *value.span) if value.unit not in ("", "clock") else None
    return figure.span() if figure else value.span


def _of_unnamed_subject(
    new: Claim,
    earlier: Sequence[tuple[Statement, Claim]],
    context: Iterable[Wording],
    proposed: Sequence[Statement],
) -> list[Change]:
    """As in "We raised it to 9,000"."""
    value = new.values[-1] if new.has(cues.SWAP) else new.values[0]
    is_of_speaker = bool(cues.SUBJECT.match(new.words.lstrip())) and not new.has(cues.REFERS_BACK)
    found = []
    for old, claim in earlier:
        if not (stale := _stale_values(claim, new, is_same=False)) or claim.has(cues.UNSURE):
            continue
        before = next(each for each in claim.values if each.span[0] <= stale[-1][0] < each.span[1])
        if before.size and value.size and new.has(cues.FALL if value.size > before.size else cues.RISE):
            continue
        if is_of_speaker:  # "I'm down to 74 kg"
            is_theirs = claim.holder == new.holder and (claim.whole.first_person or claim.has(cues.THE_USER))
            is_bare = not words_of(claim.head)
            if not is_theirs or not (
                is_bare
                or (
                    value.unit
                    and before.unit == value.unit
                    and (claim.is_equation or claim.has(cues.MEASURES))
                )
            ):
                continue
        found.append(Change(old, claim, stale))
    if len(chosen := [change for change in found if change.old in proposed]) == 1:
        return chosen
    for said in context:
        if named := [change for change in found if any_in(change.claim.head.substance, said)]:
            return named if len(named) == 1 else []
        if said.substance and not is_of_speaker:
            return []  # "It" is something else.
    states = [change for change in found if change.claim.is_equation or change.claim.has(cues.ARRANGED)]
    found = states or found
    return found if len(found) == 1 else []


def _named_by_tail(claim: Claim) -> list[Keys]:
    """What is counted, as in "8 workers"."""
    if not claim.values:
        return []
    following = cues.LATELY.sub("", claim.words[claim.values[0].span[1] :])
    word = following[:3] if not following.isascii() else "".join(following.split()[:1])
    return list(topic_of(word).substance)


def _is_alike(one: Value, other: Value, is_same_subject: bool) -> bool:
    if one.unit and other.unit and one.unit != other.unit:
        return False
    return is_same_subject or _distance(one, other) <= math.log(_FURTHEST_FACTOR)


def _distance(one: Value, other: Value) -> float:
    if not (one.size and other.size):
        return math.inf if max(one.size or 0, other.size or 0) > 24 else 0
    return abs(math.log(one.size / other.size))


def _same_words(one: Wording, other: Wording) -> bool:
    return all_in(words_of(one), other) and all_in(words_of(other), one)


def _opening(claim: Claim) -> str:
    """The preposition that a value starts with, if any."""
    found = cues.PREPOSITION.match(cues.CHANGE.sub("", claim.words[slice(*claim.tail_span)]).strip())
    return found.group().lower() if found else ""


@memoized(2048)
def _attributes(text: str) -> frozenset[str]:
    words = unify(text)
    named = cues.ATTRIBUTES | cues.VICES
    found = {name for name, cue in named.items() if cue.search(words)} | slots_hinted(words)
    is_of_home = any(cue.search(words) for cue in (cues.PLACE_OF_WORK, cues.MOVED_THERE, cues.IS_HOME))
    return frozenset(found | {"home"} if is_of_home else found)


def _vices(words: str) -> set[str]:
    return {name for name, cue in cues.VICES.items() if cue.search(words)}


def _relatives(words: str) -> set[str]:
    return {match.group().lower() for match in cues.RELATION.finditer(words)}


def _keys(values: Sequence[Value]) -> frozenset[str]:
    return frozenset().union(*(value.keys for value in values))


def _at(claim: Claim, span: Span) -> Wording:
    return wording_of(f"of {claim.words[slice(*span)]}")


def _joined(spans: Sequence[Span], words: str) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not words[joined[-1][1] : start].strip(" ,"):
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined
