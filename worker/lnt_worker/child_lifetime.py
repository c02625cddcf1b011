"""Making sure that a child process never outlives its parent."""

import multiprocessing
import os
import signal
import threading


def exit_with_parent() -> None:
    """Call this first in a `multiprocessing` child. It then ignores Ctrl-C and SIGTERM, and exits with its parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def wait() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
