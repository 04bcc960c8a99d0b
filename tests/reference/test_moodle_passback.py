"""A real Moodle export, from upload through calibration into the gradebook of a fake Moodle."""

import polars as pl

from tests.support.https import LOOPBACK, trusted_certificates  # noqa: F401
from tests.support.passback import pass_back, registered
from tests.support.platforms import Moodle
from tests.support.reference import reference_file
from tests.support.service import local_service, ok, run_jobs, submit


def test_each_student_gets_the_grade_of_their_own_best_attempt(tmp_path):
    data = reference_file("lms/moodle-grades.csv").read_bytes()
    report = pl.read_csv(data, infer_schema=False).drop_nulls("Email address")
    best = report.filter(State="Finished").group_by("Email address")
    right = dict(best.agg(pl.col("Grade/9.00").cast(pl.Float64).max().cast(int)).rows())

    with (
        local_service(tmp_path, private_networks=LOOPBACK) as http,
        registered(http, Moodle) as moodle,
    ):
        for email in sorted(set(report["Email address"])):
            moodle.enrol(email)
        ok(http.post("/v1/banks/draft?id=quiz&format=moodle", content=data))
        dataset = ok(http.post("/v1/banks/quiz/datasets?format=moodle&attempt=best", content=data))
        job = submit(http, "quiz", dataset["id"])
        run_jobs(http)
        ok(http.post(f"/v1/calibrations/{job}/publish", json={}))
        delivery = pass_back(http, moodle, dataset["id"])

        # Under the Rasch model a score depends only on the number right.
        by_number_right = []
        for number in range(10):
            responses = [1] * number + [0] * (9 - number)
            answer = ok(http.post("/v1/banks/quiz/scores", json={"responses": responses}))
            (scale,) = answer["scores"].values()
            by_number_right.append(int(scale["score"] * 100) / 100)

    assert delivery["outcomes"] == {"delivered": len(right)}
    assert moodle.gradebook() == {email: by_number_right[n] for email, n in right.items()}
