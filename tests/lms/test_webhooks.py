import base64
import hmac
import json
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook
from werkzeug import Response

from anchorline.simulation.studies import pcm
from tests.support.https import https_server
from tests.support.passback import pass_back, retried, state
from tests.support.service import local_service, ok, post_study, refused, run_jobs, submit


@pytest.fixture
def receiver():
    def receive(request):
        seen.calls.append((request.get_data(), dict(request.headers)))
        return seen.answer

    seen = SimpleNamespace(calls=[], answer=Response(status=204))
    with https_server(receive) as seen.url:
        yield seen


def subscribe(http, receiver, **options):
    return ok(http.post("/v1/webhooks", json={"url": receiver.url} | options), 201)


def ping(http, webhook):
    delivery = ok(http.post(f"/v1/webhooks/{webhook['id']}/ping"), 202)
    run_jobs(http)
    return state(http, delivery["id"])


def test_the_end_of_a_job_and_a_published_version_are_announced(http, receiver):
    webhook = Webhook(subscribe(http, receiver)["secret"])
    dataset = post_study(http, pcm(1, 300), "exam")
    cancelled, job = submit(http, "exam", dataset), submit(http, "exam", dataset)
    ok(http.post(f"/v1/calibrations/{cancelled}/cancel"))
    refused(http.post(f"/v1/calibrations/{job}/publish"), 409)
    run_jobs(http)
    ok(http.post(f"/v1/calibrations/{job}/publish"), 201)
    run_jobs(http)
    messages = [webhook.verify(*call) for call in receiver.calls]
    assert [(message["type"], message["data"].pop("bank")) for message in messages] == [
        ("calibration.cancelled", "exam"),
        ("calibration.succeeded", "exam"),
        ("bank.published", "exam"),
    ]
    assert messages[1]["data"] == {"id": job, "status": "succeeded", "code": None}
    assert messages[2]["data"] == {"calibration": job, "version": 2, "active": True}


def test_the_signature_is_that_of_the_specification(http, receiver):
    webhook = subscribe(http, receiver)
    ping(http, webhook)
    ((body, headers),) = receiver.calls
    key = base64.b64decode(webhook["secret"].removeprefix("whsec_"))
    signed = f"{headers['Webhook-Id']}.{headers['Webhook-Timestamp']}.".encode() + body
    signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    assert headers["Webhook-Signature"] == f"v1,{signature}"


def test_a_webhook_hears_only_its_events_and_banks(http, receiver, moodle):
    subscribe(http, receiver, events=["passback.failed"])
    subscribe(http, receiver, banks=["other"])
    subscribe(http, receiver, events=["passback.succeeded"], banks=["quiz"])
    delivery = pass_back(http, moodle)
    assert [json.loads(body)["data"]["id"] for body, _ in receiver.calls] == [delivery["id"]]


@pytest.mark.parametrize(("status", "then"), [(500, "queued"), (404, "queued"), (410, "failed")])
def test_a_message_is_repeated_unchanged_under_one_id(http, receiver, status, then):
    receiver.answer = Response("internal words", status)
    delivery = ping(http, subscribe(http, receiver))
    assert delivery["status"] == then
    assert delivery["error"]["detail"] == f"127.0.0.1 answered {status}."
    receiver.answer = Response(status=200)
    assert retried(http, delivery)["status"] == "succeeded"
    first, second = [(body, headers["Webhook-Id"]) for body, headers in receiver.calls]
    assert first == second


def test_the_secret_is_shown_once(http, receiver):
    webhook = subscribe(http, receiver)
    ping(http, webhook)
    for path in ("webhooks", f"webhooks/{webhook['id']}", "deliveries", "audit"):
        shown = json.dumps(ok(http.get(f"/v1/{path}")))
        assert webhook["id"] in shown
        assert webhook["secret"].removeprefix("whsec_") not in shown


def test_a_deleted_webhook_gets_nothing_more(http, receiver):
    webhook = subscribe(http, receiver)
    delivery = ok(http.post(f"/v1/webhooks/{webhook['id']}/ping"))
    ok(http.delete(f"/v1/webhooks/{webhook['id']}"), 204)
    assert retried(http, delivery)["error"]["code"] == "target_deleted"
    assert receiver.calls == []


def test_loopback_cannot_be_registered_by_default(tmp_path, receiver):
    with local_service(tmp_path) as http:
        refused(http.post("/v1/webhooks", json={"url": receiver.url}), 422, "private_address")
