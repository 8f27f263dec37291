"""Kills the server at random moments, under clients that reconnect and resend, then checks what is stored."""

import tempfile
from pathlib import Path

from benchmarks import harness
from tests.support.crowd import crash_run
from tests.support.errands import SECRET
from tests.support.fake_provider import FakeProvider
from tests.support.server import ServerProcess, settings_for

if __name__ == "__main__":
    parser = harness.arguments(__doc__, postgres=True)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=10)
    parser.add_argument("--longest-life", type=float, default=3, help="seconds")
    options = parser.parse_args()
    with (
        harness.empty_database(options.postgres) as url,
        FakeProvider(window=2000, record=False) as fake,
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(settings_for(fake, url, lease_seconds=0.5), Path(folder, "log")) as server,
    ):
        statuses, errands = crash_run(server, fake, options.kills, options.clients, options.longest_life)
        assert fake.rejected == []
        files = [] if options.postgres else Path(url.removeprefix("sqlite:///")).parent.iterdir()
        assert not any(SECRET.search(each.read_text("latin-1")) for each in files)
    print(f"{options.kills} kills, {statuses.total()} messages acknowledged over sockets: {dict(statuses)}.")
    print(f"Beside them, over HTTP: {dict(errands)}.")
    print("None was lost or doubled, no reply stayed open, and every client's view equalled the database.")
    print("Nothing that was forgotten was stored, returned or sent to the provider again.")
