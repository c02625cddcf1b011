"""One worker of the local pool, run as `python -m lnt_worker.local_worker`.

Its standard input is a pipe from `lnt serve`. A byte on it means that a job may be waiting. The end of input means
that the service has stopped or was killed, so the worker stops too.
"""

import gc
import os
import select
import signal
import sys

from lnt.settings import Settings
from lnt_worker.logs import configure_logs


class ServicePipe:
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
    # Importing torch creates a million long-lived objects, which the garbage collector would otherwise scan repeatedly.
    gc.set_threshold(50_000)
    from lnt_worker.worker import IDLE_SECONDS, Worker

    settings = Settings.from_environment()
    configure_logs(settings)
    service = ServicePipe()
    signal.signal(signal.SIGTERM, service.close)
    with Worker(settings, service.stopping) as worker:
        while not service.stopping():
            if not worker.run_next_job():
                service.wait(IDLE_SECONDS)


if __name__ == "__main__":
    main()
