"""The tables. Every module of this package adds its own to `columns.metadata`."""

import importlib
import pkgutil

from sqlalchemy import MetaData

from anchorline.store.columns import metadata


def all_tables() -> MetaData:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return metadata
