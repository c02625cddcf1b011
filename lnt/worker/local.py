"""One worker of the local pool, run as `python -m lnt.worker.local`.

Its standard input is a doorbell. A byte means that a job may be waiting, and the end of input means that
the service has gone, however it died.
"""

import logging
import os
import select
import signal
import sys
import time

from sqlalchemy.exc import DBAPIError

from lnt.settings import Settings
from lnt.worker import child
from lnt.worker.runner import Worker

_IDLE_SECONDS = 0.5

log = logging.getLogger("lnt.worker")


class Doorbell:
    def __init__(self) -> None:
        self.closed = False

    def wait(self, seconds: float) -> None:
        if select.select([sys.stdin], [], [], seconds)[0] and not os.read(sys.stdin.fileno(), 65_536):
            self.closed = True

    def stopping(self) -> bool:
        self.wait(0)
        return self.closed

    def close(self, *_: object) -> None:
        self.closed = True


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(levelname)s:     %(message)s")
    doorbell = Doorbell()
    signal.signal(signal.SIGTERM, doorbell.close)
    child.preload()
    worker = Worker(Settings(), doorbell.stopping)
    while not doorbell.stopping():
        try:
            worker.make_rounds()
            if not worker.run_next_job():
                doorbell.wait(_IDLE_SECONDS)
        except DBAPIError as error:
            log.warning("the database is not answering: %s", error.orig)
            time.sleep(_IDLE_SECONDS)
    worker.leave()


if __name__ == "__main__":
    main()
