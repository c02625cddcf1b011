"""Sessions of browsers that have signed in. A session has the rights of its token, until that token is revoked."""

import secrets

from sqlalchemy import bindparam, delete, insert, select

from lnt.store.database import Database, Now
from lnt.store.tables import sessions
from lnt.store.tokens import Token, digest

SECONDS = 14 * 86_400

_TOKEN = select(sessions.c.token_digest).where(sessions.c.digest == bindparam("digest"), sessions.c.expires_at > Now())


def begin(database: Database, token: Token) -> str:
    """Returns a new secret for the browser's cookie, so that the cookie does not hold the token itself."""
    secret = secrets.token_urlsafe(32)
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.expires_at < Now()))
        row = {"digest": digest(secret), "token_digest": token.digest, "expires_at": Now() + SECONDS}
        connection.execute(insert(sessions).values(row))
    return secret


def token_digest(database: Database, secret: str) -> str | None:
    with database.read() as connection:
        return connection.scalar(_TOKEN, {"digest": digest(secret)})


def end(database: Database, secret: str) -> None:
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.digest == digest(secret)))
