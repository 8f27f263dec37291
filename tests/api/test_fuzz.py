import json

import jsonschema
import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.generation import GenerationMode

from tests.support.fake_provider import Reply
from tests.support.talk import english

texts = st.text(st.characters(), max_size=20)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
fields = st.sampled_from(["key", "content", "seq", "metadata", "instructions", "passages", "other"])
shaped = st.builds(
    lambda kind, rest: json.dumps({"type": kind, **rest}),
    st.sampled_from(["send", "cancel", "delta"]) | values,
    st.dictionaries(fields, values, max_size=3),
)
frames = shaped | st.text() | st.binary() | values.map(json.dumps) | st.just("[" * 100_000)


def fuzz(server, operation):
    # A real id, or nearly every request would end at "not found".
    chat = server.new_chat()
    chat.turn("Hello.")

    @settings(max_examples=6)
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]))
    def try_one(case):
        if "id" in (case.path_parameters or {}):
            case.path_parameters["id"] = chat.id
        assert case.call(base_url=server.url).status_code != 500, case.as_curl_command()

    try_one()


def test_no_generated_request_gets_a_500(server):
    schema = schemathesis.openapi.from_dict(server.http.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 30
    for operation in operations:
        fuzz(server, operation)
    assert server.faults() == []


def test_no_frame_closes_the_socket(chat):
    with chat.socket() as socket:

        @settings(max_examples=120)
        @given(frames)
        def try_one(frame):
            socket.connection.send(frame)
            socket.send("ping")
            socket.until("pong")

        try_one()
    assert {frame["code"] for frame in socket.frames if frame["type"] == "error"} <= {
        *("invalid_request", "not_found", "conflict", "rate_limited")
    }


@pytest.mark.sqlite_only
def test_the_served_schema_describes_every_frame(server, chat, fake):
    schema = server.http.get("/frames.json").json()
    jsonschema.Draft202012Validator.check_schema(schema)

    def validator(name):
        return jsonschema.Draft202012Validator({"$defs": schema["$defs"], "$ref": f"#/$defs/{name}"})

    chat.append([english(n) for n in range(30)])
    fake.script(Reply(reasoning="Hm."))
    with chat.socket() as socket:
        for kind, more in (("ping", {}), ("send", {"content": " "}), ("send", {"content": "Hi", "key": "a"})):
            validator("ClientFrame").validate({"type": kind, **more})
            socket.send(kind, **more)
        socket.until_final(32)
        chat.call("/compact")
        chat.delete("/messages/1")
        socket.until("reset")
    for frame in socket.frames:
        validator("ServerFrame").validate(frame)
    assert {frame["type"] for frame in socket.frames} == set(
        schema["$defs"]["ServerFrame"]["discriminator"]["mapping"]
    )
    assert not validator("ServerFrame").is_valid({"type": "delta", "seq": 1})
    assert not validator("ClientFrame").is_valid({"type": "send", "contnet": "Hi"})
