"""How true a person's profile is after five sittings, each in a conversation of its own.

The summariser is `extractive`, or with --configured the one that the THREADKEEP_ settings name.
"""

import argparse
import asyncio
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.fake_provider import FakeProvider
from threadkeep.bodies import NewConversation, NewMessage
from threadkeep.logs import configure_logs
from threadkeep.memory.summary.scoring import LabelledChat, Score, line_of, score_summary
from threadkeep.service.assembly import open_service
from threadkeep.settings import Settings

PEOPLE = Path(__file__).with_name("profile_chats.toml")


async def profile_of(service, name, chat):
    for sitting in chat.messages():
        conversation, _ = await service.conversations.create("default", NewConversation(user=name))
        said = [
            NewMessage(role=each.role, content=each.content, created_at=each.created_at) for each in sitting
        ]
        await service.conversations.append(conversation.id, "default", said)
        await service.profiles.refresh("default", name, 3600)
    return (await service.profiles.read("default", name)).statements


async def measure(options, folder, fake):
    fixed = {"database_url": f"sqlite:///{folder}/profiles.db", "profile": "on", "context_window": 4096}
    no_model = {"model": "openai:chat", "base_url": fake.base_url, "summary_model": "extractive"}
    settings = Settings(**fixed, **{} if options.configured else no_model)
    totals = {}
    async with open_service(settings) as service:
        for person in tomllib.loads(PEOPLE.read_text(encoding="utf-8"))["people"]:
            name, part = person.pop("name"), person.pop("part")
            if options.only and not {name, part} & set(options.only):
                continue
            statements = await profile_of(service, name, chat := LabelledChat(**person))
            score = score_summary(chat, statements)
            totals[part] = totals.get(part, Score()) + score
            if options.show:
                print(name, *map(line_of, statements), *score.faults, sep="\n    ", flush=True)
    for part, score in totals.items():
        print(
            f"{settings.summarizer}, {part}: {score.kept} of {score.facts} lasting facts kept; "
            f"of {score.statements} statements, {score.stale} stale and {score.wrong} not the person's"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configured", action="store_true", help="use the summariser that the settings name")
    parser.add_argument("--only", nargs="+", help="parts or people, such as held-out")
    parser.add_argument("--show", action="store_true", help="print each profile and its faults")
    configure_logs("warning")
    with TemporaryDirectory() as folder, FakeProvider() as fake:
        asyncio.run(measure(parser.parse_args(), folder, fake))


if __name__ == "__main__":
    main()
