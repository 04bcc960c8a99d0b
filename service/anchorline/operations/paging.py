"""Lists in pages, by a cursor, so that rows added meanwhile are neither skipped nor repeated."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import ConfigDict, Field
from sqlalchemy import ColumnElement, Connection, Integer, RowMapping, Select

from anchorline.errors import Invalid
from anchorline.schema import Document


class Paging(Document):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    after: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,64}$")] | None = None
    """The `next` of the previous page."""


class Page[T](Document):
    """Give `next` as `after` for the following page. On the last page it is null."""

    model_config = ConfigDict(use_attribute_docstrings=False)  # Pydantic cannot, for a generic.

    items: list[T]
    next: str | None


def read_page[T](
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[Any],
    paging: Paging,
    build: Callable[[RowMapping], T],
    descending: bool = True,
) -> Page[T]:
    """One page of a query, in the order of a unique column that it selects."""
    if paging.after is not None:
        after = _number(paging.after) if isinstance(key.type, Integer) else paging.after
        query = query.where(key < after if descending else key > after)
    query = query.order_by(key.desc() if descending else key).limit(paging.limit + 1)
    rows = connection.execute(query).mappings().all()
    shown = rows[: paging.limit]
    more = len(rows) > len(shown)
    return Page(items=[build(row) for row in shown], next=str(shown[-1][key]) if more else None)


def _number(cursor: str) -> int:
    if not cursor.isdecimal() or int(cursor) >= 2**31:
        raise Invalid("invalid_cursor", "'after' must be the 'next' of the previous page.")
    return int(cursor)
