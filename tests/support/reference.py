"""Real data with reference values, which is kept outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def reference_file(name):
    folder = Path(os.environ.get("ANCHORLINE_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / name).exists():
        pytest.skip(f"no reference data {name}: set ANCHORLINE_REFERENCE_DATA")
    return folder / name
