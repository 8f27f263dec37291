"""The one request that every protocol's is translated to, and how it becomes a submission."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from threadkeep.bodies import Calls, Label, LongText, NewMessage, TurnOptions, check_choice
from threadkeep.context.layout.common import paragraphs
from threadkeep.context.pictures import ImageFile, marked
from threadkeep.errors import InvalidRequestError, ThreadkeepError
from threadkeep.memory.images import Given
from threadkeep.objects import MAX_IMAGES, MAX_WINDOW_TOKENS, ConversationSettings
from threadkeep.store.audit.events import Actor
from threadkeep.store.turns.chaining import Chained, Link
from threadkeep.store.turns.submission import Resent, Submission, WithImages, images_of

PLAIN_SUFFIX = ":plain"
MEMORY_SUFFIX = ":memory"

Json = dict[str, Any]


def _blank_as_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


OptionalLabel = Annotated[Label | None, BeforeValidator(_blank_as_none)]
OutputLimit = Annotated[int, Field(ge=1, le=MAX_WINDOW_TOKENS)] | None
Temperature = Annotated[float, Field(ge=0, le=2)] | None


class Parameters(BaseModel, extra="allow"):
    """A field that it does not declare is refused by name, unless that cannot change the answer."""

    NEUTRAL: ClassVar[Mapping[str, tuple[object, ...]]] = {}
    NO_EFFECT: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _is_all_served(self) -> Self:
        unserved = [
            f"`{name[:60]}`"
            for name, value in (self.model_extra or {}).items()
            if value not in (None, *self.NEUTRAL.get(name, ())) and name not in self.NO_EFFECT
        ]
        if unserved:
            raise ValueError(
                f"Not supported: {', '.join(unserved[:10])}. "
                "Leave that out, or have it dropped with THREADKEEP_IGNORE_PARAMETERS"
            )
        return self


def kind_of(part: Any, *served: str, default: str | None = None) -> str:
    """The `type` of a part, an item or a tool."""
    kind = (part.get("type") or default) if isinstance(part, dict) else None
    if kind not in served:
        known = " or ".join(f"`{each}`" for each in served)
        raise ValueError(f"only the type {known} is supported, not `{str(kind)[:40]}`")
    return str(kind)


def text_in(part: Any, name: str) -> str:
    if isinstance(part, dict) and isinstance(text := part.get(name), str):
        return text
    raise ValueError(f"`{name}` is missing, or is not text")


def given(source: Mapping[str, Any], *names: str, **renamed: str) -> Json:
    """Those of these fields that are not null. A keyword is our name for the field that it names."""
    ours = dict(zip(names, names, strict=True)) | renamed
    return {name: source[theirs] for name, theirs in ours.items() if source.get(theirs) is not None}


class Spoken(BaseModel):
    """A message in no protocol's shape. Its images have not been read yet."""

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: LongText = ""
    name: OptionalLabel = None
    tool_calls: Calls = Field(default_factory=list)
    tool_call_id: OptionalLabel = None
    is_error: bool = False
    image_urls: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.role == "tool" and not self.tool_call_id:
            raise ValueError("a tool's result needs the id of its call")
        if self.tool_calls and self.role != "assistant":
            raise ValueError("only an `assistant` makes calls")
        if self.image_urls and self.role not in ("user", "tool"):
            raise ValueError("only a `user` or a tool's result has images, such as `image_url` parts")
        return self


def image_urls_in(messages: Sequence[Spoken]) -> set[str]:
    return {url for message in messages for url in message.image_urls}


def as_messages(messages: Sequence[Spoken], images: Mapping[str, Given]) -> list[NewMessage]:
    """Blank ones are left out. `images` says what each of their URLs stands for."""
    new: list[NewMessage] = []
    shown: list[str] = []
    newest = max(
        (n for n, each in enumerate(messages) if each.role not in ("system", "developer")), default=0
    )
    for n, each in enumerate(messages):
        if each.role == "tool":
            new.append(NewMessage(**given(vars(each), "role", "content", "tool_call_id", "is_error")))
            shown += each.image_urls
            # Only a user's message holds images, so one follows the results that had any.
            if shown and not (n + 1 < len(messages) and messages[n + 1].role == "tool"):
                new.append(_with_images("", None, [images[url] for url in shown], is_newest=n == newest))
                shown = []
        elif each.image_urls:
            its_own = [images[url] for url in each.image_urls]
            new.append(_with_images(each.content, each.name, its_own, is_newest=n == newest))
        elif each.content.strip() or each.tool_calls:
            role = "system" if each.role == "developer" else each.role
            new.append(NewMessage(role=role, **given(vars(each), "content", "name", "tool_calls")))
    return new


