"""One worker of the local pool, run as `python -m lnt_worker.local`.

Its standard input is a doorbell. A byte means that a job may be waiting, and the end of input means that
the service has gone, however it died.
"""

import os
import select
import signal
import sys

from lnt.logs import configure_logs
from lnt.settings import Settings
from lnt_worker.runner import IDLE_SECONDS, Worker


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
    settings = Settings.from_environment()
    configure_logs(settings)
    doorbell = Doorbell()
    signal.signal(signal.SIGTERM, doorbell.close)
    with Worker(settings, doorbell.stopping) as worker:
        while not doorbell.stopping():
            if not worker.take_turn():
                doorbell.wait(IDLE_SECONDS)


if __name__ == "__main__":
    main()
