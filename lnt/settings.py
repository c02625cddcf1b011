"""The settings of the service and its workers, read from environment variables that start with `LNT_`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import ByteSize, Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from lnt.errors import InputError

DEFAULT_ENCODERS = (
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LNT_", env_ignore_empty=True, ser_json_inf_nan="strings")

    home: Path = Field(default_factory=lambda: Path.home() / ".lnt")
    """Holds the database and the files, unless `database_url` and `storage_url` are set."""
    database_url: str | None = None
    storage_url: str | None = None
    redis_url: str | None = None
    queue_name: str = "lnt"
    """The RQ queue. Services that share a Redis but not a database each need their own."""
    encoders: str = ",".join(DEFAULT_ENCODERS)
    """The text encoders in order of preference: hub names or folders with commas between them, or `none`."""
    queue_limit: int = Field(25_000, ge=1)
    """How many experiments may be waiting."""
    job_seconds: float = Field(21_600, gt=0)
    job_memory: ByteSize | None = Field(None, gt=0)
    """Such as `8GiB`. The default is three quarters of the machine's memory."""
    lease_seconds: float = Field(15.0, ge=1)
    """How long a worker keeps its job without renewing the lease."""
    log_format: Literal["json", "text"] | None = None
    """The default is text on a terminal and JSON elsewhere."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as invalid:
            messages = (f"LNT_{str(error['loc'][0]).upper()}: {error['msg']}" for error in invalid.errors())
            raise InputError("\n".join(messages)) from None
