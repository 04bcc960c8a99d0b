"""Platforms that refuse, falter or are down."""

from datetime import UTC, datetime

import pytest
from werkzeug import Response

from anchorline.lms.tokens import SCOPES
from anchorline.operations import jobs
from tests.support.https import LOOPBACK, https_server
from tests.support.passback import (
    expected_gradebook,
    pass_back,
    persons,
    registered,
    retried,
    state,
    submit,
    upload,
)
from tests.support.platforms import Moodle, reply
from tests.support.service import local_service, ok, run_jobs


def answer_with(platform, failing_step, response):
    platform.interfere = lambda step, _: response if step == failing_step else None


def recover(platform):
    answer_with(platform, None, None)


def seconds_until_next_try(delivery):
    assert delivery["status"] == "queued"
    return (datetime.fromisoformat(delivery["next_attempt_at"]) - datetime.now(UTC)).total_seconds()


@pytest.mark.parametrize(
    ("step", "response", "wait"),
    [
        ("token", Response(status=503), 60),
        ("roster", Response(status=429, headers={"Retry-After": "3600"}), 3600),
        ("score", Response("403 Forbidden (Rate Limit Exceeded)", 403), 60),
    ],
)
def test_a_passing_failure_postpones_the_delivery(http, canvas, step, response, wait):
    answer_with(canvas, step, response)
    delivery = pass_back(http, canvas)
    assert wait - 30 < seconds_until_next_try(delivery) <= 1.2 * wait
    assert delivery["outcomes"] == {"pending": 6}
    recover(canvas)
    assert retried(http, delivery)["status"] == "succeeded"
    assert canvas.gradebook() == expected_gradebook(http)


@pytest.mark.parametrize("lost", ["create", "score"])
def test_an_answer_that_is_lost_doubles_nothing(http, platform, lost):
    def act_and_fail(step, request):
        if step == lost:
            recover(platform)
            platform(request)
            return Response(status=502)
        return None

    platform.interfere = act_and_fail
    assert retried(http, pass_back(http, platform))["outcomes"] == {"delivered": 6}
    assert len(platform.columns) == 1
    assert len({score["timestamp"] for score in platform.accepted}) == 1
    assert platform.gradebook() == expected_gradebook(http)


def test_a_person_who_upsets_the_platform_holds_nobody_up(tmp_path):
    settings = {"delivery_retry_seconds": 1e-9, "delivery_attempts": 3}
    with (
        local_service(tmp_path, private_networks=LOOPBACK, **settings) as http,
        registered(http, Moodle) as moodle,
    ):
        moodle.interfere = lambda step, request: (
            Response(status=500) if step == "score" and request.json["userId"] == "1" else None
        )
        delivery = pass_back(http, moodle)
        assert (delivery["status"], delivery["error"]["code"]) == ("failed", "gave_up")
        assert delivery["outcomes"] == {"delivered": 5, "pending": 1}
        assert delivery["attempts"] == 1 + 3  # Progress begins the count afresh.


def test_a_token_that_lapses_is_replaced(http, moodle):
    moodle.after_score = moodle.tokens.clear
    assert pass_back(http, moodle)["outcomes"] == {"delivered": 6}


@pytest.mark.parametrize(
    ("step", "response", "code"),
    [
        ("token", reply({"error": "invalid_client"}, 400), "token_refused"),
        ("token", Response("<html>Sign in</html>"), "invalid_answer"),
        ("roster", Response(status=401), "platform_refused"),
        ("roster", reply({"members": [{"user_id": "1"}]}), "roster_hidden"),
        ("find", Response(status=404), "platform_refused"),
        ("score", reply({"errors": "Tool does not have permission"}, 412), "platform_refused"),
    ],
)
def test_a_refusal_ends_the_delivery_with_its_cause(http, canvas, step, response, code):
    answer_with(canvas, step, response)
    delivery = pass_back(http, canvas)
    assert (delivery["status"], delivery["error"]["code"]) == ("failed", code)
    assert canvas.accepted == []


def test_a_scope_that_moodle_leaves_out_is_named(http, moodle):
    moodle.withheld_scopes = {SCOPES[0]}
    assert SCOPES[0] in pass_back(http, moodle)["error"]["detail"]


def test_a_corrected_registration_is_used_by_the_retry(http, moodle):
    path = f"/v1/lti/platforms/{moodle.id}"
    ok(http.put(path, json=moodle.registration() | {"client_id": "misspelt"}))
    delivery = pass_back(http, moodle)
    assert delivery["error"]["code"] == "token_refused"
    ok(http.put(path, json=moodle.registration()))
    assert retried(http, delivery)["status"] == "succeeded"


def test_an_unpublished_assignment_fails_until_it_is_published(http, canvas):
    canvas.published = False
    delivery = pass_back(http, canvas)
    assert delivery["error"]["code"] == "nothing_delivered"
    assert "still unpublished" in persons(http, delivery)["p0"]["detail"]
    canvas.published = True
    assert retried(http, delivery)["outcomes"] == {"delivered": 6}


@pytest.mark.parametrize("step", ["roster", "create"])
def test_a_link_to_another_site_is_not_followed(http, canvas, step):
    calls = []
    with https_server(calls.append) as other:
        answer_with(
            canvas, step, reply({"id": other, "members": []}, Link=f'<{other}>; rel="next"')
        )
        assert pass_back(http, canvas)["error"]["code"] == "foreign_address"
    assert not calls


def test_pages_that_go_in_a_circle_come_to_an_end(http, canvas):
    link = f"<{canvas.url}/api/lti/courses/42/names_and_roles?page=2>; rel=next"
    answer_with(canvas, "roster", reply({"members": []}, Link=link))
    assert pass_back(http, canvas)["error"]["code"] == "answer_too_large"


def test_two_passbacks_take_turns_at_one_column(http, moodle):
    first, second = submit(http, moodle, upload(http)), submit(http, moodle, upload(http))
    jobs.claim(http.app.state.context, first)
    run_jobs(http)
    assert state(http, second)["error"]["code"] == "column_busy"
    assert moodle.steps == []
