"""Imported once by the fork server, so that each job's process starts with all that it needs."""

import gc

import psycopg  # noqa: F401
import sqlalchemy.dialects.postgresql.psycopg
import sqlalchemy.dialects.sqlite  # noqa: F401

import anchorline_workers.attempt  # noqa: F401
from anchorline.operations.handlers import find_handlers

find_handlers()
gc.freeze()  # Or each process's first collection would copy every page that it shares.
