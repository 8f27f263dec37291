"""URLs pasted from projects that use the asynchronous drivers."""

from contextlib import closing

import pytest

from tests.support.server import ServerProcess, run_command, settings_for
from threadkeep.errors import ConfigurationError
from threadkeep.store.db.database import Database
from threadkeep.store.db.migrate import open_database

ASYNCPG_QUERY = (
    "ssl=prefer&prepared_statement_cache_size=0&statement_cache_size=0&command_timeout=9&timeout=9"
)


def pasted(url):
    if url.startswith("sqlite"):
        return url.replace("sqlite", "sqlite+aiosqlite", 1)
    return f"{url.replace('postgresql', 'postgresql+asyncpg', 1)}?{ASYNCPG_QUERY}"


@pytest.mark.no_tables
def test_copy_serve_and_doctor_take_a_pasted_url(fake, database_url, tmp_path):
    source = settings_for(fake, f"sqlite+aiosqlite:///{tmp_path / 'source.db'}")
    key = run_command(source, "keys", "create").stdout.strip()
    run_command(source, "copy", "--to", pasted(database_url)).check_returncode()
    with ServerProcess(settings_for(fake, pasted(database_url)), tmp_path / "log") as server:
        chat = server.new_chat(bearer=key)
        assert chat.turn("Hello.")["content"] == "Noted."
        server.restart(database_url=database_url)
        assert chat.texts() == ["Hello.", "Noted."]
    checked = run_command(settings_for(fake, pasted(database_url)), "doctor")
    assert "ok     database" in checked.stdout


@pytest.mark.parametrize(
    ("query", "mode"),
    [
        ("ssl=verify-full", "verify-full"),
        ("ssl=True", "require"),
        ("ssl=false", "disable"),
        ("sslmode=allow", "allow"),
    ],
)
def test_ssl_becomes_sslmode_and_the_rest_is_kept(query, mode):
    with closing(Database(f"postgresql+asyncpg://127.0.0.1/chat?{query}&application_name=x")) as database:
        assert database.url.query == {"sslmode": mode, "application_name": "x"}


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("ssl=require", "does not support SSL"),
        ("ssl=maybe", "sslmode.*maybe"),
        ("colour=red", "option.*colour"),
    ],
)
def test_a_parameter_that_cannot_be_honoured_is_named(postgres, query, cause):
    with pytest.raises(ConfigurationError, match=cause):
        open_database(f"{postgres.new_database().replace('postgresql', 'postgresql+asyncpg', 1)}?{query}")
