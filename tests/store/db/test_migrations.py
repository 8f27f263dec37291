import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from threadkeep.errors import ConfigurationError
from threadkeep.store.db.database import Database
from threadkeep.store.db.migrate import open_database
from threadkeep.store.db.schema import metadata


@pytest.mark.no_tables
def test_migrations_make_the_tables_that_the_code_declares(database):
    def declared(name, kind, _):
        return kind != "table" or name in metadata.tables

    with database.transaction(write=False) as connection:
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        assert compare_metadata(context, metadata) == []


def test_a_schema_from_a_later_release_is_refused(database, database_url):
    with database.transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConfigurationError, match=r"9999.*Upgrade threadkeep"):
        open_database(database_url)


@pytest.mark.no_tables
def test_another_programs_tables_are_refused(database_url):
    foreign = Database(database_url)
    with foreign.transaction(write=True) as connection:
        connection.exec_driver_sql("CREATE TABLE conversations (topic TEXT)")
    foreign.close()
    with pytest.raises(ConfigurationError, match="did not make"):
        open_database(database_url)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.db").write_text("These are my notes, not a database. " * 10)
    with pytest.raises(ConfigurationError, match=r"notes\.db.*not a database"):
        open_database(f"sqlite:///{tmp_path / 'notes.db'}")
