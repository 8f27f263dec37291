"""The `local` provider: loads each model once, and keeps its work off the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeVar, cast

from threadkeep.errors import ConfigurationError, ProviderError, ThreadkeepError
from threadkeep.objects import Usage
from threadkeep.providers.base import ChatRequest, Finished, ModelInfo, Provider, ProviderEvent
from threadkeep.settings import DEFAULT_MODEL

if TYPE_CHECKING:
    from threadkeep.providers.local.chat_format import ChatFormat
    from threadkeep.providers.local.chat_model import ChatModel
    from threadkeep.providers.local.embedder import Embedder

T = TypeVar("T")

# The default model has 8,192 positions, but loses the thread long before, and reads slowly on a CPU.
_SHORT_WINDOWS = {DEFAULT_MODEL.removeprefix("local:").lower(): 1536}


@dataclass(frozen=True)
class _Use:
    """What to install or set when a model cannot be loaded for this use."""

    extra: str
    alternative: str


_CHAT = _Use("local", "THREADKEEP_MODEL to another model, for example THREADKEEP_MODEL=ollama:llama3.2")
_EMBEDDING = _Use(
    "embeddings",
    "THREADKEEP_EMBEDDINGS to another model, for example local:Xenova/all-MiniLM-L6-v2 "
    "or openai:text-embedding-3-small",
)


class LocalProvider(Provider):
    """A model's name is a folder or a name on Hugging Face."""

    def __init__(self) -> None:
        self._loads: dict[tuple[object, str], asyncio.Task[Any]] = {}
        self._replying = asyncio.Lock()
        # With one thread, a new reply cannot overlap the last step of one that was cancelled.
        self._chat_thread = ThreadPoolExecutor(1, "local-chat")
        self._embedding_thread = ThreadPoolExecutor(1, "local-embedding")

    async def prepare(self, model: str) -> None:
        """Download, convert and load a chat model now, so that the first reply need not."""
        await self._chat_model(model)

    async def describe(self, model: str) -> ModelInfo:
        chat_format = await self._load(_CHAT, _open_format, model)
        window = _SHORT_WINDOWS.get(model.lower(), chat_format.llama.positions)
        return ModelInfo(window=window, tokenizer=chat_format.tokenizer_name, tools=False, images=False)

    async def stream(self, request: ChatRequest) -> AsyncGenerator[ProviderEvent, None]:
        steps = (await self._chat_model(request.model)).reply(request)
        async with self._replying:
            while not isinstance(event := await _run(self._chat_thread, steps.__next__), Finished):
                if event:
                    yield event
        yield event

    async def embed(self, model: str, texts: Sequence[str]) -> tuple[list[list[float]], Usage | None]:
        embedder = await self._load(_EMBEDDING, _open_embedder, model)
        vectors: dict[int, list[float]] = {}
        tokens = 0
        # Batch by batch, so that a short call gets its turn in the middle of a long one.
        for batch in await _run(self._embedding_thread, embedder.batches, texts):
            vectors |= await _run(self._embedding_thread, embedder.embed, batch)
            tokens += sum(map(len, batch.values()))
        return [vectors[position] for position in range(len(texts))], Usage(input_tokens=tokens)

    async def aclose(self) -> None:
        loads, self._loads = self._loads.values(), {}
        for load in loads:
            load.cancel()
        await asyncio.gather(*loads, return_exceptions=True)
        for thread in (self._chat_thread, self._embedding_thread):
            await asyncio.to_thread(thread.shutdown)

    async def _chat_model(self, model: str) -> "ChatModel":
        chat_format = await self._load(_CHAT, _open_format, model)
        return await self._load(_CHAT, _open_chat_model, model, chat_format)

    async def _load(self, use: _Use, opener: Callable[..., T], model: str, *parts: object) -> T:
        """Callers share one load, which outlives any of them. One that failed is tried again."""
        load = self._loads.get((opener, model))
        if load is None or (load.done() and (load.cancelled() or load.exception())):
            load = asyncio.create_task(_open(use, opener, model, *parts))
            self._loads[opener, model] = load
        return cast(T, await asyncio.shield(load))


async def _open(use: _Use, opener: Callable[..., T], model: str, *parts: object) -> T:
    opened: Future[T] = Future()
    opened.set_running_or_notify_cancel()

    def work() -> None:
        try:
            opened.set_result(opener(model, *parts))
        except BaseException as error:  # a panic in a Rust library is no Exception
            opened.set_exception(error)

    # Python waits for a pool's threads at exit, so with one of those Ctrl-C would wait for the download.
    Thread(target=work, name="local-load", daemon=True).start()
    try:
        return await asyncio.wrap_future(opened)
    except ImportError as error:
        raise ConfigurationError(
            f"local:{model} needs threadkeep's `{use.extra}` extra. "
            f'Run `pip install ".[{use.extra}]"` in a clone of threadkeep, or set {use.alternative}.'
        ) from error
    except Exception as error:  # tokenizers, safetensors and onnxruntime share no narrower class
        reason = error if isinstance(error, ThreadkeepError) else f"{type(error).__name__}: {error}"
        raise ConfigurationError(
            f"Cannot load local:{model}: {reason}. Put that right, or set {use.alternative}."
        ) from error


async def _run(thread: ThreadPoolExecutor, step: Callable[..., T], *arguments: object) -> T:
    try:
        return await asyncio.wrap_future(thread.submit(step, *arguments))
    except ThreadkeepError:
        raise
    except Exception as error:  # its text could quote a message
        raise ProviderError(f"The local model failed ({type(error).__name__}).") from error


# These import late: the libraries are optional, and take too long to import on the event loop.


def _open_format(model: str) -> "ChatFormat":
    from threadkeep.providers.local.chat_format import ChatFormat

    return ChatFormat(model)


def _open_chat_model(model: str, chat_format: "ChatFormat") -> "ChatModel":
    from threadkeep.providers.local.chat_model import ChatModel

    return ChatModel(model, chat_format)


def _open_embedder(model: str) -> "Embedder":
    from threadkeep.providers.local.embedder import Embedder

    return Embedder(model)
