"""Large values, kept in the database so that workers share no disk with the API."""

import io

from sqlalchemy import Connection, delete, insert, select

from anchorline.store.tables.core import blobs

PART_BYTES = 4 * 2**20


def put_blob(connection: Connection, owner: str, name: str, data: bytes) -> None:
    for part, start in enumerate(range(0, len(data), PART_BYTES)):
        piece = data[start : start + PART_BYTES]
        connection.execute(
            insert(blobs), {"owner": owner, "name": name, "part": part, "data": piece}
        )


def get_blob(connection: Connection, owner: str, name: str) -> bytes | None:
    query = select(blobs.c.data).filter_by(owner=owner, name=name).order_by(blobs.c.part)
    whole = io.BytesIO()
    whole.writelines(connection.scalars(query.execution_options(yield_per=1)))
    return whole.getvalue() or None


def delete_blob(connection: Connection, owner: str, name: str) -> None:
    connection.execute(delete(blobs).filter_by(owner=owner, name=name))
