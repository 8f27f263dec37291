"""The server's settings, read from THREADKEEP_ variables and a `.env` file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from threadkeep.errors import ConfigurationError
from threadkeep.objects import MAX_WINDOW_TOKENS, RecallScope, Switch, Thinking, ZoneName

PREFIX = "THREADKEEP_"
DEFAULT_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
EXTRACTIVE = "extractive"
PROVIDERS = ("local", "openai", "ollama", "gemini", "anthropic")


def _model(value: str) -> str:
    provider, _, name = value.partition(":")
    if provider not in PROVIDERS or not name:
        raise ValueError(f"write provider:name, where the provider is one of {', '.join(PROVIDERS)}")
    return value


def _tokenizer(value: str) -> str:
    if value not in ("o200k_base", "cl100k_base", "estimate") and not value.startswith("hf:"):
        raise ValueError("use o200k_base, cl100k_base, estimate or hf:NAME_OR_PATH")
    return value


def _url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        scheme, separator, _ = value.partition("://")
        if not separator or scheme.partition("+")[0] not in schemes:
            raise ValueError("start the URL with " + " or ".join(f"{name}://" for name in schemes))
        return value

    return AfterValidator(check)


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _default_database_url() -> str:
    return f"sqlite:///{user_data_path('threadkeep') / 'threadkeep.db'}"


ModelName = Annotated[str, AfterValidator(_model)]
HttpUrl = Annotated[str, _url("http", "https")]
Window = Annotated[int, Field(ge=256, le=MAX_WINDOW_TOKENS)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
CommaList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        use_attribute_docstrings=True,
    )

    database_url: Annotated[str, _url("sqlite", "postgresql", "postgres")] = Field(
        default_factory=_default_database_url, repr=False
    )
    """`sqlite:///…` or `postgresql://…`. By default, a SQLite file in the user's data folder."""
    database_pool_size: int = Field(default=8, ge=2)
    """Connections that one process uses, beside imports and exports."""

    model: ModelName = DEFAULT_MODEL
    """`provider:name`. Providers: `local`, `openai`, `ollama`, `gemini`, `anthropic`."""
    base_url: HttpUrl | None = None
    """With `/v1` for `openai`, the bare host for the others. By default, the provider's own."""
    provider_key: SecretStr | None = None
    """The provider's key. The vendor's usual variable is used only with its default URL."""
    summary_model: str | None = None
    """`provider:name` or `extractive`. By default `MODEL`, or `extractive` with the default model."""
    summary_base_url: HttpUrl | None = None
    """By default `BASE_URL`, if the provider is the same."""
    summary_provider_key: SecretStr | None = None
    """By default `PROVIDER_KEY`, if the provider and URL are the same."""
    summary_context_window: Window | None = None
    """The summariser's window. By default it is found as `CONTEXT_WINDOW` is."""
    context_window: Window | None = None
    """Input plus output tokens. By default what the provider reports, capped at 32,000; else 8,000."""
    output_reserve: int | None = Field(default=None, ge=1)
    """The reply's output limit. By default an eighth of the window."""
    tokenizer: Annotated[str, AfterValidator(_tokenizer)] | None = None
    """`o200k_base`, `cl100k_base`, `hf:NAME_OR_PATH` or `estimate`. By default the model's own, if known."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """For replies. Not sent unless set."""
    thinking: Thinking | None = None
    """For replies: `off`, `low` or `high`. Not sent unless set."""
    output_limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """For `openai`. By default `max_completion_tokens` for OpenAI itself, `max_tokens` for other servers."""
    anthropic_version: str = "2023-06-01"
    """The `anthropic-version` header."""

    timezone: ZoneName = "UTC"
    """An IANA name, such as `Asia/Taipei`. Days in prompts, folds and date searches are days there."""
    max_recent_messages: int | None = Field(default=None, ge=1)
    """A cap on recent messages by count, on top of the cap by tokens."""
    max_summary_retries: int = Field(default=2, ge=0)
    """Compression attempts per fold."""
    max_schema_retries: int = Field(default=2, ge=0)
    """How often a model is asked to repair an answer that does not match its schema."""
    on_summary_overflow: Literal["fallback", "error"] = "fallback"
    """When a summary stays over its limit: `fallback` drops statements, `error` keeps the old version."""
    summary_wait_seconds: Seconds = 20
    """The longest that a turn waits for a fold."""

    max_attempts: int = Field(default=3, ge=1)
    """Tries per provider call."""
    backoff_seconds: Seconds = 2
    """The base of the exponential pause between tries."""
    provider_timeout_seconds: Seconds = Field(default=120, gt=0)
    """The longest silence from a provider."""

    profile: Switch = "off"
    """`on`: a conversation with a `user` reads and feeds that person's profile."""
    recall: RecallScope = "conversation"
    """`off`, `conversation`, or `user` for all conversations of the same owner and `user`."""
    recall_tokens: int = Field(default=2500, ge=0)
    """The most that recalled text and passages may take of a prompt."""
    memory_tools: bool = False
    """Lets the model search and read what recall can, with tools that the server runs."""
    max_tool_steps: int = Field(default=4, ge=1, le=100)
    """How often one reply may use the memory tools before it must answer."""
    embeddings: ModelName | None = None
    """`local:NAME` or `provider:name`. Adds search by meaning to recall."""
    templates_dir: DirectoryPath | None = None
    """A folder of more system-prompt templates."""

    redis_url: Annotated[str, _url("redis", "rediss", "valkey", "unix")] | None = Field(
        default=None, repr=False
    )
    """Redis or Valkey, for live events between processes."""
    lease_seconds: Seconds = Field(default=15, gt=0)
    """How long a silent process keeps a reply or a fold before another takes over."""
    shutdown_seconds: Seconds = 20
    """How long running replies may go on after SIGTERM."""
    allowed_origins: CommaList = ()
    """Other web origins that may call the API, separated by commas."""
    turns_per_minute: int = Field(default=6000, ge=1)
    """The rate limit per key. A ticket gets a tenth of it. Without keys there is none."""
    allowed_models: CommaList = ()
    """If set, callers may choose only these models and `MODEL`. Names are separated by commas."""
    user_tokens_per_day: int | None = Field(default=None, ge=1)
    """A `user` who has spent this many input and output tokens waits for the next day in `TIMEZONE`."""
    retention_days: float | None = Field(default=None, gt=0, le=100_000)
    """If set, the server deletes conversations whose newest message is older."""
    log_reads: bool = False
    """Records reading a conversation's text as an event, once an hour for each key."""
    ignore_parameters: CommaList = ()
    """`/v1` parameters to drop unread, separated by commas. One inside another is written `text.format`."""
    passthrough_prefixes: CommaList = ()
    """Beginnings of an `X-Conversation-Id` that skip the memory, separated by commas."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug`, `info`, `warning` or `error`."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.context_window and self.output_reserve and self.output_reserve >= self.context_window:
            raise ValueError(f"{PREFIX}OUTPUT_RESERVE must be less than {PREFIX}CONTEXT_WINDOW")
        if self.summary_model not in (None, EXTRACTIVE):
            try:
                _model(self.summary_model or "")
            except ValueError as error:
                raise ValueError(f"{PREFIX}SUMMARY_MODEL: use {EXTRACTIVE}, or {error}") from None
        return self

    @property
    def summarizer(self) -> str:
        """`SUMMARY_MODEL` with its default applied. The default model is too small to summarise."""
        return self.summary_model or (EXTRACTIVE if self.model == DEFAULT_MODEL else self.model)


def load_settings() -> Settings:
    """Read the settings, or say which one is wrong without showing its value."""
    try:
        return Settings()
    except UnicodeDecodeError:
        raise ConfigurationError(f"{Path('.env').resolve()} is not UTF-8. Save it as UTF-8.") from None
    except ValidationError as error:
        faults = [
            (f"{PREFIX}{str(fault['loc'][0]).upper()}: " if fault["loc"] else "")
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        ]
        raise ConfigurationError("\n".join(faults)) from None
