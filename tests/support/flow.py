"""The product's main job over HTTP, for every way of running the service."""

from functools import cache

import numpy as np

from anchorline.simulation import studies
from tests.support.service import finished, ok, post_study, submit


@cache
def small_study():
    return studies.national(7, 1500, items=32, blocks=8)


@cache
def slow_study():
    """Takes long enough for a test to catch its job running."""
    return studies.national(8, 30_000, items=160, blocks=8)


def sitting(study, row=0):
    """The score request of one simulated person."""
    cells = study.frame.row(row, named=True)
    answers = {item.id: cells[item.id] for item in study.bank.items if cells[item.id] is not None}
    return {"booklet": str(cells["booklet"]), "responses": answers}


def link_and_score(http, bank_id):
    """Post, upload, calibrate, publish and score. Returns the calibration's id."""
    study = small_study()
    job = submit(http, bank_id, post_study(http, study, bank_id))
    state = finished(http, job)
    assert (state["status"], state["progress"]) == ("succeeded", 1), state

    items = ok(http.get(f"/v1/calibrations/{job}/result"))["scales"]["ability"]["items"]
    errors = [
        (items[true.id]["b"] - true.b) / items[true.id]["se"]["b"]
        for true in study.truth.items
        if items[true.id]["status"] == "estimated"
    ]
    assert len(errors) == 24
    assert np.sqrt(np.mean(np.square(errors))) < 1.5

    route = f"/v1/banks/{bank_id}/scores"
    before = ok(http.post(route, json=sitting(study)))
    assert ok(http.post(f"/v1/calibrations/{job}/publish"), 201)["version"] == 2
    after = ok(http.post(route, json=sitting(study) | {"version": 2}))
    assert (before["version"], after["version"]) == (1, 2)
    assert before["scores"]["ability"]["unscored"] > after["scores"]["ability"]["unscored"] == 0
    return job
