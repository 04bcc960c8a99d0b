"""Grades into fakes of Moodle and Canvas."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from anchorline.store.tables.deliveries import grades
from tests.support.passback import (
    BANK,
    STUDENTS,
    expected_grade,
    expected_gradebook,
    pass_back,
    persons,
    retried,
    state,
    submit,
    upload,
)
from tests.support.platforms import COURSE
from tests.support.service import ADMIN_KEY, bearer, ok, refused, run_jobs


def test_scores_reach_a_new_column(http, platform):
    delivery = pass_back(http, platform, title="Maths <b>ü</b>")
    assert (delivery["status"], delivery["outcomes"]) == ("succeeded", {"delivered": 6})
    assert platform.gradebook() == expected_gradebook(http)
    assert [(c["label"], c["scoreMaximum"]) for c in platform.columns] == [("Maths <b>ü</b>", 100)]
    assert platform.steps.count("token") == 1
    found = persons(http, delivery, person="p3")["p3"]
    assert found["user_id"] == str(platform.user_id(4))
    assert found["grade"] == expected_grade(http, 3)


def test_a_correction_uses_the_same_column_and_wins_in_any_order(http, platform):
    first = submit(http, platform, upload(http))
    ok(http.post(f"/v1/deliveries/{first}/cancel"))
    pass_back(http, platform, upload(http, [("p0", STUDENTS[0], 5)]))
    late = retried(http, {"id": first})
    assert late["outcomes"] == {"delivered": 5, "superseded": 1}
    assert len(platform.columns) == 1
    assert platform.gradebook() == expected_gradebook(http) | {STUDENTS[0]: expected_grade(http, 5)}


def test_a_correction_within_the_same_second_is_taken(http, moodle):
    datasets = [upload(http, [("p0", STUDENTS[0], right)]) for right in (1, 2, 3)]
    for dataset in datasets:
        submit(http, moodle, dataset)
    run_jobs(http)
    assert len(moodle.accepted) == 3
    assert moodle.gradebook() == {STUDENTS[0]: expected_grade(http, 3)}


def test_a_teachers_later_grade_in_moodle_stands(http, moodle):
    pass_back(http, moodle)
    delivery = submit(http, moodle, upload(http))
    moodle.grades[1, "1"] = (99, datetime.now(UTC) + timedelta(minutes=1))
    run_jobs(http)
    assert list(persons(http, {"id": delivery}, outcome="superseded")) == ["p0"]
    assert moodle.gradebook()[STUDENTS[0]] == 99


def test_a_conflict_that_leaves_a_student_without_a_grade_is_a_refusal(http, moodle):
    moodle.grades[1, "1"] = (None, datetime.now(UTC) + timedelta(minutes=1))
    delivery = pass_back(http, moodle)
    assert delivery["outcomes"] == {"delivered": 5, "refused": 1}
    assert "earlier timestamp" in persons(http, delivery)["p0"]["detail"]


def test_another_title_is_another_column(http, moodle):
    pass_back(http, moodle, title="First")
    pass_back(http, moodle, upload(http, [("p0", STUDENTS[0], 5)]), title="Second")
    assert moodle.gradebook(0) == expected_gradebook(http)
    assert moodle.gradebook(1) == {STUDENTS[0]: expected_grade(http, 5)}


def test_nobody_is_guessed_and_no_grade_is_cleared(http, platform):
    pass_back(http, platform)
    before = platform.gradebook()
    platform.enrol("shared@example.edu")
    platform.enrol("Shared@example.edu")
    platform.enrol("teacher@example.edu", roles=["Instructor"])
    platform.enrol("left@example.edu", status="Inactive")
    rows = {
        ("a", STUDENTS[0].upper(), 5): "delivered",
        ("b", STUDENTS[1], None): "no_score",
        ("c", STUDENTS[2], 0): "repeated_person",
        ("d", STUDENTS[2].title(), 5): "repeated_person",
        ("e", "shared@example.edu", 3): "ambiguous",
        ("f", "teacher@example.edu", 3): "not_a_learner",
        ("g", "left@example.edu", 3): "not_a_learner",
        ("h", "new@example.edu", 3): "not_on_roster",
        ("i", "", 3): "no_identity",
    }
    delivery = pass_back(http, platform, upload(http, list(rows)))
    assert [person["outcome"] for person in persons(http, delivery).values()] == [*rows.values()]
    assert platform.gradebook() == before | {STUDENTS[0]: expected_grade(http, 5)}

    platform.enrol("new@example.edu")
    assert retried(http, delivery)["outcomes"]["delivered"] == 2
    assert len(platform.accepted) == 6 + 2


def test_matching_by_the_id_of_the_student_information_system(http, moodle):
    moodle.members[2]["lis_person_sourcedid"] = "007"
    dataset = upload(http, [("007", "", 4), ("7", "", 1)])
    delivery = pass_back(http, moodle, dataset, match_by="sourced_id", match="person")
    assert delivery["outcomes"] == {"delivered": 1, "not_on_roster": 1}
    assert moodle.gradebook() == {STUDENTS[2]: expected_grade(http, 4)}


def test_a_moodle_export_is_matched_by_its_id_numbers(http, moodle):
    moodle.members[2]["lis_person_sourcedid"] = "007"
    http.post("/v1/banks", json=BANK)
    questions = ",".join(f"Q. {n} /1.00" for n in range(1, 6))
    export = (
        f"Surname,First name,ID number,Email address,State,Grade/5.00,{questions}\n"
        "One,A,007,private@example.org,Finished,4.00,1.00,1.00,1.00,1.00,0.00\n"
    )
    options = {"format": "moodle", "items": "q0,q1,q2,q3,q4"}
    dataset = ok(http.post("/v1/banks/quiz/datasets", params=options, content=export))["id"]
    pass_back(http, moodle, dataset, match_by="sourced_id")
    assert moodle.gradebook() == {STUDENTS[2]: expected_grade(http, 4)}


@pytest.mark.parametrize("match_by", ["user_id", "sourced_id", "canvas_id"])
def test_the_numbers_of_rows_are_not_taken_for_students_ids(http, canvas, match_by):
    http.post("/v1/banks", json=BANK)
    nameless = "q0,q1,q2,q3,q4\n1,1,0,0,0\n1,1,1,1,0"
    dataset = ok(http.post("/v1/banks/quiz/datasets", content=nameless))["id"]
    request = {"platform": canvas.id, "course": COURSE, "match_by": match_by}
    refused(http.post(f"/v1/datasets/{dataset}/passbacks", json=request), 422, "match_required")


def test_canvas_takes_its_own_ids_and_no_attempt_is_used(http, canvas):
    dataset = upload(http, [("2", "", 4), ("77", "", 1)])
    delivery = pass_back(http, canvas, dataset, match_by="canvas_id", match="person")
    assert canvas.gradebook() == {STUDENTS[1]: expected_grade(http, 4)}
    assert "not a student" in persons(http, delivery, outcome="refused")["77"]["detail"]
    assert canvas.attempts_used == 0


def test_a_canvas_export_is_matched_by_the_ids_in_it(http, canvas):
    http.post("/v1/banks", json=BANK)
    questions = "".join(f"{n}: Question,1.0," for n in range(101, 106))
    export = (
        f"name,id,sis_id,submitted,attempt,{questions}n correct,n incorrect,score\n"
        f"Student,3,5,2026-03-01 10:00:00 UTC,1,{'a,1.0,' * 4}b,0.0,4,1,4.0\n"
    )
    options = {"format": "canvas", "items": "q0,q1,q2,q3,q4"}
    dataset = ok(http.post("/v1/banks/quiz/datasets", params=options, content=export))["id"]
    pass_back(http, canvas, dataset, match_by="canvas_id")
    assert canvas.gradebook() == {STUDENTS[2]: expected_grade(http, 4)}


def test_points_map_the_range_onto_the_column(http, moodle):
    pass_back(http, moodle, points=20)
    fifths = {email: grade / 5 for email, grade in expected_gradebook(http).items()}
    assert moodle.gradebook() == pytest.approx(fifths, abs=0.01)


def test_a_retry_fills_a_column_that_was_deleted(http, platform):
    delivery = pass_back(http, platform)
    platform.columns.clear()
    assert retried(http, delivery)["outcomes"] == {"delivered": 6}
    assert platform.gradebook() == expected_gradebook(http)


def test_a_repeated_request_makes_one_delivery(http, moodle):
    path, request = f"/v1/datasets/{upload(http)}/passbacks", {"platform": moodle.id, "course": "1"}
    answers = [ok(http.post(path, json=request, headers={"Idempotency-Key": "k"})) for _ in "12"]
    assert answers[0] == answers[1]
    assert len(ok(http.get("/v1/deliveries", params={"kind": "passback"}))["items"]) == 1


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({"platform": "other"}, 404, "platform_not_found"),
        ({"course": "../7"}, 422, None),
        ({"match": "login"}, 422, "unknown_column"),
        ({"match_by": "canvas_id", "match": "person"}, 422, "invalid_option"),
        ({"scale": "prose"}, 422, "scale_required"),
    ],
)
def test_a_bad_request_stores_nothing(http, moodle, change, status, code):
    request = {"platform": moodle.id, "course": COURSE} | change
    refused(http.post(f"/v1/datasets/{upload(http)}/passbacks", json=request), status, code)
    assert ok(http.get("/v1/deliveries"))["items"] == []


def test_deleting_the_dataset_removes_its_persons_and_stops_the_passback(http, moodle):
    dataset = upload(http)
    pass_back(http, moodle, dataset)
    moodle.after_score = lambda: http.delete(f"/v1/datasets/{dataset}")
    running, waiting = submit(http, moodle, dataset), submit(http, moodle, dataset)
    run_jobs(http)
    assert {state(http, one)["error"]["code"] for one in (running, waiting)} == {"dataset_deleted"}
    assert len(moodle.accepted) == 6 + 1
    with http.app.state.context.read() as connection:
        assert connection.scalar(select(func.count()).select_from(grades)) == 0


def test_deleting_a_delivery_or_its_platform_stops_it(http, moodle):
    deleted, orphan = submit(http, moodle, upload(http)), submit(http, moodle, upload(http))
    ok(http.delete(f"/v1/deliveries/{deleted}"), 204)
    ok(http.delete(f"/v1/lti/platforms/{moodle.id}"), 204)
    run_jobs(http)
    refused(http.get(f"/v1/deliveries/{deleted}/persons"), 404, "delivery_not_found")
    assert state(http, orphan)["status"] == "cancelled"
    assert retried(http, {"id": orphan})["error"]["code"] == "platform_not_found"
    assert moodle.steps == []


@contextmanager
def as_admin_of(http, bank):
    key = ok(http.post("/v1/keys", json={"name": bank, "role": "admin", "banks": [bank]}))
    http.headers.update(bearer(key["key"]))
    try:
        yield
    finally:
        http.headers.update(bearer(ADMIN_KEY))


def test_a_key_for_another_bank_sees_and_registers_nothing(http, moodle):
    dataset = upload(http)
    delivery = f"/v1/deliveries/{submit(http, moodle, dataset)}"
    with as_admin_of(http, "other"):
        assert ok(http.get("/v1/deliveries"))["items"] == []
        for method, tail in [("GET", "/persons"), ("POST", "/retry"), ("DELETE", "")]:
            refused(http.request(method, delivery + tail), 404)
        request = {"platform": moodle.id, "course": COURSE}
        refused(http.post(f"/v1/datasets/{dataset}/passbacks", json=request), 403)
        refused(http.post("/v1/lti/platforms", json=moodle.registration()), 403)
        refused(http.post("/v1/webhooks", json={"url": moodle.url}), 403)
        refused(http.post("/v1/lti/key"), 403)


def test_a_platform_takes_grades_only_from_its_banks(http, moodle):
    path, dataset = f"/v1/lti/platforms/{moodle.id}", upload(http)
    waiting = submit(http, moodle, dataset)
    ok(http.put(path, json=moodle.registration() | {"banks": ["other"]}))
    run_jobs(http)
    assert state(http, waiting)["error"]["code"] == "platform_forbidden"
    with as_admin_of(http, "quiz"):
        request = {"platform": moodle.id, "course": COURSE}
        answer = http.post(f"/v1/datasets/{dataset}/passbacks", json=request)
        refused(answer, 403, "platform_forbidden")
        refused(http.get(path), 404)
        assert ok(http.get("/v1/lti/platforms"))["items"] == []
    assert moodle.steps == []

    ok(http.put(path, json=moodle.registration() | {"banks": ["other", "quiz"]}))
    with as_admin_of(http, "quiz"):
        assert ok(http.get("/v1/lti/platforms"))["items"] == [ok(http.get(path))]
        assert pass_back(http, moodle, dataset)["outcomes"] == {"delivered": 6}


def test_a_key_for_one_bank_cannot_stop_the_messages_of_a_webhook(http, moodle):
    ok(http.post("/v1/webhooks", json={"url": moodle.url}))
    passback = submit(http, moodle, upload(http))
    ok(http.post(f"/v1/deliveries/{passback}/cancel"))
    (message,) = ok(http.get("/v1/deliveries", params={"kind": "webhook"}))["items"]
    with as_admin_of(http, "quiz"):
        assert [one["id"] for one in ok(http.get("/v1/deliveries"))["items"]] == [passback]
        refused(http.post(f"/v1/deliveries/{message['id']}/cancel"), 404)


def test_a_new_key_replaces_the_old_and_only_its_public_half_is_shown(http, moodle):
    (old,) = moodle.key_set()["keys"]
    (new,) = ok(http.post("/v1/lti/key"), 201)["keys"]
    assert moodle.key_set()["keys"] == [new]
    assert new["n"] != old["n"]
    assert set(new) == {"kty", "alg", "use", "kid", "n", "e"}
    assert pass_back(http, moodle)["status"] == "succeeded"
