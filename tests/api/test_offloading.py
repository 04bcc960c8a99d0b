"""Compressed files are parsed outside the API's process, with the same outcome."""

import gzip
import threading

import pytest

from tests.support.exports import MOODLE
from tests.support.service import ok, refused

ITEMS = "item,a,b\np1,0.9,-0.4\np2,1.2,0.3\n"
RATINGS = "person,rater,p1\na,x,1\na,y,1\nb,x,0\nb,y,1\nc,x,0\nc,y,0\n"
TOLD = "form=ab&D=1.7&model=2pl&scale=prose&blanks=ignore&dry_run=true"


@pytest.mark.parametrize(
    ("route", "file", "parser"),
    [
        (f"/v1/banks/import?id=new&{TOLD}", ITEMS, "bank_files.read_bank"),
        (f"{{}}/versions/import?{TOLD}", "item,a,b\np1,2,1\n", "bank_files.read_bank"),
        ("/v1/banks/draft?id=new&format=moodle&dry_run=true", MOODLE, "bank_files.draft_bank"),
        ("{}/rater-agreement", RATINGS, "raters.read_ratings"),
    ],
    ids=["bank", "version", "draft", "ratings"],
)
def test_a_file_is_parsed_in_another_process(http, bank, monkeypatch, route, file, parser):
    route, data = route.format(bank), gzip.compress(file.encode())
    expected = ok(http.post(route, content=data))
    monkeypatch.setattr(http.app.state.context, "offload_slots", threading.Semaphore(1))
    monkeypatch.delattr(f"anchorline.operations.{parser}")
    assert ok(http.post(route, files={"file": data})) == expected
    refused(http.post(route, content=data[:-9]), 422, "unreadable_file")


def test_a_reading_that_passes_the_time_limit_is_stopped(http, bank, monkeypatch):
    context = http.app.state.context
    monkeypatch.setattr(context, "offload_slots", threading.Semaphore(1))
    monkeypatch.setattr(
        context, "settings", context.settings.model_copy(update={"job_seconds": 1e-3})
    )
    answer = http.post(f"{bank}/rater-agreement", content=gzip.compress(RATINGS.encode()))
    refused(answer, 413, "out_of_time")
    assert context.offload_slots.acquire(blocking=False)
