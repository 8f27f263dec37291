import io
import os
from pathlib import Path

import docx
import pytest
from sqlalchemy import text

from tests.support.exports import pdf_of
from tests.support.postgres import Postgres
from tests.support.server import ServerThread, error_code, settings_for, succeeded, wait_until
from tests.support.talk import chinese, english

sqlite_only = pytest.mark.sqlite_only
FACT = "My tortoise Archimedes hibernates in the cellar."


def with_old_fact(server, fact=FACT, **body):
    chat = server.new_chat(**body)
    chat.append([fact, "How nice.", *(english(n) for n in range(60))])
    return chat


def recalled(chat, question):
    return chat.call("/context", content=question)["recalled"]


def test_an_old_message_comes_back_word_for_word_but_not_for_small_talk(server):
    chat = with_old_fact(server)
    chat.call("/compact")
    receipt = chat.receipt(chat.turn("Where do my tortoises hibernate?")["seq"])
    assert {"conversation_id": chat.id, "seq": 1} in receipt["recalled"]
    assert f"user: {FACT}" in receipt["messages"][-1]["content"]
    assert [recalled(chat, talk) for talk in ("Thanks!", "ok, how are you?", "好的，謝謝")] == [[]] * 3
    chat.patch(settings={"recall": "off"})
    assert recalled(chat, "Where is the cellar?") == []


@pytest.mark.parametrize("asked_in", ["the edit", "another chat"])
def test_words_that_an_edit_retired_do_not_count_as_common(serve, asked_in):
    server, question = serve(recall="user"), "Where does the tortoise sleep?"
    chat, other = with_old_fact(server, user="ana"), server.new_chat(user="ana")
    chat.call("/compact")
    chat.append([f"The tortoise ate leaf {n}." for n in range(200)])
    succeeded(server.http.get("/api/conversations?q=tortoise"))

    if asked_in == "the edit":
        found = chat.receipt(chat.turn(question, replaces=63)["seq"])["recalled"]
    else:
        chat.turn("Thanks!", replaces=63)
        found = recalled(other, question)

    assert {"conversation_id": chat.id, "seq": 1} in found


@sqlite_only
def test_a_remark_recalls_only_its_best_matches(server):
    chat = server.new_chat()
    chat.append(
        [*(f"Archimedes the tortoise ate leaf {n}." for n in range(12)), *(english(n) for n in range(60))]
    )
    chat.call("/compact")
    assert len(recalled(chat, "Archimedes is a fine tortoise.")) == 6
    assert len(recalled(chat, "What did Archimedes the tortoise eat?")) >= 12


THIRD = ["你大學時參加過哪些競賽？", "我參加過機器人足球賽，負責視覺辨識，拿到全國第二名。"]


@pytest.mark.parametrize(
    "question",
    ["我之前說的機器人競賽是第幾名？", "我之前说的机器人竞赛是第几名？"],
    ids=["traditional", "simplified"],
)
def test_the_third_of_two_hundred_exchanges_is_found_after_an_import_and_a_restart(server, question):
    exchanges = [THIRD if n == 2 else [f"請談談第{n}個專案。", chinese(n, padding=1)] for n in range(200)]
    [chat] = server.imported(
        "\n".join(f"[考官]：{asked}\n[學生]：{answer}" for asked, answer in exchanges).encode("big5")
    )
    unfolded = chat.call("/context", content=question)
    assert unfolded["summary_version"] == 0
    for receipt in (unfolded, chat.receipt(chat.turn(question)["seq"])):
        assert all(line in receipt["messages"][-1]["content"] for line in THIRD)
    chat.call("/compact")
    server.restart()
    assert all(line in chat.prompt_for(question) for line in THIRD)


def test_recall_by_user_reaches_their_conversations_and_no_others(serve):
    server = serve(recall="user")
    ana, ben = server.new_key("ana"), server.new_key("ben")
    source = with_old_fact(server, bearer=ana, user="u1")
    question = "Where does the tortoise hibernate?"
    with_old_fact(server, bearer=ana)
    for body in ({"bearer": ben, "user": "u1"}, {"bearer": ana, "user": "u2"}, {"bearer": ana}):
        assert recalled(server.new_chat(**body), question) == []
    fork = type(source)(server, source.call("/fork", seq=0)["id"], ana)
    assert recalled(fork, question) == []

    for remove in (lambda chat: chat.delete("/messages/1"), lambda chat: chat.delete()):
        source.delete()
        source, asking = with_old_fact(server, bearer=ana, user="u1"), server.new_chat(bearer=ana, user="u1")
        assert FACT in str(asking.receipt(asking.turn(question)["seq"])["messages"])
        remove(source)
        assert asking.receipt(2)["erased"]
        assert FACT not in asking.prompt_for(question)
    assert server.faults() == []


