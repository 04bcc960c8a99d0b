"""Every release must open the databases of the earlier ones whole, and score as they did."""

import gzip
import json
from contextlib import closing
from importlib.metadata import version

import pytest

from anchorline.store.backup import restore
from anchorline.store.database import Database
from tests.store.released import RELEASES
from tests.support.service import bearer, local_service, ok, run_jobs


def assert_holds(now, then):
    """All that was there still is. A release may add fields."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert_holds(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (pytest.approx(then, abs=1e-9) if isinstance(then, float) else then)


def test_this_release_has_left_its_database():
    assert (RELEASES / f"{version('anchorline')}.db.gz").exists()


@pytest.mark.parametrize("file", sorted(RELEASES.glob("*.db.gz")), ids=lambda file: file.name)
@pytest.mark.parametrize("way", ["in place", "restored to PostgreSQL"])
def test_a_released_database_opens_whole_and_scores_identically(file, way, tmp_path, request):
    then = json.loads(gzip.decompress(file.with_suffix("").with_suffix(".json.gz").read_bytes()))
    (tmp_path / "anchorline.db").write_bytes(gzip.decompress(file.read_bytes()))
    url = None
    if way != "in place":
        url = request.getfixturevalue("postgres").new_database()
        with closing(Database(url)) as database:
            restore(database, tmp_path / "anchorline.db")

    with local_service(tmp_path, database_url=url) as http:
        for path, document in then["documents"].items():
            assert_holds(ok(http.get(f"/v1/{path}")), document)
        for path, table in then["tables"].items():
            assert http.get(f"/v1/{path}").text == table
        for asked, answer in then["scores"]:
            scored = http.post(
                "/v1/banks/mixed/scores", json=asked, headers=bearer(then["score_key"])
            )
            assert_holds(ok(scored), answer)
        for job in then["succeeded"]:
            http.get(f"/v1/calibrations/{job}/report").raise_for_status()
        run_jobs(http)
        assert ok(http.get(f"/v1/calibrations/{then['queued']}"))["status"] == "succeeded"
