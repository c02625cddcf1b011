"""Where and in what order the tests run. The fixtures are in `fixtures.py`."""

import gc
import os
import shutil
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

# The longest files that need no shared service, and then those that use S3, which takes a while to start.
_SECOND_GROUP = [
    Path(__file__).parent / name
    for name in (
        "service/test_schema.py",
        "test_faults.py",
        "formats/test_formats.py",
        "worker/test_standalone.py",
        "store/test_files.py",
        "store/test_infrastructure.py",
    )
]


def pytest_configure(config):
    # Temporary files go to memory if there is room, as databases spend most of a test waiting for the disk.
    with suppress(OSError):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 4e9 and not memory.f_flag & os.ST_NOEXEC:
            tempfile.tempdir = os.environ.setdefault("TMPDIR", "/dev/shm")
    # xdist's controller runs no test, and its workers would wait while it imported torch.
    if not config.getoption("numprocesses") or hasattr(config, "workerinput"):
        config.pluginmanager.import_plugin("tests.fixtures")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets all tests of the shared service, so that only one starts, and meets them in a fixed order.

    The other begins with the second group. Each remaining file goes to the worker that is free. Those with few tests
    go first, since they tend to start processes, and so both workers end together.
    """
    sizes = Counter(item.path for item in items)

    def group(item):
        if "shared_service" in item.fixturenames:
            return 0, "shared-service"
        if item.path in _SECOND_GROUP:
            return 1, "second-group"
        return 2, f"{item.path.parent.name}-{item.path.stem}"

    def position(item):
        rank, _ = group(item)
        return rank, _SECOND_GROUP.index(item.path) if rank == 1 else sizes[item.path], item.path

    items.sort(key=position)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)[1]))
    gc.freeze()


@pytest.fixture(autouse=True)
def _start_s3_early(request):
    """SeaweedFS holds up writes for its first fifteen seconds. Other tests can run in that time."""
    starts_the_group = request.path == _SECOND_GROUP[0] and "shared_service" not in request.fixturenames
    if starts_the_group and shutil.which("weed") and any("s3_url" in one.fixturenames for one in request.session.items):
        request.getfixturevalue("s3_server")