def test_search_finds_titles_and_text_in_either_script(server):
    chats = [server.new_chat(title="100% wool"), server.new_chat(title="a"), server.new_chat(title="b")]
    chats[1].turn("We were running late.")
    chats[2].turn("我負責資料庫遷移。")
    for query, index in (("0% W", 0), ("RUNS late", 1), ("资料库", 2)):
        assert [
            each["id"] for each in server.http.get("/api/conversations", params={"q": query}).json()["data"]
        ] == [chats[index].id]


def embedded(database):
    with database.transaction(write=False) as connection:
        return connection.scalar(text("SELECT count(*) FROM vectors"))


def test_embeddings_are_made_in_the_background_and_erased_with_their_message(serve, database, fake):
    server = serve(embeddings="openai:embedder")
    chat = with_old_fact(server)
    wait_until(lambda: embedded(database) == 62)
    assert FACT in chat.prompt_for("Where does the tortoise hibernate?")
    chat.delete("/messages/1")
    assert embedded(database) == 61
    assert "embedding" in {row["purpose"] for row in server.http.get("/api/usage").json()["data"]}


@sqlite_only
def test_a_text_too_long_for_the_embedder_is_cut_and_holds_up_no_other(serve, database, fake):
    fake.longest_embedded = 100
    serve(embeddings="openai:embedder").new_chat().append(["🐢" * 300, FACT])
    wait_until(lambda: embedded(database) >= 2)
    assert any(each.startswith("🐢🐢") for each in fake.embedded)
    assert FACT in fake.embedded
    fake.rejected.clear()


@sqlite_only
def test_a_turn_does_not_fail_for_lack_of_embeddings(serve, fake, monkeypatch):
    monkeypatch.setattr(fake, "embed", lambda *_: [])
    chat = with_old_fact(serve(embeddings="openai:embedder"))
    reply = chat.turn("Where does the tortoise hibernate?")
    assert FACT in str(chat.receipt(reply["seq"])["messages"])


@sqlite_only
def test_a_question_is_embedded_without_the_speakers_names(serve, database, fake):
    chat = serve(embeddings="openai:embedder").new_chat()
    names = ["Dr. Ana Reis", "林薇"]
    chat.append([{"role": "user", "name": names[n % 2], "content": english(n)} for n in range(60)])
    chat.call("/compact")
    wait_until(lambda: embedded(database) == 60)
    for question, sent in {
        "Is ANA's banana in Anatolia, Ana?": "Is  banana in Anatolia, ?",
        "昨天林薇买了什么车？": "昨天买了什么车？",
    }.items():
        recalled(chat, question)
        assert fake.embedded[-1] == sent


@sqlite_only
def test_a_faint_likeness_adds_to_a_match_in_words_but_recalls_nothing_alone(
    serve, database, fake, monkeypatch
):
    def embed(model, texts):
        # Each text has a direction of its own. A question leans a little towards the fact.
        vectors = [[0.0] * 64 for _ in texts]
        for vector, each in zip(vectors, texts, strict=True):
            if each.endswith("?"):
                vector[0], vector[-1] = 1 if "reptile" in each else 0.2, 1
            else:
                vector[said.index(each)] = 1
        return vectors

    said = [FACT, *(english(n) for n in range(20)), "I bought a kayak.", *(english(n) for n in range(20, 60))]
    monkeypatch.setattr(fake, "embed", embed)
    chat = serve(embeddings="openai:embedder").new_chat()
    chat.append(said)
    chat.call("/compact")
    wait_until(lambda: embedded(database) == 62)
    assert 1 in {each["seq"] for each in recalled(chat, "Where is the reptile?")}
    assert {1, 22} <= {each["seq"] for each in recalled(chat, "Where is the kayak?")}
    assert recalled(chat, "Where is the zeppelin?") == []


