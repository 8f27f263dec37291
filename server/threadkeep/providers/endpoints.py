"""Works out from the settings where each provider is, and which key it may be shown."""

from contextlib import suppress
from dataclasses import dataclass, field

from pydantic import AliasChoices, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict
from yarl import URL

from threadkeep.errors import ConfigurationError
from threadkeep.settings import PREFIX, Settings

DEFAULT_URLS = {
    "openai": "https://api.openai.com/v1",
    "ollama": "http://localhost:11434",
    "gemini": "https://generativelanguage.googleapis.com",
    "anthropic": "https://api.anthropic.com",
}


class VendorKeys(BaseSettings):
    """The variables that the vendors' own SDKs read."""

    model_config = Settings.model_config | SettingsConfigDict(env_prefix="")

    openai_api_key: SecretStr | None = None
    ollama_api_key: SecretStr | None = None
    anthropic_api_key: SecretStr | None = None
    gemini_api_key: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("gemini_api_key", "google_api_key")
    )


@dataclass(frozen=True)
class Endpoint:
    provider: str
    url: str = field(default="", repr=False)
    key: str | None = field(default=None, repr=False)
    url_setting: str = field(default=f"{PREFIX}BASE_URL", compare=False)
    key_setting: str = field(default=f"{PREFIX}PROVIDER_KEY", compare=False)

    @property
    def is_the_vendors_own(self) -> bool:
        return self.url == DEFAULT_URLS.get(self.provider)


def chat_endpoint(settings: Settings) -> Endpoint:
    return _endpoint(_provider(settings.model), settings.base_url, settings.provider_key, PREFIX)


def summary_endpoint(settings: Settings) -> Endpoint:
    provider, chat = _provider(settings.summarizer), chat_endpoint(settings)
    url = settings.summary_base_url or (settings.base_url if provider == chat.provider else None)
    own = _endpoint(provider, url, settings.summary_provider_key, f"{PREFIX}SUMMARY_")
    shares_key = (provider, own.url) == (chat.provider, chat.url) and not settings.summary_provider_key
    return chat if shares_key else own


def embeddings_endpoint(settings: Settings, model: str) -> Endpoint:
    provider = _provider(model)
    if provider == _provider(settings.model):
        return chat_endpoint(settings)
    if provider == _provider(settings.summarizer):
        return summary_endpoint(settings)
    return _endpoint(provider, None, None, None)


def _provider(model: str) -> str:
    return model.partition(":")[0]


def _endpoint(provider: str, url: str | None, key: SecretStr | None, prefix: str | None) -> Endpoint:
    """`prefix` starts the names of the settings that this endpoint came from, if it has any."""
    if provider not in DEFAULT_URLS:
        return Endpoint(provider)
    url = (url or DEFAULT_URLS[provider]).strip().rstrip("/")
    url_setting = f"{prefix}BASE_URL" if prefix else f"{PREFIX}EMBEDDINGS"
    key_settings = [f"{prefix}PROVIDER_KEY"] if prefix else []
    if url == DEFAULT_URLS[provider] and not key:
        key = getattr(VendorKeys(), f"{provider}_api_key")
        key_settings.append(f"{provider.upper()}_API_KEY")
    key_setting = " or ".join(key_settings)
    secret = key.get_secret_value().strip() if key else ""
    if not (secret.isascii() and secret.isprintable()):
        raise ConfigurationError(f"{key_setting} holds a character that no key has. Copy the key again.")
    with suppress(ValueError):
        if url.isprintable() and URL(url).host:
            return Endpoint(provider, url, secret or None, url_setting, key_setting)
    raise ConfigurationError(f"{url_setting} is not an address. Write it like {DEFAULT_URLS[provider]}.")
