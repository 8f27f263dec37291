import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from tests.support.fake_provider import Reply
from threadkeep.client import Client

sqlite_only = pytest.mark.sqlite_only
TAMPERINGS = {
    "UPDATE messages SET content = 'Other' WHERE seq = 23": "message 23 is not",
    "UPDATE messages SET content = 'Other' WHERE seq = 24": "message 24 is not",
    "UPDATE messages SET retired = true WHERE seq = 24": "message 24 was retired",
    "DELETE FROM messages WHERE seq = 24": "message 24 is missing",
    "UPDATE statements SET text = 'Other'": r"statement s_\w+ is not",
    "UPDATE statements SET sources = '[9]'": r"statement s_\w+ is not",
    "UPDATE statements SET sources = '\"x\"'": "summaries cannot be read",
    "DELETE FROM statements": r"statement s_\w+ of summary version 1 is missing",
    "DELETE FROM intervals WHERE added_in = 2": "summary version 2 is not",
    "UPDATE summaries SET through_seq = through_seq + 1 WHERE version = 1": "summary version 1 is not",
    "UPDATE conversations SET summary_through_seq = 24": "covers other messages",
    "UPDATE receipts SET sha256 = NULL WHERE seq = 4": "receipt of message 4 is not",
    "UPDATE receipts SET plan = '{}' WHERE seq = 4": "receipt of message 4 is not",
    "DELETE FROM receipts WHERE seq = 6": "receipt of message 6 is missing",
    "UPDATE revisions SET system = 'Other'": "receipt of message 2 no longer rebuilds",
    "DELETE FROM revisions": "system prompt and settings are missing",
}


def test_each_change_behind_the_servers_back_is_named(server, folded, database):
    from threadkeep.store.audit.verifying import Verdict, verify_conversation

    assert server.faults() == []
    for statement, expected in TAMPERINGS.items():
        with database.transaction(write=True) as connection, connection.begin_nested() as undo:
            connection.execute(text(statement))
            verify_conversation(connection, folded.id, verdict := Verdict())
            undo.rollback()
        assert re.search(expected, "\n".join(verdict.faults)), statement


@sqlite_only
def test_the_command_exits_1_and_names_the_place(server, folded, database, tmp_path):
    folded.delete("/messages/23")
    passed = server.command("verify")
    assert (passed.returncode, "12 receipts (1 erased" in passed.stdout) == (0, True)
    with database.transaction(write=True) as connection:
        connection.execute(text("UPDATE messages SET content = 'Other' WHERE seq = 5"))
    failed = server.command("verify", folded.id)
    assert (failed.returncode, f"{folded.id}: message 5 is not" in failed.stdout) == (1, True)
    audited = server.command("audit", folded.id, "--out", tmp_path / "audit.html")
    assert "failed its checks" in audited.stderr
    assert "message 5 is not" in (tmp_path / "audit.html").read_text()


def test_the_report_is_served_and_tells_peoples_changes_as_they_were(server, folded):
    def edit(**change):
        return folded.call("/summaries", base_version=folded.summary()["version"], **change)

    edit(add=[{"text": "Never call before noon."}])
    edit(add=[{"text": "The vault is in Quillfeather.", "sources": [23]}])
    edit(restore=1, keep_corrections=True)
    with Client(server.url) as client:
        report = client.audit_report(folded.id)
        assert "Flagged statements (0)" in report and "Written by people (2)" in report
        assert (
            "unsupported" not in report
            and "restore by" not in report
            and not re.search(r"\bs_\w{10}", report)
        )
        assert 'added: <q dir="auto">Never call before noon.</q>; removed: none' in report
        client.erase(folded.id, 23)
        report = client.audit_report(folded.id)
        assert "Quillfeather" not in report and "added: a statement that was since erased" in report
    assert folded.request("GET", "/audit").headers["content-disposition"].startswith("attachment")


@sqlite_only
def test_the_report_puts_flagged_statements_first_and_shows_markup_as_text(
    server, folded, fake, page, tmp_path
):
    markup = "<img src=x onerror=\"document.title='run'\"><b>Crate 7</b> is late."
    folded.patch(title="</title><script>document.title='run'</script>")
    folded.append([markup, "Noted.", *["So.", "Yes."] * 4])
    fake.script(Reply(f"add fact: {markup}\nadd fact: Crate 99 is late."), model="summarizer")
    folded.call("/compact")
    assert server.command("audit", folded.id, "--out", tmp_path / "audit.html").returncode == 0

    page.goto((tmp_path / "audit.html").as_uri())
    expect(page.locator(".statement").first).to_contain_text("Crate 99 is late.")
    expect(page.locator("details").first).to_contain_text("Notes that failed their check: 1")
    expect(page.locator(".statement").first.locator("blockquote")).to_contain_text(markup)
    expect(page.locator("summary", has_text="Version")).to_have_count(folded.summary()["version"])
    expect(page.get_by_role("img", name="Prompt tokens")).to_be_visible()
    assert (page.locator("img, script").count(), page.title().startswith("Audit of </title>")) == (0, True)
