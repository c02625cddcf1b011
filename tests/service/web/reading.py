from selectolax.lexbor import LexborHTMLParser


def read(service, address, status=200):
    """A page as the service sends it, before any script has run."""
    response = service.get(address)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "default-src 'none'; script-src 'self';" in response.headers["content-security-policy"]
    return LexborHTMLParser(response.text)
