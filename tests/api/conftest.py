import pytest

from anchorline.api import examples
from tests.support.flow import small_study
from tests.support.service import local_service, ok, post_study, run_jobs, submit


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("service")) as client:
        yield client


@pytest.fixture
def bank_id(request):
    """An id that no other test of the module uses."""
    return f"bank{id(request.node)}"


@pytest.fixture
def bank(http, bank_id):
    """The route of a new copy of the example bank."""
    ok(http.post("/v1/banks", json=examples.BANK | {"id": bank_id}), 201)
    return f"/v1/banks/{bank_id}"


@pytest.fixture
def dataset(http, bank_id):
    return post_study(http, small_study(), bank_id)


@pytest.fixture
def calibration(http, bank_id, dataset):
    """The route of a calibration that has succeeded."""
    job = submit(http, bank_id, dataset)
    run_jobs(http)
    return f"/v1/calibrations/{job}"
