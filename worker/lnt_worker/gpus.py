"""Counting the GPUs that a worker can use."""

import subprocess
import sys
from contextlib import suppress

import torch

_COUNT = "from lnt.training.devices import usable_gpus; print(usable_gpus())"


def count_gpus() -> int:
    """Another process tries them, because a process that has used CUDA cannot fork children that use it."""
    # `device_count` only asks the driver, and is 0 at once in a build without CUDA.
    if listed := torch.cuda.device_count():
        with suppress(subprocess.SubprocessError, ValueError):
            return int(subprocess.check_output([sys.executable, "-P", "-c", _COUNT], timeout=120))
    return listed
