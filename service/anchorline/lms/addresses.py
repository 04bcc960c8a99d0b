"""Which addresses the service may call. Nothing here opens a connection."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

import httpx

from anchorline.errors import Invalid

Networks = Sequence[IPv4Network | IPv6Network]

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")


def parse_url(text: str) -> httpx.URL:
    """An HTTPS address. Refusals never quote it, since its query may be a secret."""
    try:
        url = httpx.URL(text)
        named = bool(url.host) and 0 < (443 if url.port is None else url.port) < 2**16
        url.raw_host.decode().encode("idna")  # As the resolver will.
    except httpx.InvalidURL, UnicodeError:
        named = False
    if not named or url.scheme != "https":
        raise Invalid("invalid_address", "An address must be a URL that begins with https://.")
    if url.userinfo or url.fragment:
        raise Invalid("invalid_address", "An address cannot hold a user name, password or #.")
    return url


def check_registered(text: str, allowed: Networks) -> None:
    """Refuse at registration what is sure to be refused later. Names are judged at each call."""
    host = parse_url(text).host
    with suppress(ValueError):
        check_ip(host, "127.0.0.1" if host == "localhost" else host, allowed)


def check_same_site(text: str, registered: httpx.URL) -> httpx.URL:
    """An address that came from an answer must have the host and port that an admin gave."""
    with suppress(Invalid):
        url = parse_url(text)
        if (url.host, url.port) == (registered.host, registered.port):
            return url
    site = f"https://{registered.netloc.decode()}"
    raise Invalid("foreign_address", f"The platform pointed to an address outside {site}.")


def check_ip(host: str, ip: str, allowed: Networks) -> None:
    address = _unwrapped(ip_address(ip))
    public = address.is_global and not address.is_multicast
    if address.version == 6:
        public = public and address in _GLOBAL_UNICAST
    if not public and not any(address in network for network in allowed):
        raise Invalid(
            "private_address",
            f"{host} is not a public address. "
            "To allow it, list its network in ANCHORLINE_PRIVATE_NETWORKS.",
        )


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
