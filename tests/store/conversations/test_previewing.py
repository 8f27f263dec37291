from tests.support.talk import english
from threadkeep.client import Client


def test_a_preview_changes_nothing_and_counts_what_the_erasure_then_takes(serve):
    server = serve(max_recent_messages=4)
    chat = server.new_chat(user="ana", settings={"profile": "on"})
    chat.turn("I am allergic to sesame.")
    for n in range(6):
        chat.turn(english(n, padding=0), instructions="Be brief.")
        chat.settled()
    server.http.post("/api/profile/refresh?user=ana")
    other = server.new_chat(user="ana", settings={"recall": "user"})
    other.turn("Who sent 100 parcels?")

    def stored():
        return chat.messages(), chat.request("GET", "/summaries").json(), chat.read()

    with Client(server.url) as client:
        previews = {}
        for seq in (14, 3, 1):
            chat.settled()
            before, known = stored(), len(client.profile("ana").statements)
            previews[seq] = preview = client.preview_erasure(chat.id, seq)
            assert stored() == before
            client.erase(chat.id, seq)
            (event,) = [
                each.details
                for each in client.events(chat.id).data
                if each.action == "erase" and each.details["seq"] == seq
            ]
            counts = {"versions_removed": preview.summary_versions, "receipts_erased": preview.receipts}
            assert event == {"seq": seq} | counts
            assert known - len(client.profile("ana").statements) == preview.profile_statements
            assert preview.title == (chat.read()["title"] != before[2]["title"])
        assert (previews[14].summary_versions, previews[14].refolds) == (0, False)
        assert previews[3].summary_versions > 1 and previews[3].receipts > 1 and previews[3].refolds
        assert "100 parcels" in previews[3].statements[0].text
        assert (previews[1].profile_statements, previews[1].title) == (1, True)
        assert client.preview_erasure(chat.id, 1).messages == []
