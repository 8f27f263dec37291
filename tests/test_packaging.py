"""The project works outside its checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import threadkeep
from tests.support.server import ColdServerProcess, environment_for, settings_for

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")


@pytest.fixture(scope="module")
def installed(need, tmp_path_factory):
    """The command, from a wheel with no extras."""
    need(UV.exists(), "uv")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every start compiles every library.
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([UV, "build", "--quiet", "--out-dir", folder, ROOT], check=True)
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    pinned = ["--python", folder / "venv", "--constraint", ROOT / "constraints.txt"]
    subprocess.run([UV, "pip", "install", "--quiet", *pinned, *folder.glob("*.whl")], check=True)
    return folder / "venv/bin/threadkeep"


def test_a_wheel_migrates_chats_and_serves_the_page(installed, fake, tmp_path):
    class Installed(ColdServerProcess):
        def command_line(self):
            return [installed, "serve", "--port", str(self.port)]

    with Installed(settings_for(fake, f"sqlite:///{tmp_path}/db"), tmp_path / "log") as server:
        chat = server.new_chat(template="interview", variables={"position": "Baker"})
        assert chat.turn("Hello")["content"] == "Noted."
        assert all(server.http.get(path).is_success for path in ("/", "/assets/vendor/view.js", "/docs"))
    subprocess.run(
        [installed, "audit", chat.id, "--out", tmp_path / "a.html"],
        env=environment_for(server.settings),
        check=True,
    )


def test_without_the_local_extra_the_default_model_says_what_to_do(installed, tmp_path):
    environment = environment_for({"database_url": f"sqlite:///{tmp_path}/db"})
    refused = subprocess.run(
        [installed, "serve", "--port", "0"], env=environment, capture_output=True, text=True
    )
    assert refused.returncode == 1
    assert all(advice in refused.stderr.splitlines()[-1] for advice in ("local", "THREADKEEP_MODEL"))


def test_the_context_functions_are_exported_lazily():
    names = "messages_to_text trim_context build_context summarize_messages compress_summary prepare_context"
    assert all(callable(getattr(threadkeep, name)) for name in names.split())
    code = "import sys, threadkeep; print(*sys.modules)"
    assert not {"fastapi", "sqlalchemy", "pydantic"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
