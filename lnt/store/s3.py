"""An S3 client whose every request has a deadline."""

import asyncio
from typing import Any

from s3fs import S3FileSystem

from lnt.store import deadlines

# The server answers these only once it has copied or joined all the data.
_SLOW_OPERATIONS = ("copy_object", "upload_part_copy", "complete_multipart_upload")
_SLOW_OPERATION_SECONDS = 300


class S3(S3FileSystem):  # type: ignore[misc]
    """botocore's own timeouts cover neither the wait for `100 Continue` nor the sending of a body."""

    # s3fs repeats calls in two nested loops around botocore's retries, which would multiply each deadline.
    retries = 1

    async def _call_s3(self, method: str, *args: Any, **kwargs: Any) -> Any:
        seconds = deadlines.S3_SECONDS + deadlines.transfer_seconds(len(kwargs.get("Body", b"")))
        async with asyncio.timeout(_SLOW_OPERATION_SECONDS if method in _SLOW_OPERATIONS else seconds):
            return await super()._call_s3(method, *args, **kwargs)


def connect() -> S3:
    # A request's deadline also runs while it waits for a connection, so there are more connections than requests.
    options = {"read_timeout": deadlines.S3_SECONDS, "max_pool_connections": 100, "retries": {"mode": "standard"}}
    client = S3(use_listings_cache=False, config_kwargs=options)
    client.batch_size = 10
    return client
