from tests.support.server import Chat, error_code


def test_a_rewind_takes_the_summary_back_with_it(server, folded):
    latest = folded.summary()
    first = folded.read("/summaries/1")
    epoch = folded.call("/rewind", seq=first["through_seq"] + 2)["epoch"]
    assert (folded.summary()["reason"], folded.summary()["statements"]) == ("rewind", first["statements"])
    assert error_code(folded.post("/rewind", seq=0, epoch=epoch - 1)) == "conflict"
    assert not folded.post(
        "/summaries", base_version=latest["version"] + 1, restore=latest["version"]
    ).is_success
    assert len(folded.messages()) == first["through_seq"] + 2 < len(folded.messages(retired=True)) == 24
    assert "111 parcels" not in folded.prompt_for("Who sent parcels to Tainan?")
    assert server.http.get("/api/conversations?q=111").json()["data"] == []
    assert folded.turn("Again.")["seq"] == 26


def test_regenerating_answers_the_same_prompt(folded, fake):
    asked = folded.receipt(24)["messages"]
    folded.call("/rewind", seq=23)
    assert folded.receipt(folded.turn()["seq"])["messages"][-1]["content"].endswith(
        asked[-1]["content"][-30:]
    )


def test_a_fork_stands_alone(server, folded):
    folded.patch("/messages/1", pinned=True)
    folded.upload("cv.txt", "Certified welder since 2011.")
    fork = Chat(server, folded.call("/fork", seq=16)["id"])
    messages = folded.messages()[:16]
    assert (fork.read()["forked_from"], fork.read()["system"], fork.messages()) == (
        folded.id,
        "You are a clerk.",
        messages,
    )
    assert 0 < fork.summary()["through_seq"] <= 16
    assert error_code(fork.request("GET", "/messages/2/receipt")) == "not_found"
    folded.delete()
    assert "Certified welder" in str(fork.receipt(fork.turn("Am I a certified welder?")["seq"])["messages"])
    assert server.faults() == []
