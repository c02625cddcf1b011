"""Talking to a running service from Python. Nothing here imports torch."""

from lnt.client.client import Client, UnsuccessfulError
from lnt.client.transport import ServiceError

__all__ = ["Client", "ServiceError", "UnsuccessfulError"]
