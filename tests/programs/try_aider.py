"""aider, in a git repository whose files it changes."""

import json
import re

import pytest

pytestmark = pytest.mark.sqlite_only
QUIET = ["--no-analytics", "--no-check-update", "--no-show-release-notes", "--no-show-model-warnings"]
TASKS = [
    "Task 1: make greet return 1",
    "Task 2: what does greet do?",
    "Task 3: make greet return 3",
    "Task 4: is it finished?",
]


def source(number):
    return f"def greet():\n    return {number}\n"


def as_a_coder(request):
    if "commit message" in request.texts[0]:
        return "fix: Change what greet returns"
    number, words = re.findall(r"Task (\d): (\w+)", request.texts[-1])[-1]
    if words != "make":
        return f"In answer to question {number}: it returns a number, and nothing is left to do."
    if "SEARCH/REPLACE" in request.texts[0]:
        old = source({"1": 0, "3": 1}[number])
        return f"app.py\n```python\n<<<<<<< SEARCH\n{old}=======\n{source(number)}>>>>>>> REPLACE\n```\n"
    return f"app.py\n```python\n{source(number)}```\n"


@pytest.mark.parametrize("options", [[], ["--edit-format", "diff"]], ids=["whole", "diff"])
def test_aiders_four_turns_are_one_conversation(program, server, fake, stored, options):
    aider = program(
        "aider-chat",
        OPENAI_API_BASE=f"{server.url}/v1",
        OPENAI_API_KEY="any",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
    )
    # With no list of prices in its cache, it would download one.
    (caches := aider.home / ".aider/caches").mkdir(parents=True)
    (caches / "model_prices_and_context_window.json").write_text(json.dumps({"none": {}}))
    (aider.home / ".gitconfig").write_text("[user]\nname = Ana\nemail = ana@example.com\n")
    (project := aider.home / "project").mkdir()
    (project / "app.py").write_text(source(0))
    (project / "main.py").write_text("from app import greet\n\n\ndef main():\n    print(greet())\n")
    (project / ".gitignore").write_text(".aider*\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        aider.run("git", *command, cwd=project)
    fake.respond_with(as_a_coder)

    arguments = ["--model", "openai/chat", *options, *QUIET, "app.py"]
    output = aider.run("aider", *arguments, input="\n".join(TASKS) + "\n", cwd=project)

    assert (project / "app.py").read_text() == source(3), output
    assert aider.run("git", "log", "--format=%s", cwd=project).count("Change what greet returns") == 2
    (chat,) = stored()
    everything = "\n".join(each["content"] for each in chat.messages(retired=True))
    assert [everything.count(task) for task in TASKS] == [1] * 4
    assert source(3) in "\n".join(fake.requests[-1].texts)
