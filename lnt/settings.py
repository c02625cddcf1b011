"""What the operator sets, through environment variables that start with `LNT_`."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LNT_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".lnt")
    """Holds the database and the files, unless the two URLs say otherwise."""
    database_url: str | None = None
    storage_url: str | None = None
    encoders: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The text encoders that experiments may name, with commas between them."""
    queue_limit: int = Field(25_000, ge=1)
    """How many experiments may be waiting."""
    lease_seconds: float = Field(15.0, ge=1)
    """How long a silent worker keeps its job."""
