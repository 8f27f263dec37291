import pytest

from tests.support.fake_provider import Reply
from threadkeep.client import Client

pytestmark = pytest.mark.sqlite_only


def test_a_listed_model_costs_no_reply_and_a_key_learns_its_rights(server, fake):
    with Client(server.url) as client:
        assert client.access().model_dump() == {"owner": "default", "key_id": None, "read_only": False}
        assert client.check_model().error is None
    assert fake.requests == []
    with Client(server.url, server.new_key("ann", read_only=True)) as client:
        assert (client.access().owner, client.access().read_only) == ("ann", True)


@pytest.mark.parametrize("works", [True, False])
def test_a_model_that_is_not_listed_is_tried_once_and_metered(serve, fake, works):
    fake.script(Reply() if works else Reply(status=404, error="The model does not exist."))
    with Client(serve(model="openai:unlisted").url) as client:
        found = client.check_model()
        assert (found.error and found.error.detail.reason) == (None if works else "unknown_model")
        if works:
            assert client.check_model() == found
        assert [total.calls for total in client.usage()] == [len(fake.requests)] == [1]
