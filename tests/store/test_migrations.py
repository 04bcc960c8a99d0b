import sys
from contextlib import closing
from subprocess import PIPE, Popen

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect

from anchorline.errors import Conflict, Invalid
from anchorline.store.database import Database
from anchorline.store.migrate import migrate
from anchorline.store.tables import all_tables


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as opened:
        yield opened


def test_the_migrations_build_the_tables_of_the_models(database):
    migrate(database)
    migrate(database)
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), all_tables()) == []
        for table in all_tables().sorted_tables:
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_migration_that_fails_leaves_nothing(database, monkeypatch):
    monkeypatch.setattr("alembic.op.bulk_insert", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        migrate(database)
    assert inspect(database.engine).get_table_names() == []


def test_the_database_of_a_later_release_is_left_alone(database):
    migrate(database)
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="later release"):
        migrate(database)


@pytest.mark.parametrize("url", ["nonsense", "mysql://user:secret@host/name", "sqlite://"])
def test_a_url_that_cannot_work_is_refused_without_being_shown(url):
    with pytest.raises(Invalid) as refusal:
        Database(url)
    assert "secret" not in str(refusal.value)


def test_processes_that_migrate_at_once_take_turns(database, database_url):
    script = (
        "import sys; from anchorline.store.migrate import Database, migrate;"
        "database = Database(sys.argv[1]); print(flush=True); input(); migrate(database)"
    )
    command = [sys.executable, "-c", script, database_url]
    processes = [Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM revision").scalar() == 1
