"""The program that each process of a `ProcessPool` runs: it answers the API's calls, one at a time.

The two talk over socket pairs that nothing else can reach. On one, a call is a pickled function with its arguments,
and its answer is the pickled outcome, each after its length. On the other, `receipts`, the process writes a byte for
each call that it begins. The API does not wait on that one, so the byte does not wake it.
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
from contextlib import suppress

from lnt.errors import LntError

LENGTH = struct.Struct("!Q")


def main(calls: int, receipts: int) -> None:
    # A service manager may signal every process at once, and the API first finishes its requests.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_exit_with_api, args=[receipts], daemon=True).start()
    # Rows and predictions are many small objects, and by default every 700 new objects start a garbage collection.
    gc.set_threshold(50_000)
    with socket.socket(fileno=calls) as api, api.makefile("rwb") as stream:
        while header := stream.read(LENGTH.size):
            call = stream.read(*LENGTH.unpack(header))
            os.write(receipts, b".")
            outcome = _outcome(call)
            stream.writelines([LENGTH.pack(len(outcome)), outcome])
            stream.flush()
            del call, outcome


def _exit_with_api(receipts: int) -> None:
    """The API writes nothing to this socket, which closes however the API ends."""
    with suppress(ConnectionError):
        os.read(receipts, 1)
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
    main(*map(int, sys.argv[1:]))
