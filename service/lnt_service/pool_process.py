"""The program that each process of a `ProcessPool` runs: it answers the API's calls, one at a time.

The two talk over a socket pair that nothing else can reach. A call is a pickled function with its arguments, after
its length. The process sends one byte when it has read a call, and later the pickled outcome, after its length.
"""

import gc
import os
import pickle
import signal
import socket
import struct
import sys
import threading
import traceback

from lnt.errors import LntError

LENGTH = struct.Struct("!Q")
RECEIVED = b"."


def main() -> None:
    # A service manager may signal every process at once, and the API first finishes its requests.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_api, daemon=True).start()
    # Rows and predictions are many small objects, and by default every 700 new objects start a garbage collection.
    gc.set_threshold(50_000)
    with socket.socket(fileno=int(sys.argv[1])) as api, api.makefile("rwb") as stream:
        while header := stream.read(LENGTH.size):
            call = stream.read(*LENGTH.unpack(header))
            api.sendall(RECEIVED)
            outcome = _outcome(call)
            stream.writelines([LENGTH.pack(len(outcome)), outcome])
            stream.flush()
            del call, outcome


def _exit_with_api() -> None:
    """Standard input is a pipe from the API, which closes however the API ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _outcome(call: bytes) -> bytes:
    """The pickled pair of a result and an error, one of which is None."""
    try:
        return pickle.dumps((pickle.loads(call)(), None))  # noqa: S301  (Only the API writes to this socket.)
    except (LntError, OSError) as error:
        return pickle.dumps((None, error))
    except BaseException:  # A panic in Polars is no Exception, and many errors of libraries cannot be pickled.
        return pickle.dumps((None, RuntimeError(f"in a pool process:\n{traceback.format_exc()}")))


if __name__ == "__main__":
    main()
