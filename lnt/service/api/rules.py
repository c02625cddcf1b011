"""Routes for rule sets."""

from fastapi import APIRouter

router = APIRouter(tags=["rules"])
