import json
import os

import pytest
from click.testing import CliRunner

from anchorline.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `anchorline` in an empty folder with nothing configured, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    for name in ("URL", "KEY", "DATA_DIR", "ADMIN_KEY"):
        monkeypatch.delenv(f"ANCHORLINE_{name}", raising=False)

    def invoke(*arguments, code=0):
        done = CliRunner().invoke(main, list(map(os.fspath, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in arguments else done

    return invoke
