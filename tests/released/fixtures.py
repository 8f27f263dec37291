"""The folders that `pin.py` made, one for each release."""

import gzip
import json
import re
import subprocess
from pathlib import Path

from sqlalchemy import make_url

from tests.support.postgres import find_programs

RELEASES = sorted(file.parent.name for file in Path(__file__).parent.glob("*/openapi.json"))


def read(release, name):
    file = Path(__file__).parent / release / name
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


def restore(release, database_url):
    """Makes an unused database as the release left it, and returns the record of what it holds."""
    url = make_url(database_url)
    if url.drivername == "sqlite":
        Path(url.database).write_bytes(read(release, "sqlite.db.gz"))
    else:
        psql = [find_programs() / "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1"]
        # An older psql does not know these two commands.
        dump = re.sub(rb"(?m)^\\(un)?restrict .*", b"", read(release, "postgresql.sql.gz"))
        dump = b"DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n" + dump
        subprocess.run([*psql, "--file=-", database_url], input=dump, stdout=subprocess.DEVNULL, check=True)
    return json.loads(read(release, f"{url.drivername}.json.gz"))
