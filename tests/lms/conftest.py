import pytest

from tests.support.https import LOOPBACK, trusted_certificates  # noqa: F401
from tests.support.passback import registered
from tests.support.platforms import Canvas, Moodle
from tests.support.service import local_service, ok


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lms")
    with local_service(folder, private_networks=LOOPBACK, delivery_retry_seconds=60) as client:
        yield client


@pytest.fixture
def http(service):
    """One service for a module's tests, since a new one and its RSA key cost more than a test."""
    yield service
    for things in ("/v1/webhooks", "/v1/lti/platforms", "/v1/deliveries"):
        for one in ok(service.get(things))["items"]:
            ok(service.delete(f"{things}/{one['id']}"))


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
