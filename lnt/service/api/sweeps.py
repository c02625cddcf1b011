"""Routes for sweeps."""

from fastapi import APIRouter

router = APIRouter(tags=["sweeps"])
