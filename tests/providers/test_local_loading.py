"""Finding, downloading and converting a local model, mostly with a tiny one of random weights."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from threadkeep.errors import ConfigurationError
from threadkeep.providers.local import LocalProvider

pytest.importorskip("onnx", reason="the `local` extra is not installed")

import numpy as np
from safetensors.numpy import save_file

from threadkeep.providers.local.chat_format import ChatFormat
from threadkeep.providers.local.files import CONFIG, fetch, read_json

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = """
import asyncio, sys
from threadkeep.providers.base import ChatRequest
from threadkeep.providers.local import LocalProvider

async def chat():
    provider = LocalProvider()
    request = ChatRequest(sys.argv[1], [{"role": "user", "content": "Hi"}], 3, 100, 0, temperature=0)
    try:
        print([event async for event in provider.stream(request)])
    finally:
        await provider.aclose()

asyncio.run(chat())
"""


@pytest.fixture
def folder(tmp_path):
    """The default model's tokenizer, with one small layer and an output head of its own."""
    ChatFormat(MODEL)
    source, folder = fetch(MODEL, [CONFIG]), tmp_path / "tiny"
    folder.mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(source / name, folder / name)
    edit(folder / "config.json", hidden_size=32, num_hidden_layers=1, tie_word_embeddings=False)
    edit(folder / "config.json", num_attention_heads=2, num_key_value_heads=2)
    layer = "model.layers.0"
    shapes = {
        **dict.fromkeys(["model.embed_tokens", "lm_head"], (49152, 32)),
        **dict.fromkeys(["model.norm", f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm"], 32),
        **{f"{layer}.self_attn.{part}_proj": (32, 32) for part in "qkvo"},
        **{f"{layer}.mlp.{part}_proj": (32, 32) for part in ("gate", "up", "down")},
    }
    random = np.random.default_rng(0)
    weights = {f"{name}.weight": random.normal(size=size).astype(np.float16) for name, size in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def start(tmp_path):
    """Starts a process that chats once, with empty caches of its own."""
    processes = []

    def start(model, *, prelude="", **variables):
        home = tmp_path / "home"
        caches = {
            "HOME": home,
            "XDG_CACHE_HOME": home / "cache",
            "HF_HOME": home,
            "HF_HUB_CACHE": home / "hub",
        }
        inherited = {name: value for name, value in os.environ.items() if name != "HF_TOKEN"}
        process = subprocess.Popen(
            [sys.executable, "-c", prelude + CHAT, str(model)],
            env=inherited | {name: str(path) for name, path in caches.items()} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        with process:
            process.kill()


class Hub(BaseHTTPRequestHandler):
    """Serves one folder as the model `acme/tiny`."""

    def do_GET(self):
        self.server.requests.append(self.path)
        folder, commit = self.server.folder, "a" * 40
        file = folder / self.path.removeprefix("/acme/tiny/resolve/main/")
        status, body = 404, b""
        if self.path == "/api/models/acme/tiny":
            files = [{"rfilename": path.name} for path in folder.iterdir()]
            status, body = 200, json.dumps({"id": "acme/tiny", "sha": commit, "siblings": files}).encode()
        elif file.parent == folder:
            status, body = 200, file.read_bytes()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", commit)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        if self.command == "HEAD":
            return
        if file.name == "model.safetensors" and self.server.stalls:
            self.server.stalled.set()
            self.rfile.read()
        else:
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def hub(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.requests, server.stalls, server.stalled = folder, [], False, threading.Event()
        server.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_DOWNLOAD_TIMEOUT": "600",
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def edit(path, **changes):
    path.write_text(json.dumps(read_json(path) | changes))


def output(process):
    return process.communicate(timeout=90)[0]


def test_an_interrupted_download_is_finished_later_and_then_needs_no_network(start, hub):
    hub.stalls = True
    # A test run that was started in the background has SIGINT ignored, and passes that on.
    heed_sigint = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    interrupted = start("acme/tiny", prelude=heed_sigint, **hub.variables)
    assert hub.stalled.wait(90)
    interrupted.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in output(interrupted)

    hub.stalls = False
    assert "Finished" in output(start("acme/tiny", **hub.variables))
    hub.requests.clear()
    assert "Finished" in output(start("acme/tiny", **hub.variables))
    assert hub.requests == []


def test_an_unknown_name_is_told_apart_from_a_failed_download(start, hub):
    assert "no such model on Hugging Face" in output(start("acme/typo", **hub.variables))
    assert "check the name, the connection" in output(start("acme/tiny", **hub.variables, HF_HUB_OFFLINE="1"))


def test_after_a_killed_conversion_two_processes_convert_once(start, folder, tmp_path):
    killed = start(folder, prelude="import os; os.fsync = lambda _: os._exit(9)")
    assert killed.wait(90) == 9
    assert list(tmp_path.rglob("*.partial"))

    outputs = [output(process) for process in [start(folder), start(folder)]]
    assert all("Finished" in text for text in outputs)
    assert sum("converting_model" in text for text in outputs) == 1
    assert not list(tmp_path.rglob("*.partial"))


def test_without_the_extra_the_error_says_what_to_install_or_set(start):
    absent = ["numpy", "onnx", "onnxruntime", "tokenizers", "huggingface_hub", "safetensors", "filelock"]
    text = output(start(MODEL, prelude=f"import sys; sys.modules.update(dict.fromkeys({absent}))"))
    last_line = text.splitlines()[-1]
    assert last_line.startswith("threadkeep.errors.ConfigurationError")
    assert 'pip install ".[local]"' in last_line
    assert "THREADKEEP_MODEL=" in last_line


async def test_describing_needs_no_weights(folder):
    (folder / "model.safetensors").unlink()
    async with aclosing(LocalProvider()) as provider:
        info = await provider.describe(str(folder))
        assert (info.window, info.tokenizer) == (8192, f"hf:{folder / 'tokenizer.json'}")
        assert (await provider.describe(MODEL)).window == 1536
        with pytest.raises(ConfigurationError, match=r"model\.safetensors"):
            await provider.prepare(str(folder))


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("config.json", {"model_type": "gpt2"}, "gpt2 architecture"),
        ("config.json", {"rope_scaling": {"rope_type": "llama3"}}, "scaled positions"),
        ("config.json", {"attention_bias": True}, "biases"),
        ("tokenizer_config.json", {"chat_template": None}, "no chat template"),
    ],
)
async def test_an_unsupported_model_is_refused_with_the_cause(folder, file, changes, cause):
    edit(folder / file, **changes)
    async with aclosing(LocalProvider()) as provider:
        with pytest.raises(ConfigurationError, match=f"{cause}.*THREADKEEP_MODEL"):
            await provider.prepare(str(folder))
