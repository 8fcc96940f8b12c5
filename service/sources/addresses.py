"""Which addresses a fetch may connect to."""

import asyncio
import socket
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from service.problems import ProblemError
from service.settings import Settings

# Cloud platforms serve a machine's own secrets in these ranges, which `is_global` may pass.
_PLATFORM = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))
_GLOBAL_UNICAST = ip_network("2000::/3")


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(text: str) -> bool:
    address = ip_address(text)
    # The IPv6 forms that wrap an IPv4 address could wrap a private one.
    if isinstance(address, IPv6Address) and (address not in _GLOBAL_UNICAST or address.sixtofour or address.teredo):
        return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _PLATFORM)


async def allowed_addresses(host: str, port: int, settings: Settings, *, trusted: bool = False) -> list[str]:
    """The caller connects to one of these, so a second look-up cannot give another answer."""
    trusted = trusted or _is_named(host, port, settings.url_hosts)
    advice = "The operator can allow the host in SELFIT_URL_HOSTS."
    if not trusted and not settings.url_public:
        raise ProblemError("url_not_allowed", f"This service does not fetch from {host!r}. {advice}")
    try:
        addresses = await resolve(host, port)
    except (OSError, UnicodeError):
        raise ProblemError("url_fetch_failed", f"The host {host!r} was not found.") from None
    if not trusted and not all(map(is_public, addresses)):
        raise ProblemError("url_not_allowed", f"The address of {host!r} is not a public one. {advice}")
    return addresses


def _is_named(host: str, port: int, hosts: str) -> bool:
    entries = (urlsplit("//" + entry.strip()) for entry in hosts.split(","))
    return any(entry.hostname == host and entry.port in (None, port) for entry in entries)
