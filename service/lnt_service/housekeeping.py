"""The API's background thread that removes leftover files, and keeps the database's reserve of disk space."""

import logging
import threading
from typing import Self

from lnt.errors import UnavailableError
from lnt.store import Store, cleanup, scratch

_INTERVAL_SECONDS = 10

log = logging.getLogger(__name__)


class Housekeeping:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        scratch.remove_abandoned()
        self._store.database.keep_reserve()
        threading.Thread(target=self._repeat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """The thread is not waited for, since it may be waiting for a store. Its work can be interrupted anywhere."""
        self._closing.set()

    def _repeat(self) -> None:
        while not self._closing.wait(_INTERVAL_SECONDS):
            try:
                cleanup.remove_due(self._store)
            except UnavailableError as error:
                log.warning("leftover files cannot be removed yet", extra={"cause": str(error)})
            self._store.database.keep_reserve()
