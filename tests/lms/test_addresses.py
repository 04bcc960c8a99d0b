"""The address rules. No test here can open a connection."""

import socket
from contextlib import closing
from ipaddress import ip_network

import httpx
import pytest

from anchorline.errors import Invalid
from anchorline.lms.addresses import check_ip, check_registered, check_same_site, parse_url
from anchorline.lms.registration import Registration
from anchorline.lms.site import Site
from anchorline.settings import Settings

NOT_PUBLIC = [
    *["127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"],
    *["0.0.0.0", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00::1", "fec0::1"],
    *["ff0e::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "2001::1"],
]
PUBLIC = ["11.1.1.1", "2a00::1", "::ffff:11.1.1.1", "64:ff9b::b01:101"]


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    """The requests that would have gone out, with every way to the network taken away."""
    requests = []

    def record(_transport, request):
        requests.append(request)
        return httpx.Response(200, stream=httpx.ByteStream(b""))

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", record)
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, None)
    return requests


def resolve_to(monkeypatch, *answers):
    remaining = iter(answers)
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (ip, 0)) for ip in next(remaining)]
    )


@pytest.mark.parametrize("ip", NOT_PUBLIC)
def test_addresses_that_are_not_public_are_refused(ip):
    with pytest.raises(Invalid, match="ANCHORLINE_PRIVATE_NETWORKS"):
        check_ip("lms.example", ip, Settings().private_networks)


@pytest.mark.parametrize("ip", PUBLIC)
def test_public_addresses_pass(ip):
    check_ip("lms.example", ip, [])


def test_the_setting_opens_only_the_networks_that_it_lists():
    allowed = [ip_network("10.1.0.0/16")]
    check_ip("lms.example", "10.1.2.3", allowed)
    for ip in ("10.2.0.1", "127.0.0.1", "fd00::1"):
        with pytest.raises(Invalid):
            check_ip("lms.example", ip, allowed)


@pytest.mark.parametrize(
    "url",
    [
        *["http://lms.example/", "ftp://lms.example/", "lms.example", "https://", "https:///a"],
        *["https://u:p@lms.example/", "https://lms.example/#a", "https://lms.example:99999/"],
        *["https://[::1/", "https://lms..example/", "https://xn--/", "https://localhost/"],
        *["https://10.0.0.1/", "https://[::1]:8443/"],
    ],
)
def test_a_bad_address_cannot_be_registered(url):
    with pytest.raises(Invalid):
        check_registered(url, [])


def test_an_answer_cannot_point_away_from_the_registered_site():
    site = parse_url("https://lms.example/a")
    assert check_same_site("https://LMS.example:443/b?page=2", site).path == "/b"
    others = ["https://other.example/", "https://lms.example:8443/", "http://lms.example/"]
    for url in [*others, "https://lms.example.other.example/", "https://lms.example@other.example"]:
        with pytest.raises(Invalid):
            check_same_site(url, site)


@pytest.mark.parametrize(
    "url", ["https://{course}.example/items", "https://lms.example/courses/1/items"]
)
def test_the_course_must_be_in_the_path_and_cannot_choose_the_host(url):
    good = {"token_url": "https://lms.example/t", "memberships_url": "https://lms.example/{course}"}
    with pytest.raises(Invalid, match=r"^lineitems_url"):
        Registration(name="LMS", client_id="1", lineitems_url=url, **good).check([])


def test_a_name_with_any_private_address_gets_no_request(monkeypatch, sent):
    resolve_to(monkeypatch, ["11.1.1.1", "10.0.0.1"])
    with closing(Site("https://lms.example/", [])) as site, pytest.raises(Invalid):
        site.call("GET", "https://lms.example/", {})
    assert not sent


@pytest.mark.parametrize("ip", ["11.1.1.1", "2a00::1"])
def test_the_address_that_was_checked_is_the_one_called(monkeypatch, sent, ip):
    resolve_to(monkeypatch, [ip], ["10.0.0.1"])
    with closing(Site("https://lms.example/", [])) as site:
        for _ in range(2):
            site.call("GET", "https://lms.example/a?b=c", {})
    seen = [(r.url.host, r.headers["Host"], r.extensions["sni_hostname"]) for r in sent]
    assert seen == 2 * [(ip, "lms.example", "lms.example")]
