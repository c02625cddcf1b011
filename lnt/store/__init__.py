"""Everything that outlives a process: the database, and the files beside it."""

from dataclasses import dataclass
from typing import Self

from lnt.settings import Settings
from lnt.store.database import Database
from lnt.store.files import Files


@dataclass(frozen=True)
class Store:
    database: Database
    files: Files
    queue_limit: int

    @classmethod
    def open(cls, settings: Settings) -> Self:
        home = settings.home.expanduser().resolve()
        if not (settings.database_url and settings.storage_url):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(
            Database(settings.database_url or home / "lnt.db"),
            Files(settings.storage_url or str(home / "files")),
            settings.queue_limit,
        )
