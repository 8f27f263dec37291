"""Recognises a provider's refusal of tools or images. No vendor has a code for these, only words."""

from collections.abc import Callable

from threadkeep.errors import ProviderError
from threadkeep.providers.base import (
    ChatRequest,
    ImageRefusedError,
    ImagesUnsupportedError,
    ImageUrlsUnsupportedError,
    ToolsRefusedError,
    ToolsUnsupportedError,
)

Says = Callable[..., bool]

_NEEDS = {
    "--jinja": "llama.cpp takes them when it is started with --jinja.",
    "--enable-auto-tool-choice": "vLLM needs --enable-auto-tool-choice and --tool-call-parser.",
    "--tool-call-parser": "vLLM needs --enable-auto-tool-choice and --tool-call-parser.",
}
_NO_TOOLS = (
    *("support tools", "support tool use", "support tool call", "support function call"),
    *("'tools' is not supported", "tools is not supported", "tools are not supported"),
    *("tool use is not supported", "tool calling is not supported", "function calling is not enabled"),
)
_NO_IMAGES = (
    *("support image input", "support images", "support vision", "support multimodal"),
    *("image_url is only supported", "unknown variant `image_url`", "image input is not supported"),
    *("not a multimodal model", "at most 0 image", "modality is not enabled", "required for image input"),
)
_NO_URLS = ("urls are not currently supported", "url sources are not supported", "must be a base64")
_BAD_TOOL = (
    *("schema for function", "input_schema", "function_declarations", "functiondeclarations"),
    *("tools[", "'tools'", ".tools.", '"tools.', '"tools:'),
)


def lack_shown(says: Says, request: ChatRequest) -> ProviderError | None:
    """Whatever the status: OpenRouter answers 404, and llama.cpp and Ollama 500."""

    def shows(*fragments: str) -> bool:
        # An error can quote the prompt, and a lack is remembered for everyone who uses the model.
        said = [fragment for fragment in fragments if says(fragment)]
        sent = repr((request.messages, request.tools, request.schema)).lower() if said else ""
        return any(fragment not in sent for fragment in said)

    if request.tools:
        if advice := next((advice for flag, advice in _NEEDS.items() if shows(flag)), None):
            return ToolsUnsupportedError(advice)
        if shows(*_NO_TOOLS):
            return ToolsUnsupportedError()
    urls = request.image_urls
    if not all(url.startswith("sha256:") for url in urls) and shows(*_NO_URLS):
        return ImageUrlsUnsupportedError()
    return ImagesUnsupportedError() if urls and shows(*_NO_IMAGES) else None


def part_refused(says: Says, request: ChatRequest) -> ProviderError | None:
    """For a bad request, from a model that does take such parts."""
    if request.tools and says(*_BAD_TOOL):
        return ToolsRefusedError()
    return ImageRefusedError() if request.image_urls and says("image", "download") else None
