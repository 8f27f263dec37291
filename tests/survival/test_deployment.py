"""Redis, the nginx file and the Dockerfile's health check, as an operator sets them up."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import redis

from tests.support.cluster import Nginx, Redis
from tests.support.postgres import free_port
from tests.support.server import ServerProcess, settings_for, wait_until

pytestmark = pytest.mark.sqlite_only


def test_redis_databases_share_no_channel_and_a_wrong_password_is_named(
    need, serve, fake, database_url, tmp_path
):
    need(shutil.which("redis-server"), "redis-server")
    with Redis("--requirepass", "right") as cache:
        right, wrong = (cache.url.replace("//", f"//:{each}@") for each in ("right", "mistyped"))
        for number in (0, 3):
            serve(redis_url=f"{right}/{number}")
        with redis.from_url(right) as client:
            wait_until(lambda: len(client.pubsub_channels()) == 2, "a channel of stops for each")
        with ServerProcess(settings_for(fake, database_url, redis_url=wrong), log := tmp_path / "log"):
            wait_until(lambda: "redis_refused_the_credentials" in log.read_text())
    assert "unreachable" not in log.read_text() and "mistyped" not in log.read_text()


def test_nginx_logs_no_search(need, server, tmp_path):
    need(shutil.which("nginx"), "nginx")
    server.stop()
    with Nginx([server], tmp_path) as front:
        assert front.http.get("/api/search?q=zorblatt").status_code == 502
    assert "zorblatt" not in front.log_path.read_text()


def test_the_images_health_check_passes_by_a_proxy(server):
    [line] = [each for each in (Path(__file__).parents[2] / "Dockerfile").open() if "HEALTHCHECK" in each]
    _, *arguments = json.loads(line.removeprefix("HEALTHCHECK CMD").replace("8000", str(server.port)))
    environment = os.environ | {
        "http_proxy": f"http://127.0.0.1:{free_port()}",
        "no_proxy": "",
        "NO_PROXY": "",
    }

    def check():
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True).returncode

    assert check() == 0
    server.service.runner.is_stopping = True
    assert check() == 1
