"""The HTTP API. A route validates, calls one function and shapes the response."""
