"""The histories that real clients send. `tests/store/test_any_history.py` mixes such rewrites at random."""

from base64 import b64encode

import pytest

from tests.support.fake_provider import Reply
from tests.support.pictures import picture
from tests.support.server import Chat, succeeded
from tests.support.tooling import WEATHER, calling, roles
from threadkeep.errors import UnavailableError
from threadkeep.store.conversations import staging
from threadkeep.store.db import steps

sqlite_only = pytest.mark.sqlite_only
RED = picture("red")


class Client:
    """Texts take turns from the user's on, unless they are given as messages."""

    def __init__(self, server, name=None, headers=None, **body):
        self.server, self.body = server, {"model": "chat"} | body
        self.headers = ({"X-Conversation-Id": name} if name else {}) | (headers or {})

    def post(self, *texts):
        messages = [
            each if isinstance(each, dict) else {"role": ("user", "assistant")[n % 2], "content": each}
            for n, each in enumerate(texts)
        ]
        body = self.body | {"messages": messages}
        return self.server.http.post("/v1/chat/completions", json=body, headers=self.headers)

    def send(self, *texts):
        answer = self.post(*texts)
        self.chat = Chat(self.server, answer.headers.get("x-conversation-id"))
        message = succeeded(answer)["choices"][0]["message"]
        return message if message.get("tool_calls") else message["content"]

    def talk(self, *questions):
        history = []
        for text in questions:
            history += [text, self.send(*history, text)]
        return history


def conversations(server):
    return server.http.get("/api/conversations").json()["data"]


def last_prompt(fake):
    return str(fake.requests[-1].messages)


@pytest.fixture(autouse=True)
def counting(fake):
    fake.respond_with(lambda _: f"Answer {len(fake.requests)}.")


@sqlite_only
def test_aiders_changing_map_moving_files_and_reminder_make_one_conversation(server, fake):
    examples = ["Change get_factorial() to use math.factorial", "Here is the edit, as a block to apply."]
    examples += ["I switched to a new code base. Please don't consider the above files.", "Ok."]
    for session in range(2):
        client, done, current, ids = Client(server), [], [], set()
        for turn, (version, edits) in enumerate([(0, True), (1, False), (2, True), (2, False), (2, False)]):
            repo = [f"Here are summaries of some files, ranked for turn {turn}.", "Ok, I won't edit those."]
            files = [
                f"I have added these files: app.py of project {session}, version {version}",
                "Ok, noted.",
            ]
            asked = f"Task {turn} of project {session}"
            reminded = f"{asked}\n\n# Rules: every edit must use the block format."
            current += [asked, client.send(*examples, *repo, *done, *files, *current, reminded)]
            assert all(text in last_prompt(fake) for text in (files[0], repo[0], asked))
            ids.add(client.chat.id)
            if edits:
                done, current = [*done, *current, "I updated the files.", "Ok."], []
        stored = "\n".join(each["content"] for each in client.chat.messages(retired=True))
        assert len(ids) == 1 and len(conversations(server)) == session + 1
        assert [stored.count(f"Task {turn} of") for turn in range(5)] == [1] * 5
        assert stored.count("version 2") == 1 and f"project {1 - session}" not in stored
    assert server.faults() == []


@sqlite_only
def test_aiders_commit_messages_and_summaries_are_not_stored(server):
    for task in (
        "You are an expert software engineer that generates concise, one-line Git commit messages. Go on.",
        "*Briefly* summarize this partial conversation about programming.\nGo on.",
    ):
        assert Client(server).send({"role": "system", "content": task}, {"role": "user", "content": "Text"})
    assert conversations(server) == []


