"""What each person has typed on a page and not yet saved or run.

A write names the revision that it is based on, and is refused if the draft has changed since. So one tab never
overwrites another: it reads the newer draft, merges it with its own, and writes again.
"""

import json

from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import Connection, delete, insert, select

from lnt import limits
from lnt.spec.base import Name
from lnt.store.database import Database, Now, advisory_lock
from lnt.store.tables import drafts


class Draft(BaseModel):
    owner: str
    """The name of the person's token. It is empty if the service has no tokens."""
    page: Name
    revision: int = Field(0, ge=0)
    content: JsonValue = None


def get(database: Database, owner: str, page: str) -> Draft:
    """A draft that was never written has revision 0 and no content."""
    with database.read() as connection:
        return _read(connection, owner, page)


def put(database: Database, draft: Draft) -> tuple[bool, Draft]:
    """Return whether the draft was accepted, and the draft that is now stored."""
    own = drafts.c.owner == draft.owner
    with database.write() as connection:
        advisory_lock(connection, f"drafts of {draft.owner}")
        stored = _read(connection, draft.owner, draft.page)
        if stored.revision and stored.revision != draft.revision:
            return False, stored
        stored = draft.model_copy(update={"revision": stored.revision + 1})
        connection.execute(delete(drafts).where(own, drafts.c.page == draft.page))
        row = stored.model_dump() | {"content": json.dumps(draft.content)}
        connection.execute(insert(drafts).values(**row, updated_at=Now()))
        if stored.revision == 1:
            recent = select(drafts.c.page).where(own).order_by(drafts.c.updated_at.desc()).limit(limits.DRAFTS)
            connection.execute(delete(drafts).where(own, drafts.c.page.not_in(recent)))
    return True, stored


def _read(connection: Connection, owner: str, page: str) -> Draft:
    row = connection.execute(select(drafts).where(drafts.c.owner == owner, drafts.c.page == page)).first()
    if row is None:
        return Draft(owner=owner, page=page)
    return Draft(owner=owner, page=page, revision=row.revision, content=json.loads(row.content))
