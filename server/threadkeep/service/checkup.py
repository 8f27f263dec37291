"""Tries each configured part once, and stores nothing."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing, closing
from dataclasses import dataclass

from threadkeep.errors import ConfigurationError, ThreadkeepError
from threadkeep.memory.summary.scoring import LabelledChat, score_summary
from threadkeep.memory.summary.summarize import BadAnswerError
from threadkeep.memory.templates import Templates
from threadkeep.objects import ConversationSettings, PromptMessage
from threadkeep.providers.catalog import Models
from threadkeep.service.folds.batch import FoldRules, fold_batch
from threadkeep.service.folds.fold import SummaryModel
from threadkeep.service.live.relay import connect_to_redis
from threadkeep.service.turns.reply import no_text_error
from threadkeep.settings import Settings
from threadkeep.store.db.migrate import open_database
from threadkeep.text.tokens import load_counter

GREETING: list[PromptMessage] = [{"role": "user", "content": "Say hello in five words or fewer."}]
_SAID = (
    "Hello! I run a bakery in Porto with 4 employees, and my rent is 900 euros.",
    "Bread has been baked for 14,000 years. I'll draft you a staff rota.",
    "My brother Rui lives in Faro. Sorry, I was wrong: the rent went up to 950.",
    "Thanks for telling me.",
    "I have decided to open a second shop in Braga. I am not allergic to gluten.",
)
_SAMPLE = LabelledChat(
    sittings={"2025-03-03": _SAID},
    facts=(
        "bakery & Porto",
        "(4|four) employees",
        "950",
        "rota",
        "Rui & Faro",
        "Braga",
        "(not|n't) & gluten",
    ),
    changes=(("900", "950"),),
    wrong=("^(?!.*(Rui|brother)).*Faro", "^(?!.*(not|n't)).*allergic"),
)
_SAMPLE_SUMMARY_TOKENS = 500
_ANOTHER_SUMMARIZER = "Name a stronger model in THREADKEEP_SUMMARY_MODEL, or set it to extractive."


@dataclass(frozen=True)
class Finding:
    part: str
    text: str
    is_sound: bool


async def check_up(settings: Settings) -> AsyncIterator[Finding]:
    yield await _finding("database", _database(settings))
    if settings.redis_url:
        yield await _finding("redis", _redis(settings.redis_url))
    if settings.templates_dir:
        yield await _finding("templates", _templates(settings))
    async with aclosing(Models(settings)) as models:
        yield await _finding("reply", _reply(models))
        yield await _finding("fold", _fold(models, settings))
        if settings.embeddings:
            yield await _finding("embeddings", _embeddings(models, settings))


async def _finding(part: str, check: Awaitable[str]) -> Finding:
    try:
        return Finding(part, await check, True)
    except ThreadkeepError as error:
        return Finding(part, error.message, False)


async def _database(settings: Settings) -> str:
    with closing(open_database(settings.database_url)) as database:
        await database.write(lambda _: None)
        return f"{database.url.set(query={})} has the newest schema."


async def _redis(url: str) -> str:
    async with connect_to_redis(url) as redis:
        from redis import RedisError

        try:
            await redis.publish("threadkeep:doctor", "")
        except RedisError as error:
            raise ConfigurationError(f"{error} Check THREADKEEP_REDIS_URL.") from None
    return "It takes events."


async def _templates(settings: Settings) -> str:
    return ", ".join(template.name for template in Templates(settings.templates_dir).list())


async def _reply(models: Models) -> str:
    await models.start()
    model = await models.for_replies(ConversationSettings())
    tokens = model.count.request(GREETING)
    answer = await model.complete(GREETING, input_tokens=tokens, purpose="ask", calls=[])
    if not answer.text.strip():
        raise no_text_error(answer.reason)
    return (
        f"{model.id} answered {' '.join(answer.text.split())[:60]!r}. Its window is {model.window:,} tokens, "
        f"with {model.output_reserve:,} kept for the reply."
    )


async def _fold(models: Models, settings: Settings) -> str:
    model = await models.for_summaries(ConversationSettings())
    summarizer = SummaryModel(model, None).summarizer if model else None
    count = model.count if model else load_counter("estimate")
    rules = FoldRules(_SAMPLE_SUMMARY_TOKENS, count, settings.max_summary_retries, "fallback")
    try:
        draft = (await fold_batch([], _SAMPLE.messages()[0], summarizer, rules)).draft
    except BadAnswerError as error:
        raise ConfigurationError(f"{error.cause} {_ANOTHER_SUMMARIZER}") from None
    score = score_summary(_SAMPLE, draft.statements, draft.written)
    outcome = f"{score.kept} of {score.facts} facts, with {score.stale} stale and {score.wrong} wrong"
    if not model:
        return f"{settings.summarizer} kept {outcome}."
    notes = [statement for statement in draft.written if statement.supported]
    causes = ", ".join(sorted(+draft.interventions)).replace("_", " ")
    found = (
        f"{settings.summarizer} wrote {len(draft.written)} statements, {len(notes)} of them supported, "
        f"and kept {score.noted} of {score.facts} facts by itself. "
        f"{f'The server stepped in ({causes}). ' * bool(causes)}The summary has {outcome}."
    )
    if not notes:
        raise ConfigurationError(f"{found} {_ANOTHER_SUMMARIZER}")
    return found


async def _embeddings(models: Models, settings: Settings) -> str:
    [embedding] = await models.embed([_SAID[0]], calls=[])
    return f"{settings.embeddings} gives {len(embedding)} dimensions."