@sqlite_only
def test_strangers_with_the_same_newest_exchange_are_never_joined(server, fake):
    asked, answer = "When are you open?", "We are open from nine to five on weekdays, and until noon. " * 2
    fake.respond_with(lambda _: answer)
    ids = set()
    for name in ("Ana", "Ben"):
        (client := Client(server)).send(f"I am {name}.", "Ok.", asked)
        ids.add(client.chat.id)
    client.send("I am Ben, and it is later now.", "Ok.", asked, answer, "Who am I?")
    assert client.chat.id not in ids and "Ana" not in last_prompt(fake)


@sqlite_only
def test_open_webuis_first_message_its_branches_and_its_chores(server, fake):
    client = Client(server, "7d3c", {"X-Whole-History": "1"})
    first = client.talk("One", "Two", "My PIN is 4821", "Four")
    client.send("### Task:\nGenerate a title.\n<chat_history>\nUSER: One\n</chat_history>")
    second = client.talk("Uno", "Dos")
    assert client.chat.texts() == second
    assert ["Uno", client.send("Uno")] == client.chat.texts()
    succeeded(client.chat.delete("/messages/5"))
    assert [*first[:4], "", *first[5:], "Five", client.send(*first, "Five")] == client.chat.texts()
    assert "4821" not in last_prompt(fake) and len(conversations(server)) == 1

    # Without the header, only a lone first exchange, or a greeting before it, shows that it is redone.
    client = Client(server, "plain")
    client.send("One")
    again = ["One", client.send("One")]
    edited = client.talk("Uno", "Dos", "Tres", "Cuatro", "Cinco")
    assert client.chat.texts() == again + edited
    assert [*again, *edited, "Seis", client.send(*edited[:2], "Seis")] == client.chat.texts()
    client, greeting = Client(server, "greeted"), {"role": "assistant", "content": "Welcome."}
    for text in ("One", "Uno"):
        reply = client.send(greeting, {"role": "user", "content": text})
        assert client.chat.texts() == ["Welcome.", text, reply]
    assert server.faults() == []


@sqlite_only
def test_what_is_left_out_is_not_retired_and_an_erased_last_message_is_refused(server, fake):
    client = Client(server, "long")
    history = client.talk("One", "Two", "Three", "Four")
    summary = {"role": "user", "content": "We counted to four."}
    history += [
        "We counted to four.",
        "Five",
        client.send(*history[:2], summary, {"role": "user", "content": "Five"}),
    ]
    assert [each["content"] for each in client.chat.messages(retired=True)] == history

    client = Client(server, "erased")
    history = client.talk("One", "My PIN is 4821")
    succeeded(client.chat.delete("/messages/3"))
    assert [client.post(*history[:3]).status_code for _ in range(2)] == [400, 400]
    succeeded(client.chat.delete("/messages/4"))
    assert "send it again" in client.post(*history[:2], "Two").json()["error"]["message"]
    kept = [*history[:2], "Two", client.send(*history[:2], "Two")]
    kept += ["Three", client.send(*kept, "Three")]
    assert list(filter(None, client.chat.texts())) == kept and "4821" not in last_prompt(fake)


def test_a_reply_is_continued_and_stored_once(server, fake):
    client, begun = Client(server), "The ferry leaves at nine, and the crossing to the island takes"
    fake.script(
        Reply(begun, finish_reason="length"),
        Reply(status=401),
        Reply("the crossing to the island takes an hour."),
    )
    assert client.send("When?") == begun
    chat = client.chat
    assert client.post("When?", begun).status_code >= 400 and chat.texts() == ["When?", begun]
    assert client.send("When?", begun) == " an hour."
    [*_, reply] = chat.messages()
    assert chat.texts() == ["When?", f"{begun} an hour."]
    assert chat.receipt(reply["seq"])["messages"] == fake.requests[-1].messages
    assert last_prompt(fake).count(begun) == 1

    history = [*chat.texts(), "As JSON?"]
    fake.script(Reply('{"hours": 1}'))
    assert client.send(*history, "{") == '"hours": 1}'
    client.send(*history, '"hours": 1}', "Thanks.")
    assert chat.texts()[:5] == [*history, '{"hours": 1}', "Thanks."] and len(conversations(server)) == 1
    [copy] = server.imported(chat.request("GET", "/export").content)
    assert copy.receipt(reply["seq"])["messages"] == chat.receipt(reply["seq"])["messages"]
    succeeded(chat.delete(f"/messages/{reply['seq']}"))
    assert b"ferry" not in chat.request("GET", "/export").content

    fake.script(Reply("Dear Ana,"))
    assert Client(server, store=False).send("Write to Ana.", "Dear") == " Ana,"
    client.send("Go on and on.", "word " * 3000)
    assert client.chat.texts()[1].startswith("word " * 3000) and server.faults() == []


