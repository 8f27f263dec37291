"""Puts the parts of a server together, and starts and stops them in order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from threadkeep.memory.recall.finding import Recall
from threadkeep.memory.recall.query import Searched
from threadkeep.memory.templates import Templates
from threadkeep.providers.base import Call
from threadkeep.providers.catalog import Models
from threadkeep.service.conversations import Conversations
from threadkeep.service.documents import Documents
from threadkeep.service.feeder import Feeder
from threadkeep.service.folds.folder import Folder
from threadkeep.service.health import Health
from threadkeep.service.images import Images
from threadkeep.service.live.bus import Bus
from threadkeep.service.live.relay import Relay
from threadkeep.service.model_check import ModelChecker
from threadkeep.service.profiles import Profiles
from threadkeep.service.reports.reporter import Reporter
from threadkeep.service.resources import Resources
from threadkeep.service.turns.runner import TurnRunner
from threadkeep.service.undoing import Undoing
from threadkeep.settings import Settings
from threadkeep.store.audit.usage import record_calls
from threadkeep.store.db.database import Database
from threadkeep.store.db.migrate import open_database


@dataclass(frozen=True)
class Service(Resources):
    templates: Templates
    folder: Folder
    profiles: Profiles
    reporter: Reporter
    runner: TurnRunner
    conversations: Conversations
    documents: Documents
    images: Images
    undoing: Undoing
    model_checker: ModelChecker
    health: Health


@asynccontextmanager
async def open_service(settings: Settings) -> AsyncIterator[Service]:
    """Migrates the database, loads the models and starts on whatever is queued."""
    async with AsyncExitStack() as stack:
        templates = Templates(settings.templates_dir)
        database = open_database(
            settings.database_url, pool_size=settings.database_pool_size, stall_seconds=settings.lease_seconds
        )
        database.default_zone = settings.timezone
        stack.push_async_callback(asyncio.to_thread, database.close)
        models = Models(settings)
        stack.push_async_callback(models.aclose)
        await models.start()
        recall = _recall(settings, database, models)
        recall.start()
        stack.push_async_callback(recall.aclose)

        feeder = Feeder(database, settings)
        stack.push_async_callback(feeder.aclose)
        resources = Resources(settings, database, models, recall, Bus(), feeder)
        folder = Folder(resources)
        folder.start()
        stack.push_async_callback(folder.aclose)
        profiles = Profiles(resources, folder)
        stack.push_async_callback(profiles.aclose)
        reporter = Reporter(settings, database, models)
        reporter.start()
        stack.push_async_callback(reporter.aclose)
        runner = TurnRunner(resources, folder, profiles)
        if settings.redis_url:
            relay = Relay(settings.redis_url, resources.bus, runner.stop_own_reply)
            relay.start()
            stack.push_async_callback(relay.aclose)
        runner.start()
        stack.push_async_callback(runner.stop, 0)

        images = Images(database)
        images.start()
        stack.push_async_callback(images.aclose)
        conversations = Conversations(resources, templates, profiles)
        undoing = Undoing(resources, conversations, runner, folder, profiles, reporter)
        yield Service(
            **vars(resources),
            templates=templates,
            folder=folder,
            profiles=profiles,
            reporter=reporter,
            runner=runner,
            conversations=conversations,
            documents=Documents(resources),
            images=images,
            undoing=undoing,
            model_checker=ModelChecker(models, database),
            health=Health(database),
        )


def _recall(settings: Settings, database: Database, models: Models) -> Recall:
    async def record(conversation: Searched, calls: list[Call]) -> None:
        await database.write(record_calls, conversation.owner, conversation.id, calls)

    return Recall(database, models.embed, settings.embeddings, record)
