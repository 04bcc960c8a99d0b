import pytest

from anchorline.api.gate import KEYED_BODY_BYTES
from anchorline.operations import banks
from tests.support.service import refused

JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"null",
        b"[" * 100_000,
        b"\xff\xfe{",
        b'{"version": NaN, "responses": {"p1": NaN}}',
        b'{"version": 1e999, "responses": {"p1": 1e999}}',
        b'{"version": 1' + b"0" * 5000 + b"}",
        b'{"\\ud800": 1, "id": "\\ud800", "name": "\\u0000", "responses": {"\\ud800": 1}}',
        b'{"blanks": "wrong", "scales": [{"id": "\\ud800"}], "items": [{"id": "\\udc00"}]}',
    ],
    ids=range(10),
)
def test_no_body_gives_a_server_error(http, bank, body):
    for path in ("/scores", "/scores/batch", "/versions", "/calibrations", "/datasets"):
        answer = http.post(bank + path, content=body, headers=JSON)
        assert 400 <= answer.status_code < 500, path
        refused(answer, answer.status_code)


def test_routing_errors_are_problem_documents(http, bank):
    refused(http.get("/v1/nothing"), 404, "not_found")
    refused(http.get("/v1/banks/a%00b"), 404, "not_found")
    refused(http.get(f"{bank}/scores"), 405, "method_not_allowed")


def test_a_body_past_the_limit_is_refused_with_or_without_a_stated_length(http, bank):
    body = b" " * (KEYED_BODY_BYTES + 1)
    for path in (f"{bank}/scores", "/v1/banks"):
        refused(http.post(path, content=body), 413, "too_large")
        refused(http.post(path, content=iter([body])), 413, "too_large")


def test_options_that_do_not_go_together_are_blamed_on_the_query(http, bank):
    answer = http.post(f"{bank}/datasets?attempt=first", content="person,p1\nann,1\n")
    assert refused(answer, 422)["detail"].startswith("The query: ")


def test_json_sent_as_a_form_is_explained(http):
    answer = http.post("/v1/banks", data={"id": "x"})
    assert "Content-Type" in refused(answer, 422, "invalid_json")["detail"]


def test_a_bug_is_a_problem_document_that_gives_only_the_request_id(http, monkeypatch):
    monkeypatch.setattr(banks, "list_banks", lambda *_: {}["a secret"])
    answer = http.get("/v1/banks", headers={"X-Request-ID": "trace-7"})
    assert "trace-7" in refused(answer, 500, "internal_error")["detail"]
    assert answer.headers["x-request-id"] == "trace-7"
    assert "secret" not in answer.text
