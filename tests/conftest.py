import os

# Tests run side by side, and start servers of their own: one thread each is fastest.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With ANCHORLINE_NO_SKIPS set, as in CI, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("ANCHORLINE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"A skip counts as a failure: {report.longrepr}"
    return report
