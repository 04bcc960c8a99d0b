"""The service against its own OpenAPI schema."""

import re
import socket

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.support.service import ADMIN_KEY, bearer, ok

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Generated requests register generated URLs, which nothing may look up or call."""

    def refuse(*_, **__):
        raise socket.gaierror("these tests have no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "connect_ex", refuse)


def test_the_interactive_docs_need_no_other_host(http):
    page = http.get("/docs", headers={"Authorization": ""}).text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) >= 2
    for asset in assets:
        assert asset.startswith("/docs/")
        http.get(asset, headers={"Authorization": ""}).raise_for_status()


def test_the_examples_work(http):
    paths = ok(http.get("/openapi.json"))["paths"]

    def content(path, media="application/json"):
        return paths[path]["post"]["requestBody"]["content"][media]

    bank = ok(http.post("/v1/banks", json=content("/v1/banks")["schema"]["examples"][0]))["id"]
    for path in ("/v1/banks/{bank}/scores", "/v1/banks/{bank}/scores/batch"):
        answer = http.post(path.format(bank=bank), json=content(path)["example"])
        assert "error" not in answer.raise_for_status().text
    path = "/v1/banks/{bank}/datasets"
    ok(http.post(path.format(bank=bank), content=content(path, "text/csv")["example"]))


def test_generated_requests_find_no_server_error_and_no_mismatch(
    http, bank_id, dataset, calibration
):
    """Path parameters name real objects, so that requests get past the first lookup."""
    ids = {"bank": bank_id, "dataset": dataset, "calibration": calibration.rpartition("/")[2]}
    document = ok(http.get("/openapi.json"))
    for path in document["paths"].values():
        for operation in path.values():
            del operation["security"]  # Or most examples would be spent on bad keys.
    schema = schemathesis.openapi.from_dict(document)
    operations = [found.ok() for found in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        valid, invalid = (
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @given(valid | invalid)
        @settings(max_examples=10, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
        def check(case):
            case.path_parameters |= {name: ids[name] for name in ids.keys() & case.path_parameters}
            case.headers.update(bearer(ADMIN_KEY))
            case.validate_response(case.call(app=http.app), checks=CHECKS)

        check()
