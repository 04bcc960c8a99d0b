from tests.support.databases import database_url, postgres  # noqa: F401
