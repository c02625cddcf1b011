"""Choosing the CPU or GPU to train on, and setting the CPU up for small networks."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lnt.errors import InputError

CPU = torch.device("cpu")


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda") if torch.cuda.is_available() else CPU
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device {name!r} was asked for, but this machine has {torch.cuda.device_count()} CUDA devices; "
            "use 'cpu' or 'auto'",
            ("hyperparameters", "device"),
        )
    return device


@contextmanager
def single_threaded() -> Iterator[None]:
    """Use one thread, and round subnormal numbers to zero.

    A stack's operations are too small to gain from more threads. A confident model's gradients fall into the subnormal
    range, where a CPU is many times slower.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    # After one large block is freed, glibc keeps freed blocks up to that size for reuse. Otherwise it would return each
    # step's activations to the system, and the next step would pay for page faults.
    torch.empty(24 << 20, dtype=torch.uint8)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