def test_pgvector_is_used_where_it_is_installed(need, fake):
    postgres = Postgres(Path(need(os.environ.get("PGVECTOR_BIN"), "PostgreSQL with pgvector (PGVECTOR_BIN)")))
    postgres.start()
    try:
        with ServerThread(
            settings_for(fake, postgres.new_database(), embeddings="openai:embedder")
        ) as server:
            database, chat = server.service.database, with_old_fact(server)
            wait_until(lambda: embedded(database) == 62)
            with_it = recalled(chat, "Where does the tortoise hibernate?")
            with database.transaction(write=True) as connection:
                connection.execute(text("DROP EXTENSION vector"))
            assert with_it == recalled(chat, "Where does the tortoise hibernate?") != []
    finally:
        postgres.remove()


def word_file():
    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph("Education: a diploma in pastry.")
    document.add_page_break()
    document.add_table(1, 1).cell(0, 0).text = "Certified welder since 2011."
    document.save(saved)
    return saved.getvalue()


PAGES = ("Education: a diploma in pastry.", "Certified welder since 2011.")


@pytest.mark.parametrize("name", ["cv.pdf", "cv.docx", "cv.txt"])
def test_a_document_is_recalled_with_its_page_until_it_is_deleted(chat, name):
    content = {"cv.pdf": pdf_of(*PAGES), "cv.docx": word_file(), "cv.txt": "\f".join(PAGES).encode("utf-16")}[
        name
    ]
    document = chat.upload(f"C:\\Users\\me\\{name}", content).json()
    assert (document["name"], document["pages"], chat.read("/documents")["data"]) == (name, 2, [document])
    assert PAGES[0] in chat.prompt_for()
    assert chat.patch(f"/documents/{document['id']}", pinned=False).is_success
    receipt = chat.receipt(chat.turn("Since when am I a welder?")["seq"])
    assert (receipt["recalled"][0]["document_id"], receipt["recalled"][0]["page"]) == (document["id"], 2)
    assert chat.delete(f"/documents/{document['id']}").status_code == 204
    assert chat.receipt(2)["erased"]
    assert PAGES[1] not in chat.prompt_for("Since when am I a welder?")


def test_the_end_of_a_long_document_is_found(chat):
    assert chat.upload("long.txt", "\f".join([*map(english, range(700)), FACT])).json()["passages"] == 701
    assert recalled(chat, "Where does the tortoise hibernate?")[0]["page"] == 701


@sqlite_only
def test_a_read_only_key_calls_no_embedding_model(serve, fake):
    server = serve(embeddings="openai:embedder")
    chat = with_old_fact(server, bearer=server.new_key())
    assert recalled(type(chat)(server, chat.id, server.new_key(read_only=True)), "Which cellar?")
    assert "Which cellar?" not in fake.embedded


@sqlite_only
def test_a_document_that_cannot_be_read_is_refused_with_the_reason(chat):
    for content, reason in (
        (pdf_of(""), "scanned"),
        (pdf_of("a", password="x"), "encrypted"),
        (pdf_of("a")[:200], "damaged"),
        (b"", "damaged"),
    ):
        assert reason in chat.upload("cv.pdf", content).json()["error"]["message"]
    assert error_code(chat.upload("cv.txt", " ")) == "invalid_request"
    assert chat.read("/documents")["data"] == []


@sqlite_only
def test_resuming_tells_the_model_of_the_break_and_asking_adds_nothing(chat, fake):
    chat.append([{"role": "user", "content": "See you.", "created_at": "2020-01-01T00:00:00Z"}])
    chat.call("/summaries", base_version=0, add=[{"kind": "question", "text": "Which shift?"}])
    resume = chat.read("/resume")
    assert (resume["idle_seconds"] > 10**8, resume["open_questions"][0]["text"], fake.requests) == (
        True,
        "Which shift?",
        [],
    )
    answer = chat.call("/ask", content="Score it.", passages=["The rubric."], instructions="Be strict.")
    assert answer["receipt"]["messages"] == fake.requests[0].messages
    assert all(
        part in str(fake.requests[0].messages) for part in ("after a break of", "The rubric.", "Be strict.")
    )
    assert chat.texts() == ["See you."]
