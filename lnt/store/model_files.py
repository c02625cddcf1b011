"""Model files in storage. A text encoder is large, so it is stored once and put back into each file that is read."""

import io
from dataclasses import replace

from lnt.models.archive import Archive
from lnt.store.files import Files, encoder_path


def store_encoders_apart(files: Files, archive: Archive, path: str) -> bytes:
    """Store the model's encoders, and return what to store at the model's `path`."""
    for digest, packed in archive.encoders.items():
        files.write_shared(encoder_path(digest), packed, draft=f"{path}.encoder")
    return replace(archive, encoders=dict.fromkeys(archive.encoders, b"")).to_bytes()


def with_encoders(files: Files, content: bytes) -> Archive:
    archive = Archive.read(io.BytesIO(content))
    return replace(archive, encoders={digest: files.read(encoder_path(digest)) for digest in archive.encoders})
