"""Model files in storage. A text encoder is large, so it is stored once and put back into each file that is read."""

import io
from contextlib import suppress
from dataclasses import replace

from lnt.errors import InputError
from lnt.models.archive import Archive
from lnt.store.files import Files, encoder_path


def store_encoders_apart(files: Files, archive: Archive, path: str) -> bytes:
    """Store the model's encoders, and return what to store at the model's `path`."""
    for digest, packed in archive.encoders.items():
        files.write_shared(encoder_path(digest), packed, draft=f"{path}.encoder")
    return replace(archive, encoders=dict.fromkeys(archive.encoders, b"")).to_bytes()


def encoders_stored_apart(content: bytes) -> list[str]:
    """The paths of the encoders without which this stored model cannot be read. A damaged file names none."""
    with suppress(InputError):
        return [encoder_path(digest) for digest, own in Archive.read(io.BytesIO(content)).encoders.items() if not own]
    return []


def with_encoders(files: Files, content: bytes) -> Archive:
    archive = Archive.read(io.BytesIO(content))
    return replace(archive, encoders={digest: files.read(encoder_path(digest)) for digest in archive.encoders})
