"""Starting pool processes by forking, which saves each about half of its imports and lets them share that memory."""

import gc
import json
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

# Every pool process needs the store and the specs, so they are imported before the fork.
import lnt.store.named_models
import lnt.store.rule_sets
import lnt.store.sweeps  # noqa: F401
from lnt_service import pool_process


class ForkServer:
    """A copy of this process as it is now, which forks a pool process whenever it is asked, and exits with this one.

    Create it before this process opens a database or imports NumPy or Polars. On import those read their thread limits,
    which differ between pools, and start threads, which do not survive a fork. Forking is safe only on Linux.
    """

    def __init__(self) -> None:
        self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        # Otherwise a child's first full garbage collection would write to, and so copy, all the memory that it shares.
        gc.freeze()
        with theirs:
            if not os.fork():
                try:
                    self._requests.close()
                    _serve(theirs)
                finally:
                    os._exit(0)

    def fork(self, name: str, environment: Mapping[str, str], descriptors: Sequence[int]) -> bool:
        """Start `pool_process.main` on these descriptors. The new process sends its id on the first of them.

        Returns False if the server has been killed.
        """
        with suppress(ConnectionError):
            request = json.dumps([name, dict(environment)]).encode()
            return bool(socket.send_fds(self._requests, [request], descriptors))
        return False


def _serve(requests: socket.socket) -> None:
    # Like the pool processes, this one must outlast the API's last requests after Ctrl-C or a service manager's signal.
    os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, _reap)
    _set_name("fork server")
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 1 << 16, 2)
        if not request:
            return
        # If the system has no room for a process, the API sees its sockets close, and answers 503.
        with suppress(OSError):
            if not os.fork():
                requests.close()
                _become_pool_process(*json.loads(request), *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _reap(*_: object) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _become_pool_process(name: str, environment: dict[str, str], calls: int, receipts: int) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _set_name(name)
        os.write(calls, pool_process.LENGTH.pack(os.getpid()))
        os.environ.update(environment | dict(os.environ))
        pool_process.main(calls, receipts)
    finally:
        os._exit(0)


def _set_name(name: str) -> None:
    """Forked processes all have the API's command line, so only this name tells them apart in `top`."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(f"lnt {name}")
