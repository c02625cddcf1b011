"""The routes by which a page's script reads and stores the draft of the person who is signed in."""

from fastapi import APIRouter
from pydantic import BaseModel

from lnt.errors import ConflictError
from lnt.spec.base import Name
from lnt.store import drafts
from lnt.store.drafts import Draft
from lnt_service.api.dependencies import Caller, ServicesDep

router = APIRouter()


class Outcome(BaseModel):
    accepted: bool
    stored: Draft


@router.get("/ui/draft")
def read_draft(page: Name, services: ServicesDep, caller: Caller) -> Draft:
    return drafts.get(services.store.database, caller or "", page)


@router.put("/ui/draft")
def store_draft(draft: Draft, services: ServicesDep, caller: Caller) -> Outcome:
    if draft.owner != (caller or ""):
        raise ConflictError("someone else has signed in on this browser; sign in again to store your draft")
    accepted, stored = drafts.put(services.store.database, draft)
    return Outcome(accepted=accepted, stored=stored)
