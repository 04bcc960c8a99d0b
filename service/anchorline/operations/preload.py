"""Imported once by a fork server, so that each of its processes starts with all that it needs."""

import gc

import psycopg  # noqa: F401
import sqlalchemy.dialects.postgresql.psycopg
import sqlalchemy.dialects.sqlite  # noqa: F401

from anchorline.operations import bank_files, raters  # noqa: F401
from anchorline.operations.handlers import find_handlers

find_handlers()
gc.freeze()  # Or each process's first collection would copy every page that it shares.
