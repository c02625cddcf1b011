"""The pages. They read through the same functions as the API, and their scripts write through the API itself."""

from fastapi import APIRouter

from lnt_service.web import editor, experiments, files, formulas, launching, listing, predicting, signing, tables

router = APIRouter(include_in_schema=False)
# `files` is last, as it ends with the route for every other address.
for _pages in (signing, tables, editor, formulas, launching, listing, experiments, predicting, files):
    router.include_router(_pages.router)