def _with_images(text: str, name: str | None, images: Sequence[Given], *, is_newest: bool) -> NewMessage:
    """A user's message. Clients resend an image that was refused, so after its turn it is a marker."""
    faults = [each for each in images if isinstance(each, ThreadkeepError)]
    if is_newest and faults:
        raise type(faults[0])(f"An image (`image_url` or `source`) cannot be used. {faults[0]}")
    if is_newest and len(images) > MAX_IMAGES:
        raise InvalidRequestError(
            f"A message may have at most {MAX_IMAGES} images (`image_url` or `source`)."
        )
    usable = (each for each in images if not isinstance(each, ThreadkeepError))
    urls = [each if isinstance(each, str) else each.picture.url for each in usable][:MAX_IMAGES]
    # Its parts have been checked, and its text may be blank.
    return WithImages.model_construct(
        role="user", content=marked(text, images[len(urls) :]), name=name, images=urls
    )


def files_among(images: Mapping[str, Given]) -> dict[str, ImageFile]:
    return {each.picture.url: each for each in images.values() if isinstance(each, ImageFile)}


def turn_options(**options: Any) -> TurnOptions:
    """From the fields of `TurnOptions`, with `temperature` beside them. None is not given."""
    options = given(options, *options) | {"settings": given(options, "temperature")}
    made = TurnOptions(**options)
    try:
        check_choice(made.tools, made.tool_choice)
    except ValueError as error:
        raise InvalidRequestError(f"{error}.") from None
    return made if made.tools else made.model_copy(update={"tool_choice": None, "one_call": False})


def model_named(name: str | None, default_model: str) -> str | None:
    """None for the default, which is `provider:name`."""
    name = name and name.removesuffix(PLAIN_SUFFIX).removesuffix(MEMORY_SUFFIX)
    return None if name in (default_model, default_model.partition(":")[2]) else name


@dataclass(frozen=True)
class Asked:
    model: str | None
    messages: Sequence[Spoken]
    options: TurnOptions
    user: str | None = None
    output_limit: int | None = None
    stream: bool | None = None
    link: Link | None = None
    """Where the messages go, if the request says so itself and holds only what is new."""
    metadata: Json = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        model = self.model or ""
        wants_nothing_kept = self.options.sampling.store is False and not model.endswith(MEMORY_SUFFIX)
        return wants_nothing_kept or model.endswith(PLAIN_SUFFIX)

    def as_resent(
        self,
        name: str | None,
        user: str | None,
        images: Mapping[str, Given],
        *,
        is_retry: bool,
        is_whole: bool,
    ) -> Resent:
        messages = as_messages(self.messages, images)
        system = paragraphs(*(each.content for each in messages if each.role == "system")) or None
        history = [each for each in messages if each.role != "system"]
        user, own, files = user or self.user, self.options.own_system, files_among(images)
        if self.link:
            name = self.link.conversation_id
            return Chained(name, user, system, history, is_retry, files, link=self.link, own_system=own)
        if not history:
            raise InvalidRequestError("The request holds no text from the user or the assistant.")
        return Resent(name, user, paragraphs(own, system) or None, history, is_retry, files, is_whole)

    def as_submission(self, actor: Actor, resent: Resent, default_model: str) -> Submission:
        newest = next((each for each in resent.history[-1:] if each.role == "user"), None)
        chosen = {"model": model_named(self.model, default_model)} if self.model else {}
        return Submission(
            actor,
            resent,
            newest.content if newest else None,
            self.options,
            metadata=self.metadata,
            settings=ConversationSettings.model_validate(chosen),
            output_limit=self.output_limit,
            images=images_of(newest) if newest else (),
        )
