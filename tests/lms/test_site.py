"""Calls to mocks on loopback."""

import time
from contextlib import closing
from email.utils import formatdate
from ipaddress import ip_network

import pytest
from werkzeug import Response

from anchorline.errors import AnchorlineError
from anchorline.lms import site
from anchorline.lms.site import Refused, Site, TryLater, seconds_to_wait
from anchorline.operations.deliveries import pause
from tests.support.https import LOOPBACK, https_server


def get(url, networks=LOOPBACK):
    with closing(Site(url, [ip_network(network) for network in networks])) as one:
        return one.call("GET", url, {})


def test_loopback_is_not_called_without_the_setting():
    calls = []
    with https_server(calls.append) as url, pytest.raises(AnchorlineError, match="not a public"):
        get(url, networks=[])
    assert not calls


def test_the_certificate_must_be_that_of_the_registered_name(monkeypatch):
    loopback = site.socket.getaddrinfo("127.0.0.1", None, type=site.socket.SOCK_STREAM)[0]
    monkeypatch.setattr(
        site.socket, "getaddrinfo", lambda _, port, *a, **k: [(*loopback[:4], ("127.0.0.1", port))]
    )
    with https_server(lambda request: Response(request.host), name="lms.example") as url:
        assert get(url.replace("127.0.0.1", "lms.example")).body.startswith(b"lms.example:")
        with pytest.raises(TryLater, match=r"certificate .* \(Hostname mismatch"):
            get(url.replace("127.0.0.1", "other.example"))


def test_a_redirect_is_not_followed():
    calls = []
    with (
        https_server(calls.append) as elsewhere,
        https_server(lambda _: Response(status=307, headers={"Location": elsewhere})) as url,
        pytest.raises(Refused, match="Redirects are not followed"),
    ):
        get(url)
    assert not calls


def test_an_answer_is_bounded(monkeypatch):
    monkeypatch.setattr(site, "MAX_ANSWER_BYTES", 1000)
    with https_server(lambda _: Response(b"x" * 1001)) as url:  # noqa: SIM117
        with pytest.raises(AnchorlineError, match="answered with more than"):
            get(url)


@pytest.mark.parametrize("gap", [0.02, 1], ids=["dripping", "silent"])
def test_a_slow_answer_is_given_up(monkeypatch, gap):
    monkeypatch.setattr(site, "ANSWER_SECONDS", 0.2)
    slow = (time.sleep(gap) or b"x" for _ in range(1000))
    with https_server(lambda _: Response(slow)) as url, pytest.raises(TryLater, match="in time"):
        get(url)


def test_retry_after_is_seconds_or_a_date():
    assert seconds_to_wait("120") == 120
    assert seconds_to_wait(formatdate(time.time() + 7200, usegmt=True)) == pytest.approx(7200, 0.01)
    for useless in ("", "soon", "-5", "nan", "Wed, 21 Oct 2015 07:28:00 GMT"):
        assert seconds_to_wait(useless) == 0


def test_pauses_double_up_to_six_hours_and_yield_to_retry_after():
    for failures, least in [(1, 5), (2, 10), (5, 80), (14, 21600), (5000, 21600)]:
        assert least <= pause(failures, 5, 0) <= 1.2 * least
    assert pause(1, 5, 900) == 900
    assert pause(1, 5, seconds_to_wait("9" * 400)) == 7 * 24 * 3600
