"""Choosing the CPU or GPU to train on, and setting the CPU up for small networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from lnt.errors import InputError

CPU = torch.device("cpu")


def pick_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda") if usable_gpus() else CPU
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (usable := usable_gpus()):
        raise InputError(
            f"device {name!r} was asked for, but torch {torch.__version__} can use {usable} CUDA devices on this "
            "machine; use 'cpu' or 'auto', or check the NVIDIA driver and torch's build",
            ("hyperparameters", "device"),
        )
    return device


@cache
def usable_gpus() -> int:
    """torch also lists GPUs whose driver is too old, or for which it has no kernels, so the first is tried out."""
    if not torch.cuda.is_available():
        return 0
    try:
        torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        if "out of memory" not in str(error):  # That GPU works, and is only busy for now.
            return 0
    return torch.cuda.device_count()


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
