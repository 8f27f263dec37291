"""Kills the server at random moments, under clients that reconnect and resend, then checks what is stored."""

import tempfile
from pathlib import Path

from benchmarks import harness
from tests.support.crowd import crash_run
from tests.support.server import ServerProcess, settings_for

if __name__ == "__main__":
    parser = harness.arguments(__doc__, postgres=True)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--clients", type=int, default=20)
    options = parser.parse_args()
    with (
        harness.empty_database(options.postgres) as url,
        harness.provider_process(words=20, delay=0.04) as provider,
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(settings_for(provider, url, lease_seconds=1), Path(folder, "log")) as server,
    ):
        statuses = crash_run(server, options.kills, options.clients, longest_life_seconds=6)
    print(
        f"{options.kills} kills, {statuses.total()} acknowledged messages. Their replies: {dict(statuses)}."
    )
    print("None was lost or doubled, no reply stayed open, and every client's view equalled the database.")
