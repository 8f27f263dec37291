import pytest

from tests.support.fake_provider import Reply

pytestmark = pytest.mark.sqlite_only
OLD = ["One", "Two", "Three", "Four"]


def type_in(chat, *lines):
    ended = chat.server.command("chat", chat.id, "--url", chat.server.url, input="\n".join(lines))
    assert ended.returncode == 0, ended.stderr
    return ended


@pytest.mark.parametrize(
    ("lines", "texts", "told"),
    [
        (["/edit New"], ["One", "Two", "New", "Noted."], "/undo takes this back"),
        (["/regenerate"], ["One", "Two", "Three", "Noted."], "/undo takes this back"),
        (["/edit New", "/undo"], OLD, "Undone"),
        (["/regenerate", "More", "/undo"], [*OLD[:3], "Noted.", "More", "Noted."], "/undo again"),
        (["/regenerate", "More", "/undo", "/undo"], OLD, "Undone"),
        (["/edit"], OLD, "Write the new text"),
        (["/edit " + "word " * 3000, "/undo"], OLD, "tokens"),
    ],
)
def test_commands_edit_regenerate_and_undo(chat, lines, texts, told):
    chat.append(OLD)
    assert told in type_in(chat, *lines).stderr
    assert chat.texts() == texts


def test_a_failed_regeneration_puts_the_old_reply_back(chat, fake):
    chat.append(OLD)
    fake.script(Reply(status=401))
    ended = type_in(chat, "/regenerate")
    assert "(failed: " in ended.stderr and "the old one is back" in ended.stderr
    assert (chat.texts(), ended.stdout.split()[-2:]) == (OLD, ["Four", "Four"])


def test_other_lines_with_a_slash_are_messages(chat):
    plain = ["/etc/hosts", "/editor", "/undo that, please", "// a comment"]
    assert "has said nothing" in type_in(chat, "/regenerate", *plain, "//undo", "///edit x").stderr
    assert chat.texts()[::2] == [*plain, "/undo", "//edit x"]
