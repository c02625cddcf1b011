"""Talking to a running service from Python. Nothing here imports torch."""

from lnt.client.client import Client, UnsuccessfulError
from lnt.client.findings import Findings
from lnt.client.transport import ServiceError

__all__ = ["Client", "Findings", "ServiceError", "UnsuccessfulError"]
