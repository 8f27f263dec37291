import gc
import os
import shutil
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.browser import browser, chromium, page  # noqa: F401
from tests.support.fake_provider import FakeProvider
from tests.support.postgres import Postgres, find_programs
from tests.support.server import ServerThread, settings_for
from threadkeep.logs import configure_logs
from threadkeep.store.db.migrate import open_database

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    # Slow folders first, so that no worker is left with one at the end.
    slowest = ["service", "survival", "store", "web", "api", "providers"]
    items.sort(key=lambda item: [name not in item.nodeid.split("/") for name in slowest])
    # With so many libraries loaded, the collector is slow.
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("THREADKEEP_") or name.endswith("_API_KEY"):
                patch.delenv(name)
        configure_logs("warning")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def need():
    """Skips a test whose program is not installed. In CI it fails instead, so that nothing goes unrun."""

    def check(found, name):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return found

    return check


@pytest.fixture(scope="session")
def postgres(need):
    server = Postgres(need(find_programs(), "PostgreSQL"))
    server.start()
    yield server
    server.remove()


def pytest_generate_tests(metafunc):
    if "database_url" in metafunc.fixturenames:
        only_sqlite = metafunc.definition.get_closest_marker("sqlite_only")
        metafunc.parametrize(
            "database_url", ["sqlite"] if only_sqlite else ["sqlite", "postgresql"], indirect=True
        )


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("migrated") / "threadkeep.db"
    open_database(f"sqlite:///{path}").close()
    return path


@pytest.fixture(scope="session")
def migrated_postgres(postgres):
    open_database(url := postgres.new_database()).close()
    return url


@pytest.fixture
def database_url(request, tmp_path):
    """A database of each kind in turn, with no rows. Copying its tables costs far less than migrating."""
    is_migrated = not request.node.get_closest_marker("no_tables")
    if request.param == "sqlite":
        if is_migrated:
            shutil.copy(request.getfixturevalue("migrated_file"), tmp_path)
        return f"sqlite:///{tmp_path / 'threadkeep.db'}"
    postgres = request.getfixturevalue("postgres")
    url = postgres.new_database(request.getfixturevalue("migrated_postgres") if is_migrated else None)
    request.addfinalizer(lambda: postgres.drop_database(url))
    return url


@pytest.fixture
def database(database_url):
    with closing(open_database(database_url)) as opened:
        yield opened


@pytest.fixture
def fake():
    """A strict provider. Unless a test clears `rejected`, no request may have been refused by it."""
    with FakeProvider(window=2000) as provider:
        yield provider
        assert provider.rejected == []


@pytest.fixture
def serve(fake, database_url):
    """`serve(**settings)` starts a server on the fake provider, on each kind of database in turn."""
    with ExitStack() as stack:
        yield lambda **overrides: stack.enter_context(
            ServerThread(settings_for(fake, database_url, **overrides))
        )


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def chat(server):
    return server.new_chat()
