"""The docs' samples, the examples and the deployment files are run or checked."""

import http.server
import re
import runpy
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.fake_provider import Call, Reply
from tests.support.reporting import quoting_the_last_line
from tests.support.talk import english

pytestmark = pytest.mark.sqlite_only
ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def run_example(name, *arguments):
    return subprocess.check_output([sys.executable, ROOT / "examples" / name, *arguments], text=True)


def test_the_python_samples_run(server, fake, capsys, monkeypatch):
    def respond(request):
        is_callers_schema = request.schema and "findings" not in request.schema["properties"]
        return '{"reason": "Long use.", "score": 4}' if is_callers_schema else quoting_the_last_line(request)

    fake.respond_with(respond)
    monkeypatch.chdir(ROOT)
    samples = [
        code for path in PAGES for code in re.findall(r"```python\n(.*?)```", path.read_text(), re.DOTALL)
    ]
    assert len(samples) >= 5
    for code in samples:
        exec(code.replace("http://127.0.0.1:8000", server.url), {})
        assert capsys.readouterr().out, code


def anchors_in(page):
    headings = re.findall(r"(?m)^#+ (.+)", re.sub(r"(?s)```.*?```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for path in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            assert not anchor or anchor in anchors_in(target), (path.name, file, anchor)


def test_the_architecture_names_real_files():
    paths = re.findall(r"`(?!server/)(\w+/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / "server/threadkeep" / path).exists()] == []


def test_the_references_are_what_the_code_generates():
    for file, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert file.read_text() == text, "Run scripts/reference.py"


def test_the_interview_example_does_the_whole_job(server, fake, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    fake.respond_with(lambda request: quoting_the_last_line(request) if request.schema else "Why?")
    output = run_example("interview.py", server.url)
    turns = [request.texts[0] for request in fake.requests if not request.schema]
    assert [(text.count("900 requests a second"), "<blind_spots>\n- A title" in text) for text in turns] == [
        (1, True)
    ] * 3
    assert "Back in Ana Silva · Backend engineer. Open: Why?" in output
    assert "- PostgreSQL (4 of 5)" in output
    assert "The hardest part was keeping" in (tmp_path / "scorecard.html").read_text()


def test_the_agent_example_uses_both_kinds_of_tool(serve, fake):
    def respond(request):
        results = [each["content"] for each in request.messages if each["role"] == "tool"]
        if not results:
            return Reply(calls=[Call("search_memory", {"query": "trip"})])
        if stays := re.findall(r"from ([\d-]{10}) to ([\d-]{10})", results[-1]):
            return Reply(calls=[Call("nights_between", {"arrival": a, "departure": b}) for a, b in stays])
        return f"{sum(map(int, results))} nights."

    fake.window = 8000
    fake.respond_with(respond)
    output = run_example("agent.py", serve(context_window=fake.window).url)
    assert re.search(r"server ran search_memory.*script ran nights_between.*'21 nights.'", output, re.DOTALL)


def test_the_audit_example_quotes_sources_and_checks_the_hash(server, chat):
    chat.append([english(n) for n in range(30)])
    chat.call("/summaries", base_version=chat.call("/compact")["version"], add=[{"text": "Made up."}])
    chat.turn("Hello.")
    output = run_example("audit.py", chat.id, server.url)
    assert re.search(
        r"FLAGGED: 'Made up.'.*supported: .*#1 user: 'Amara.*matches its hash", output, re.DOTALL
    )


def test_the_browser_example_chats_with_a_ticket(server, page):
    chat = server.new_chat(bearer=server.new_key())
    files = partial(http.server.SimpleHTTPRequestHandler, directory=ROOT / "examples")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        place = f"server={server.url}&id={chat.id}&ticket={chat.call('/tickets')['ticket']}"
        page.goto(f"http://127.0.0.1:{site.server_port}/browser.html#{place}")
        page.get_by_label("Message").fill("<b>Hi")
        page.keyboard.press("Enter")
        expect(page.locator("#log")).to_have_text("user: <b>Hi\nassistant: Noted.")
        site.shutdown()


def test_the_compose_file_is_valid(need, tmp_path):
    compose = need(shutil.which("docker-compose"), "docker-compose")
    shutil.copy(ROOT / "deploy/compose.yaml", tmp_path)
    (tmp_path / ".env").write_text("POSTGRES_PASSWORD=example\n")
    services = subprocess.check_output([compose, "config", "--services"], cwd=tmp_path, text=True).split()
    assert sorted(services) == ["postgres", "proxy", "server1", "server2", "valkey"]
