"""A model that a service holds, with the methods of a loaded one that scoring a file needs."""

from collections.abc import Mapping
from typing import Any

from lnt.client.client import Client
from lnt.client.findings import Findings
from lnt.spec.data import ColumnType


class ServedModel:
    """A name keeps to the version that it now stands for."""

    def __init__(self, client: Client, model: str, seed: int | None) -> None:
        self._client, self._model, self._seed = client, client.pinned(model), seed

    @property
    def columns(self) -> Mapping[str, ColumnType]:
        """None are known here, so all are sent."""
        return {}

    def input_check(self) -> Findings:
        return Findings()

    def checked_predictions(self, rows: Any, check: Findings, explain: bool) -> list[Any]:
        return self._client.predict(self._model, rows, self._seed, explain, check)