def test_a_note_between_a_call_and_its_results_is_kept(server, fake):
    client = Client(server, "trip", tools=[{"type": "function", "function": WEATHER}])
    fake.script(calling("Oslo"))
    call = client.send("Weather?")
    client.chat.call("/messages", messages=[{"role": "system", "content": "Use Celsius."}])
    result = {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "Cold."}
    reply = client.send("Weather?", call, result)
    assert "Use Celsius." in last_prompt(fake) and fake.requests[-1].messages[-1]["role"] == "tool"
    client.send("Weather?", call, result, reply, "Thanks.")
    assert roles(live := client.chat.messages()) == "user assistant tool system assistant user assistant"
    assert live[3]["pinned"] and server.faults() == []


def test_another_user_makes_a_group_that_neither_reads_nor_feeds_the_first(serve, fake):
    server = serve(profile="on", recall="user")
    ana, ben, alone = (
        Client(server, "room", user="ana"),
        Client(server, "room", user="ben"),
        Client(server, user="ana"),
    )
    alone.send("I am a nurse, and my locker is number 4417.")
    hers = ana.talk("Hello, all.")
    assert "nurse" in last_prompt(fake)
    his = ben.talk("I am allergic to walnuts. Which locker is mine?")
    assert "nurse" not in last_prompt(fake) and "Hello, all." in last_prompt(fake)
    assert succeeded(server.http.patch(ana.chat.path, json={"settings": {}}))["settings"]["group"]
    later = ["Which locker is mine?", ana.send(*hers, "Which locker is mine?")]
    assert "nurse" not in last_prompt(fake)
    later += ["I keep bees.", ben.send(*his, "I keep bees.")]
    assert ana.chat.texts() == hers + his + later
    alone.send("Am I allergic to walnuts? Do I keep bees?")
    assert "I am allergic" not in last_prompt(fake) and "I keep bees." not in last_prompt(fake)
    assert "walnuts" not in server.http.get("/api/profile?user=ana").text and server.faults() == []


def test_a_history_too_long_for_one_transaction_is_stored_whole_or_not_at_all(server, fake, monkeypatch):
    monkeypatch.setattr(steps, "STEP_ROWS", 4)
    seen, insert = [], staging._insert

    def watching(connection, *arguments):
        seen.append([each["last_seq"] for each in conversations(server)])
        if len(seen) == 2:
            raise UnavailableError("The disk is full.")
        insert(connection, *arguments)

    monkeypatch.setattr(staging, "_insert", watching)
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{b64encode(RED).decode()}"}}
    history = [{"role": "user", "content": [part]}, *(f"Line {n}." for n in range(10))]
    client = Client(server, "long")
    assert client.post(*history).status_code == 503 and conversations(server) == []
    history.append(client.send(*history))
    history += [f"More {n}." for n in range(7)]
    history.append(client.send(*history))
    assert seen == [[]] * 5 + [[12]] * 2
    [first, *others] = client.chat.messages(retired=True)
    assert [each["content"] for each in others] == history[1:] and client.chat.read()["key"] == "long"
    assert client.chat.request("GET", f"/images/{first['images'][0]}").content == RED
    assert server.faults() == []
