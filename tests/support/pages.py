"""Runs the examples of a page of the docs, as a reader would in an empty folder.

`sh` and `python` blocks run in order. A `text` block right after one is its output: each line must
appear, apart from generated ids and numbers with several decimals; `…` stands for anything.
"""

import re
import subprocess
import sys
from contextlib import ExitStack, chdir, redirect_stdout
from io import StringIO
from pathlib import Path

from anchorline.client.embedded import serving

ROOT = Path(__file__).parents[2]
DOCUMENTED_URL = re.compile(r"http://(127\.0\.0\.1|localhost):8000")

_BLOCK = re.compile(r"^```(sh|bash|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
# Installing, and running the suite itself, are checked elsewhere.
_NOT_RUN = re.compile(
    r"^(git clone|cd anchorline|make (test|bench|lint|check)|docker |python3? -m venv|"
    r"(\.|source) \S*activate|\S*pip install).*",
    re.M,
)
_SERVE = re.compile(r"^anchorline serve\b.*", re.M)
_VARYING = re.compile(r"-?\d+\.\d{2,}|\b[a-z]{2,3}_[0-9A-Za-z]{8,}")


def run_page(page: Path, folder: Path) -> int:
    """Returns the number of blocks that ran."""
    blocks = _BLOCK.findall(page.read_text("utf-8"))
    with chdir(folder), ExitStack() as stack:
        reader = _Reader(stack)
        for language, code, expected in blocks:
            _check(expected, reader.python(code) if language == "python" else reader.shell(code))
    return len(blocks)


class _Reader:
    def __init__(self, stack):
        self.stack, self.url, self.names = stack, None, {}

    def python(self, code):
        with redirect_stdout(StringIO()) as output:
            exec(self._addressed(code), self.names)
        return output.getvalue()

    def shell(self, code):
        code = _NOT_RUN.sub("", code).replace(".venv/bin/", "")
        first, *rest = _SERVE.split(
            re.sub(r"^make (demo|serve)", r"anchorline \1", code, flags=re.M)
        )
        output = self._bash(first)
        for part in rest:
            self.url = self.stack.enter_context(serving(Path("anchorline-data"))).url
            output += self._bash(part)
        return output

    def _bash(self, code):
        # Exported variables carry over to the next block. Curl fails on an HTTP error.
        script = (
            'PATH="$0:$PATH"; curl() { command curl --fail-with-body "$@"; }\n'
            f"touch .exports; . ./.exports\n{self._addressed(code)}\nexport -p > .exports"
        )
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script, str(Path(sys.executable).parent)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}"
        return done.stdout

    def _addressed(self, code):
        assert self.url or not DOCUMENTED_URL.search(code), "the page has not started the service"
        return DOCUMENTED_URL.sub(self.url or "", code)


def _plain(text):
    return " ".join(re.sub("─+", "─", _VARYING.sub("#", text)).split())


def _check(expected, output):
    for line in expected.splitlines():
        pattern = ".*".join(re.escape(part.strip()) for part in _plain(line).split("…"))
        assert re.search(pattern, _plain(output)), f"{line!r} is not in:\n{output}"
