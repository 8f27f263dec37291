"""The floor and the peers, each behind the same thin socket server.

A backend is an async context that yields `reply(conversation_id, content)`, which streams the reply's text.
"""

import argparse
import json
import os
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

import uvicorn
from fastapi import FastAPI, WebSocket, WebSocketDisconnect

LAST_MESSAGES, LAST_MESSAGES_BESIDE_FACTS = 60, 10


@asynccontextmanager
async def floor(options):
    import aiosqlite
    import httpx

    async with aiosqlite.connect(options.database) as db, httpx.AsyncClient(trust_env=False) as http:
        await db.executescript(
            "PRAGMA journal_mode = WAL;"
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, conversation TEXT, role TEXT, content TEXT);"
            "CREATE INDEX by_conversation ON messages (conversation, id);"
        )

        async def store(*row):
            await db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
            await db.commit()

        async def reply(conversation_id, content):
            await store(conversation_id, "user", content)
            newest = "SELECT role, content FROM messages WHERE conversation = ? ORDER BY id DESC LIMIT ?"
            rows = await db.execute_fetchall(newest, (conversation_id, LAST_MESSAGES))
            messages = [{"role": role, "content": text} for role, text in reversed(rows)]
            body, pieces = {"model": "chat", "messages": messages, "stream": True}, []
            async with http.stream("POST", f"{options.provider}/chat/completions", json=body) as response:
                async for line in response.aiter_lines():
                    if line.startswith("data: {") and (
                        text := json.loads(line[6:])["choices"][0]["delta"].get("content")
                    ):
                        pieces.append(text)
                        yield text
            await store(conversation_id, "assistant", "".join(pieces))

        yield reply


@asynccontextmanager
async def langchain(options):
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    chat, summarizer = (
        ChatOpenAI(model=name, base_url=options.provider, api_key="none") for name in ("chat", "summarizer")
    )
    # The same shares as threadkeep's: fold at 80% of the budget, and keep a fifth.
    trigger, keep = ("tokens", int(options.budget * 0.8)), ("tokens", options.budget // 5)
    async with AsyncSqliteSaver.from_conn_string(options.database) as saver:
        agent = create_agent(
            chat,
            middleware=[SummarizationMiddleware(summarizer, trigger=trigger, keep=keep)],
            checkpointer=saver,
        )

        async def reply(conversation_id, content):
            thread = {"configurable": {"thread_id": conversation_id}}
            async for chunk, origin in agent.astream(
                {"messages": [("user", content)]}, thread, stream_mode="messages"
            ):
                if origin["langgraph_node"] == "model" and chunk.content:
                    yield chunk.content

        yield reply


@asynccontextmanager
async def agents_sdk(options):
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("chat", AsyncOpenAI(base_url=options.provider, api_key="none"))
    agent = agents.Agent("assistant", model=model)
    config = agents.RunConfig(session_settings=agents.SessionSettings(limit=LAST_MESSAGES))
    session_of = cache(lambda conversation_id: agents.SQLiteSession(conversation_id, options.database))

    async def reply(conversation_id, content):
        run = agents.Runner.run_streamed(
            agent, content, session=session_of(conversation_id), run_config=config
        )
        async for event in run.stream_events():
            if event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                yield event.data.delta

    yield reply


@asynccontextmanager
async def llamaindex(options):
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import Memory
    from llama_index.llms.openai import OpenAI

    # Its client insists on a model name that it knows.
    model = OpenAI(model="gpt-4o-mini", api_base=options.provider, api_key="none")
    uri = f"sqlite+aiosqlite:///{options.database}"
    memory_of = cache(
        lambda id: Memory.from_defaults(
            id, token_limit=options.budget, token_flush_size=options.budget // 10, async_database_uri=uri
        )
    )

    async def reply(conversation_id, content):
        memory = memory_of(conversation_id)
        await memory.aput(ChatMessage(role="user", content=content))
        async for response in await model.astream_chat(await memory.aget()):
            if response.delta:
                yield response.delta
        await memory.aput(ChatMessage(role="assistant", content=response.message.content))

    yield reply


@asynccontextmanager
async def mem0(options):
    folder = Path(options.database).parent
    os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=str(folder))
    from mem0 import AsyncMemory
    from openai import AsyncOpenAI

    fake = {"api_key": "none", "openai_base_url": options.provider}
    vectors = {"path": str(folder / "vectors"), "on_disk": True, "embedding_model_dims": 64}
    memory = AsyncMemory.from_config(
        {
            "llm": {"provider": "openai", "config": fake | {"model": "summarizer"}},
            "embedder": {"provider": "openai", "config": fake | {"model": "embedder"}},
            "vector_store": {"provider": "qdrant", "config": vectors},
            "history_db_path": options.database,
        }
    )
    client = AsyncOpenAI(base_url=options.provider, api_key="none")
    # Mem0 keeps facts, and leaves the transcript to its caller.
    recent = defaultdict(lambda: deque(maxlen=LAST_MESSAGES_BESIDE_FACTS))

    async def reply(conversation_id, content):
        found = await memory.search(content, filters={"user_id": conversation_id})
        facts = "\n".join(["Memories:", *(each["memory"] for each in found["results"])])
        asked, pieces = {"role": "user", "content": content}, []
        messages = [{"role": "system", "content": facts}, *recent[conversation_id], asked]
        async for chunk in await client.chat.completions.create(model="chat", messages=messages, stream=True):
            if chunk.choices and (text := chunk.choices[0].delta.content):
                pieces.append(text)
                yield text
        exchange = [asked, {"role": "assistant", "content": "".join(pieces)}]
        recent[conversation_id] += exchange
        await memory.add(exchange, user_id=conversation_id)

    yield reply


BACKENDS = {
    "floor": floor,
    "LangChain": langchain,
    "Agents SDK": agents_sdk,
    "LlamaIndex": llamaindex,
    "Mem0": mem0,
}


def create_app(options):
    @asynccontextmanager
    async def lifespan(_):
        async with BACKENDS[options.backend](options) as reply:
            yield {"reply": reply}

    app = FastAPI(lifespan=lifespan)

    @app.get("/healthz")
    async def health():
        return {}

    @app.websocket("/api/conversations/{id}/ws")
    async def converse(socket: WebSocket, id: str):
        await socket.accept()
        await socket.send_json({"type": "ready"})
        with suppress(WebSocketDisconnect):
            async for frame in socket.iter_json():
                pieces = []
                async for text in socket.state.reply(id, frame["content"]):
                    pieces.append(text)
                    await socket.send_json({"type": "delta", "text": text})
                message = {"role": "assistant", "status": "complete", "content": "".join(pieces)}
                await socket.send_json({"type": "message", "message": message})

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("backend", choices=BACKENDS)
    parser.add_argument("--database")
    parser.add_argument("--provider")
    parser.add_argument("--budget", type=int)
    parser.add_argument("--port", type=int)
    given = parser.parse_args()
    uvicorn.run(create_app(given), port=given.port, log_level="warning", ws_per_message_deflate=False)
