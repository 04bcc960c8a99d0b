import os
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from anchorline.cli import main
from anchorline.store.blobs import PART_BYTES, get_blob, put_blob
from anchorline.store.database import Database
from anchorline.store.tables import all_tables
from tests.support.flow import sitting, small_study
from tests.support.service import local_service, ok, post_study, run_jobs, submit


def command(database_url, *arguments):
    settings = {"ANCHORLINE_DATABASE_URL": database_url}
    return CliRunner().invoke(main, list(map(str, arguments)), env=settings)


def contents(database_url):
    with closing(Database(database_url)) as database, database.read() as connection:
        return {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in all_tables().sorted_tables
        }


def test_a_backup_of_a_running_service_restores_whole(database_url, postgres, tmp_path):
    large, file = os.urandom(PART_BYTES + 1), tmp_path / "backup"
    with local_service(tmp_path, database_url=database_url) as http:
        dataset = post_study(http, small_study(), "bank")
        job = submit(http, "bank", dataset)
        run_jobs(http)
        ok(http.post(f"/v1/calibrations/{job}/publish"))
        waiting = submit(http, "bank", dataset)
        with http.app.state.context.write() as transaction:
            put_blob(transaction.connection, job, "large", large)
        score = ok(http.post("/v1/banks/bank/scores", json=sitting(small_study())))
        assert command(database_url, "backup", file).exit_code == 0
    assert file.stat().st_mode & 0o077 == 0
    assert "exists already" in command(database_url, "backup", file).output
    assert "holds banks" in command(database_url, "restore", file).output

    for target in (f"sqlite:///{tmp_path}/restored.db", postgres.new_database()):
        assert command(target, "restore", file).exit_code == 0
        assert contents(target) == contents(database_url)
        with local_service(tmp_path, database_url=target) as http:
            assert ok(http.post("/v1/banks/bank/scores", json=sitting(small_study()))) == score
            ok(http.put("/v1/banks/bank/active", json={"version": 1}))
            run_jobs(http)
            assert ok(http.get(f"/v1/calibrations/{waiting}"))["status"] == "succeeded"
            with http.app.state.context.read() as connection:
                assert get_blob(connection, job, "large") == large


@pytest.mark.parametrize("keep", [0, 0.01, 0.5])
def test_a_damaged_backup_is_refused(tmp_path, keep):
    source, file = f"sqlite:///{tmp_path}/source.db", tmp_path / "backup"
    command(source, "migrate")
    command(source, "backup", file)
    os.truncate(file, int(keep * file.stat().st_size))
    assert "not a whole" in command(f"sqlite:///{tmp_path}/new.db", "restore", file).output
    assert not (tmp_path / "new.db").exists()
