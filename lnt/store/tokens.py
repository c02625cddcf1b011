"""Access tokens. Only a digest of each is stored, so a copy of the database lets nobody in."""

import hashlib
import secrets
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, delete, insert, select, update

from lnt.errors import ConflictError, InputError, NotFoundError, unknown
from lnt.store.database import Database, Now, advisory_lock
from lnt.store.tables import tokens

Role = Literal["viewer", "editor"]

FIRST_NAME = "first"
NAME_LENGTH = 64
CACHE_SECONDS = 0.5
"""How long a running service caches the tokens."""


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    digest: str
    created_at: float
    revoked_at: float | None


def digest(secret: str) -> str:
    # A secret is 256 random bits, so neither a salt nor a slow hash would add anything.
    return hashlib.sha256(secret.encode()).hexdigest()


def create(database: Database, name: str, role: Role = "editor") -> str:
    """Returns the secret, which cannot be read back later. The name of a revoked token may be used again."""
    if not (name.strip() and name.isprintable() and len(name) <= NAME_LENGTH):
        raise InputError(f"a token's name is 1 to {NAME_LENGTH} printable characters")
    with database.write() as connection:
        advisory_lock(connection, "tokens")
        connection.execute(delete(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_not(None)))
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == name)):
            raise ConflictError(f"there is already a token named {name!r}; revoke it, or choose another name")
        return _insert(connection, name, role)


def create_first(database: Database) -> str | None:
    """Make an editor's token if no token has ever existed. If several processes try at once, only one succeeds."""
    with database.write() as connection:
        advisory_lock(connection, "tokens")
        return None if connection.scalar(select(tokens.c.name).limit(1)) else _insert(connection, FIRST_NAME, "editor")


def revoke(database: Database, name: str) -> None:
    """The row is kept, so revoking the last token locks the service rather than opening it."""
    known = [token.name for token in list_all(database)]
    if name not in known:
        raise NotFoundError(unknown("token", name, known))
    with database.write() as connection:
        in_force = update(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
        connection.execute(in_force.values(revoked_at=Now()))


def list_all(database: Database) -> list[Token]:
    """All tokens, including revoked ones, oldest first."""
    with database.read() as connection:
        return [Token(**row) for row in connection.execute(select(tokens).order_by(tokens.c.created_at)).mappings()]


def _insert(connection: Connection, name: str, role: Role) -> str:
    secret = f"lnt_{secrets.token_urlsafe(32)}"
    connection.execute(insert(tokens).values(name=name, role=role, digest=digest(secret), created_at=Now()))
    return secret
