"""Starting `lnt` commands by forking a process that has done their imports, which take two to four seconds each time.

A forked command is a child of the test's process like any other, with its own session, environment and output. The
shared service, `run_lnt` and the tests of installing and of Compose start the real program.
"""

import ctypes
import gc
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36


class ForkedCommand(psutil.Process):
    def poll(self):
        with suppress(psutil.TimeoutExpired):
            return self.wait(0)


class CommandForker:
    """Its process starts with the first command. It works on Linux only."""

    def __init__(self, environment):
        self._environment, self._process = environment, None

    def launch(self, command, environment, cwd, output):
        if not self._process:
            self._requests, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._process = subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env=self._environment)
        request = json.dumps([command, environment, str(cwd or Path.cwd())]).encode()
        with _adopting_orphans():
            socket.send_fds(self._requests, [request], [output.fileno()] * 2 if output else [1, 2])
            pid, _ = int(self._requests.recv(20)), self._requests.recv(20)
        return ForkedCommand(pid)

    def close(self):
        if self._process:
            self._requests.close()
            self._process.wait()


@contextmanager
def _adopting_orphans():
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _import_what_commands_need():
    gc.set_threshold(50_000)
    import uvicorn  # noqa: F401

    import lnt_worker.standalone  # noqa: F401
    from lnt_worker.training_process import preload

    preload()


def _fork_for_each_request():
    """Returns in each forked process, ready for its command. A parent in between exits, so the test adopts it."""
    with socket.socket(fileno=0) as requests:
        while True:
            request, outputs, *_ = socket.recv_fds(requests, 1 << 17, 2)
            if not request:
                os._exit(0)
            if not (between := os.fork()):
                if not (pid := os.fork()):
                    break
                requests.send(str(pid).encode())
                os._exit(0)
            os.waitpid(between, 0)
            requests.send(b"adopted")
            for output in outputs:
                os.close(output)
    os.setsid()
    os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    for number, output in enumerate(outputs, start=1):
        os.dup2(output, number)
        os.close(output)
    sys.argv, environment, folder = json.loads(request)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    tempfile.tempdir = None


if __name__ == "__main__":
    _import_what_commands_need()
    _fork_for_each_request()
    from lnt_service.cli import main

    main()
