"""Finding out which site a browser's request comes from, using headers that a page's scripts cannot set."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers


@lru_cache(maxsize=16)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def names_loopback(headers: Headers) -> bool:
    """This stops DNS rebinding: another site's name may resolve to loopback, but the Host header still shows it."""
    try:
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def from_own_page(headers: Headers) -> bool:
    """Prefer Sec-Fetch-Site, which survives a proxy that rewrites Host. Browsers send it only to https and loopback."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin") in [f"{scheme}://{headers.get('host')}" for scheme in ("http", "https")]


def from_other_site(headers: Headers) -> bool:
    """Whether another site's page made this request. Following a link from there is harmless, and does not count."""
    # A browser sends no Origin header when it loads an image or a script.
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    return embedded or ("origin" in headers and not from_own_page(headers))
