import logging

import pytest

from tests.support.https import LOOPBACK, authority
from tests.support.passback import registered
from tests.support.platforms import Canvas, Moodle
from tests.support.service import local_service

logging.getLogger("werkzeug").disabled = True


@pytest.fixture(autouse=True)
def trusted_certificates(monkeypatch):
    with authority().cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield


@pytest.fixture
def http(tmp_path):
    with local_service(tmp_path, private_networks=LOOPBACK, delivery_retry_seconds=60) as client:
        yield client


@pytest.fixture(params=[Moodle, Canvas])
def platform(request, http):
    with registered(http, request.param) as running:
        yield running


def only(kind):
    @pytest.fixture
    def fixture(http):
        with registered(http, kind) as running:
            yield running

    return fixture


moodle, canvas = only(Moodle), only(Canvas)
