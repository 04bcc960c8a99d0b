"""The commands and examples of the docs work as written. Each page takes several seconds."""

import os

import pytest

from tests.support.pages import ROOT, run_page

PAGES = ["README.md", "docs/tutorial.md", "docs/command-line.md", "docs/python.md"]


@pytest.fixture(autouse=True)
def no_configuration(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANCHORLINE_")]:
        if name != "ANCHORLINE_NO_SKIPS":
            monkeypatch.delenv(name)


@pytest.mark.parametrize("page", PAGES)
def test_examples_work(page, tmp_path):
    assert run_page(ROOT / page, tmp_path) > 0


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nanchorline no-such-command\n```\n",
        "```python\nprint('12 items')\n```\n\n```text\n13 items\n```\n",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(AssertionError):
        run_page(page, tmp_path)
