"""Persistent storage: a database for records and jobs, and file storage for datasets and models."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from lnt.settings import Settings
from lnt.store.database import Database
from lnt.store.files import Files


@dataclass(frozen=True, eq=False)
class Store:
    database: Database
    files: Files
    settings: Settings

    @classmethod
    def open(cls, settings: Settings) -> Self:
        home = settings.home.expanduser().resolve()
        if not (settings.database_url and settings.storage_url):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(
            Database(settings.database_url or home / "lnt.db"),
            Files(settings.storage_url or str(home / "files")),
            settings,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Connections cannot be pickled, so a process that receives a store opens one from the same settings."""
        return _open_once, (self.settings.model_dump_json(),)


@cache
def _open_once(settings: str) -> Store:
    return Store.open(Settings.model_validate_json(settings))
