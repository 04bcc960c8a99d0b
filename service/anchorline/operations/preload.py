"""The first import of a fork server, so that each of its processes starts with all it needs."""

import gc
import os
from importlib import import_module

# The server only imports, so collecting there would find nothing. Without the freeze, each
# process's first collection would copy every page that it shares.
gc.disable()
os.register_at_fork(before=gc.freeze, after_in_child=gc.enable)

import_module("anchorline.operations.handlers").find_handlers()
for name in (
    "anchorline.operations.bank_files",
    "anchorline.operations.raters",
    "psycopg",
    "sqlalchemy.dialects.postgresql.psycopg",
    "sqlalchemy.dialects.sqlite",
):
    import_module(name)
import_module("anchorline.files.text").to_utf8(b"person")  # chardet sets itself up on first use.
