"""Telling the service's own pages from other sites', by headers that a page cannot set."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def names_loopback(headers: Headers) -> bool:
    """Another site can have its own name resolve to loopback, but its requests still carry that name."""
    try:
        return is_loopback(urlsplit(f"//{headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def from_own_page(headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only to https and to loopback. It stays true where a proxy rewrites Host."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return headers.get("origin") in [f"{scheme}://{headers.get('host')}" for scheme in ("http", "https")]


def from_other_site(headers: Headers) -> bool:
    """A program names no origin. Nor does a browser that follows a link, which is harmless, or that loads an image."""
    embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and (
        headers.get("sec-fetch-dest") != "document"
    )
    return embedded or ("origin" in headers and not from_own_page(headers))
