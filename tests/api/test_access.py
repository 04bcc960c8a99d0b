import re
import time
from contextlib import ExitStack, closing

import pytest

from anchorline.api.examples import SCORE
from anchorline.operations.context import Context
from anchorline.operations.keys import FIRST_ADMIN, revoke_key
from tests.support.service import ADMIN_KEY, bearer, local_service, ok, refused

# Every other route of the schema must turn away a caller without a key.
OPEN = {"/healthz", "/readyz", "/.well-known/jwks.json"}


def new_key(http, role, banks=None):
    return ok(http.post("/v1/keys", json={"name": "test", "role": role, "banks": banks}), 201)


def walk(http, **ids):
    """Each operation of the schema, as its method, its pattern and a path."""
    for pattern, operations in ok(http.get("/openapi.json"))["paths"].items():
        path = re.sub(r"\{(\w+)\}", lambda name: ids.get(name[1], "x"), pattern)
        for method in operations:
            yield method, pattern, path


@pytest.mark.parametrize("authorization", ["", "Bearer wrong", f"Basic {ADMIN_KEY}"])
def test_every_route_needs_a_key(http, authorization):
    routes = [route for route in walk(http) if route[1] not in OPEN]
    assert len(routes) > 25
    for method, _, path in routes:
        answer = http.request(method, path, headers={"Authorization": authorization})
        refused(answer, 401)
        assert answer.headers["www-authenticate"] == "Bearer"


def test_every_route_refuses_an_unknown_option(http):
    for method, pattern, path in walk(http):
        if pattern not in OPEN:
            refused(http.request(method, f"{path}?mistyped=1"), 422, "unknown_option")


def test_a_score_key_can_only_score(http, bank, bank_id):
    headers = bearer(new_key(http, "score")["key"])
    for method, pattern, path in walk(http, bank=bank_id):
        if pattern.startswith("/v1") and not pattern.startswith("/v1/banks/{bank}/scores"):
            refused(http.request(method, path, headers=headers), 403, "admin_required")
    ok(http.post(f"{bank}/scores", json=SCORE, headers=headers))
    ok(http.post(f"{bank}/scores/batch", json={"persons": [SCORE]}, headers=headers))


def test_a_key_for_one_bank_reaches_nothing_of_another(http, bank_id, dataset, calibration):
    headers = bearer(new_key(http, "admin", ["elsewhere"])["key"])
    ids = {"bank": bank_id, "dataset": dataset, "calibration": calibration.rpartition("/")[2]}
    for method, pattern, path in walk(http, **ids):
        answer = http.request(method, path, headers=headers)
        if any(f"{{{name}}}" in pattern for name in ids) or pattern.startswith("/v1/keys"):
            # A missing body may be noticed first.
            assert answer.status_code in (403, 422), pattern
        elif answer.is_success:
            assert bank_id not in answer.text, pattern
    document = ok(http.get(f"/v1/banks/{bank_id}"))
    for method, path, body in [
        ("POST", "/v1/banks", document | {"id": "third"}),
        ("POST", f"/v1/banks/{bank_id}/versions", document),
        ("PUT", f"/v1/banks/{bank_id}/active", {"version": 1}),
        ("POST", f"/v1/banks/{bank_id}/calibrations", {"dataset": dataset}),
        ("POST", "/v1/keys", {"name": "wider", "role": "admin"}),
    ]:
        refused(http.request(method, path, json=body, headers=headers), 403, "bank_forbidden")


def test_a_key_is_shown_once_stored_hashed_and_can_be_revoked(http, bank):
    made = new_key(http, "score")
    stored = b"".join(f.read_bytes() for f in http.app.state.context.settings.data_dir.iterdir())
    assert made["id"].encode() in stored
    assert made["key"].encode() not in stored
    assert made["key"] not in http.get("/v1/keys").text + http.get("/v1/audit").text
    ok(http.delete(f"/v1/keys/{made['id']}"), 204)
    refused(http.post(f"{bank}/scores", json=SCORE, headers=bearer(made["key"])), 401)
    assert ok(http.get("/v1/audit?limit=1"))["items"][0]["action"] == "key.revoked"


def test_the_first_key_can_be_replaced_and_stays_revoked(tmp_path):
    with local_service(tmp_path, admin_key=None):
        made = (tmp_path / "admin.key").read_text().strip()
    with local_service(tmp_path) as http:
        refused(http.get("/v1/keys", headers=bearer(made)), 401)
        assert not (tmp_path / "admin.key").exists()
        refused(http.delete("/v1/keys/key_0"), 409, "last_admin_key")
        second = new_key(http, "admin")["key"]
        ok(http.delete("/v1/keys/key_0"), 204)
    for first_key in (ADMIN_KEY, "another-value", ADMIN_KEY):
        with local_service(tmp_path, admin_key=first_key) as http:
            refused(http.get("/v1/keys"), 401)
            ok(http.get("/v1/keys", headers=bearer(second)))


def test_a_revocation_arrives_while_requests_hold_every_connection(http, bank):
    made, context = new_key(http, "score"), http.app.state.context
    ok(http.post(f"{bank}/scores", json=SCORE, headers=bearer(made["key"])))
    with ExitStack() as held, closing(Context(context.settings)) as elsewhere:
        for _ in range(20):
            held.enter_context(context.read())
        revoke_key(elsewhere, FIRST_ADMIN, made["id"])
        time.sleep(1)
        refused(http.post(f"{bank}/scores", json=SCORE, headers=bearer(made["key"])), 401)


def test_browsers_get_no_cross_origin_access_unless_it_is_configured(http, tmp_path):
    asking = {"Origin": "https://exam.example", "Access-Control-Request-Method": "GET"}
    assert "access-control-allow-origin" not in http.options("/v1/banks", headers=asking).headers
    with local_service(tmp_path, cors_origins=[asking["Origin"]]) as other:
        allowed = other.options("/v1/banks", headers=asking).headers
        answered = other.get("/v1/banks", headers={"Origin": asking["Origin"]}).headers
        scored = other.post("/v1/banks/b/scores", json=SCORE, headers={"Origin": asking["Origin"]})
    assert allowed["access-control-allow-origin"] == asking["Origin"]
    assert (scored.status_code, "x-request-id" in scored.headers) == (404, True)
    assert scored.headers["access-control-allow-origin"] == asking["Origin"]
    assert answered["access-control-expose-headers"] == "File-Warnings"
