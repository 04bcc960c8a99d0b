"""Fixtures for tests that must hold on both databases."""

import pytest

from anchorline.settings import sqlite_url
from tests.support.servers import Postgres


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return sqlite_url(tmp_path / "a folder" / "test.db")
    return request.getfixturevalue("postgres").new_database()
